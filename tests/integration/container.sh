#!/usr/bin/env bash
# Builds the cpu target with no Docker engine and no registry, and converts inside it.
# Needs root, buildah, debootstrap and Go. The base is Debian; Beam's boot program is built here.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah="buildah --root $work/store --storage-driver vfs"
beam=$(sed -n 's/^apache-beam==//p' constraints.txt)

debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$work/base" >"$work/log"
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs/"
printf '[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n' >"$work/base/etc/pip.conf"
CGO_ENABLED=0 GOBIN=$work go install "github.com/apache/beam/sdks/v2/python/container@v$beam"
install -D "$work/container" "$work/beam/opt/apache/beam/boot"
for name in base beam; do
  container=$($buildah from scratch)
  $buildah add --quiet "$container" "$work/$name" /
  $buildah config --env PATH=/usr/bin:/bin "$container"
  $buildah commit --quiet --rm "$container" "localhost/$name"
done

$buildah bud --isolation chroot --pull-never --target cpu --tag localhost/shardbeam \
  --build-arg CPU_BASE=localhost/base --build-arg BEAM_IMAGE=localhost/beam .
"$PYTHON" examples/draw_shapes.py "$work/data/images"
container=$($buildah from --pull-never localhost/shardbeam)
inside="$buildah run --isolation chroot --volume $work/data:/data $container -- sh /opt/shardbeam/docker/entrypoint.sh"
$inside convert /data/images /data/inside
$inside verify /data/inside
"$PYTHON" -m shardbeam convert "$work/data/images" "$work/data/outside"
diff -r "$work/data/inside/train" "$work/data/outside/train"
($inside --id=1 2>&1 || true) | grep 'No provision endpoint provided'
echo "The container wrote the same shards, and hands a runner's options to Beam's boot program."
