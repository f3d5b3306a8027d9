# From the repository's root: docker build -f deploy/Dockerfile -t <repository>:<tag> .
# Any base will do that has Node.js 24, npm and nsenter.
ARG BASE=node:24-slim

FROM $BASE AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM $BASE
WORKDIR /app
# The agent reaches the node's modprobe and systemctl through this, so a base image without it must not build.
RUN nsenter --version
COPY LICENSE package.json ./
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
# DNS lookups run in this pool. With the usual 4 threads, slow ones for dead clusters delay the rest.
ENV NODE_ENV=production UV_THREADPOOL_SIZE=64
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["--help"]
