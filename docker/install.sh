#!/bin/sh
# Installs shardbeam with the extras in $1. Fails if the base lacks the Python asked for.
set -eu
cd /opt/shardbeam
"python$PYTHON_VERSION" -m venv /opt/venv
sed -i "s/^apache-beam==.*/apache-beam==$BEAM_VERSION/" constraints.txt
/opt/venv/bin/pip install --quiet --no-cache-dir --constraint constraints.txt ".[$1]"
