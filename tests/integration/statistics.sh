#!/usr/bin/env bash
# Runs the transform's tests in a Debian 13 chroot, whose glibc TFDV accepts.
# Needs root and debootstrap.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/.tools/trixie
[ -d "$root" ] || debootstrap --variant=minbase --include=python3-venv,python3-dev,g++,ca-certificates \
  trixie "$root" >/dev/null
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
cp /etc/hosts /etc/resolv.conf "$root/etc/"
rm -rf "$root/src" && mkdir "$root/src"
cp -r shardbeam tests examples pyproject.toml constraints.txt README.md "$root/src"
unshare --mount --fork sh -ec "mount -t proc proc '$root/proc'; exec chroot '$root' sh -ec '
  cd /src; /usr/bin/python3 -m venv /venv
  /venv/bin/pip install --quiet --constraint constraints.txt .[statistics] hypothesis pytest
  /venv/bin/python -c \"import tensorflow_data_validation\"
  /venv/bin/python -m pytest tests/test_transform.py'"
