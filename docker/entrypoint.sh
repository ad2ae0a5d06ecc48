#!/bin/sh
# A runner starts a worker with options alone; a person names a command first.
case "${1:---help}" in
  --help | --version | [a-z]*) exec shardbeam "$@" ;;
  *) exec /opt/apache/beam/boot "$@" ;;
esac
