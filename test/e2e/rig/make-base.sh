#!/usr/bin/env bash
# Usage: make-base.sh FOLDER NODE_PREFIX
# Makes two images in FOLDER from packages, so that no registry is needed: base.tar, which like Node.js's own is a small
# Debian with Node.js, and pause.tar, which holds a pod's namespaces.

set -euo pipefail
folder=$1 node=$2
mkdir -p "$folder"
buildah=(buildah --root "$folder/storage" --runroot "$folder/run" --storage-driver vfs)

# Takes a name, a root and options for `buildah config`.
pack() {
  local container
  container=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$container" "$2" /
  "${buildah[@]}" config "${@:3}" "$container"
  "${buildah[@]}" commit --quiet "$container" "docker-archive:$folder/$1.tar:localhost/$1:latest"
}

root=$folder/root
mmdebstrap --mode=unshare --variant=apt --include=catatonit \
  --dpkgopt=path-exclude='/usr/share/doc/*' --dpkgopt=path-exclude='/usr/share/man/*' \
  --dpkgopt=path-exclude='/usr/share/locale/*' --dpkgopt=path-exclude='/usr/share/info/*' \
  trixie "$root" 'deb http://deb.debian.org/debian trixie main'

mkdir "$folder/pause" "$root/opt/node"
mv "$root/usr/bin/catatonit" "$folder/pause"
pack pause "$folder/pause" --entrypoint '["/catatonit", "-P"]' --user 65535

cp -a "$node/bin" "$node/lib" "$root/opt/node"
find "$root/opt/node/lib" -name '*.a' -delete
# This OpenSSL looks for its settings where it was installed, which a pod's user may not enter.
pack base "$root" --env OPENSSL_CONF=/dev/null --env PATH=/opt/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

rm -rf --one-file-system "$folder"/{root,pause,storage,run}
