#!/usr/bin/env bash
# Runs the converter's tests on Windows' Python and wheels, under Debian 13's Wine in a chroot.
# Needs root, debootstrap and micromamba, and UV to name uv. Arguments replace the list of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/.tools/wine
[ -d "$root" ] || debootstrap --variant=minbase --include=wine,wine64 trixie "$root" >/dev/null
[ -d "$root/python" ] ||
  micromamba create --yes --quiet --prefix "$root/python" --platform win-64 --channel conda-forge python=3.11
"$UV" pip install --quiet --target "$root/python/Lib/site-packages" --constraint constraints.txt \
  --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
  --requirements pyproject.toml --extra heic hypothesis psutil pypng pytest
rm -rf "$root/src" && mkdir "$root/src"
cp -r shardbeam tests pyproject.toml "$root/src"
echo 'Z:\src' >"$root/python/Lib/site-packages/shardbeam.pth"
[ $# -gt 0 ] || set -- tests/test_{cli,convert,folders,formats,layout,overlap,reruns,verify}.py
# NumPy needs Microsoft's own C runtime, which comes with this Python.
env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 WINEDEBUG=-all \
  WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d' WINEPATH='Z:\python;Z:\python\Library\bin' \
  unshare --mount --fork sh -ec "mount -t proc proc '$root/proc'; mount --rbind /dev '$root/dev'
  exec chroot '$root' sh -ec 'cd /src; wine /python/python.exe -m pytest -q $*'" </dev/null 2>&1 | cat
