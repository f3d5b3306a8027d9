# From the repository's root: docker build -f deploy/Dockerfile -t <repository>:<tag> .
# Any Debian will do that has Node.js 24 and npm.
ARG BASE=node:24-trixie-slim

FROM $BASE AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

# Of TuneD's package only the stock profiles are kept, with their variables and licence. None of its programs is.
FROM $BASE AS profiles
WORKDIR /package
RUN apt-get update && apt-get download tuned && dpkg-deb --extract tuned_*.deb . && mkdir /kept \
  && cp --parents -t /kept $(find usr/lib/tuned -name tuned.conf) etc/tuned/*-variables.conf usr/share/doc/tuned/copyright

FROM $BASE
# The agent runs ethtool, hdparm, and util-linux's nsenter, taskset and chrt. The chart has the controller use jemalloc.
RUN apt-get update && apt-get install --yes --no-install-recommends ethtool hdparm util-linux libjemalloc2 \
  && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY --from=profiles /kept /
WORKDIR /app
COPY LICENSE package.json ./
COPY deploy/agent deploy/agent
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
# DNS lookups run in this pool. With the usual 4 threads, slow ones for dead clusters delay the rest.
ENV NODE_ENV=production UV_THREADPOOL_SIZE=64
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["--help"]
