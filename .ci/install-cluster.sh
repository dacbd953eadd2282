#!/bin/sh
# Installs the servers that `npm run test:cluster` starts. A second run changes nothing.
set -eu

# Not under the home folder: when the tests run as root, PostgreSQL runs as a user who cannot read that.
prefix="${AGENTCHART_SERVERS:-/var/tmp/agentchart-servers-$(id -u)}"

if [ -x "$prefix/bin/postgres" ] && [ -x "$prefix/bin/temporal" ]; then
  exit 0
fi
if ! command -v micromamba >/dev/null; then
  echo "micromamba is not on PATH. Install it, or set AGENTCHART_SERVERS to a folder whose bin/ holds initdb, postgres and temporal." >&2
  exit 1
fi
action=create
[ -d "$prefix/conda-meta" ] && action=install
umask 022
micromamba "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge postgresql temporalio-cli
