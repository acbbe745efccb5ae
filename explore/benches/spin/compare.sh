#!/usr/bin/env bash
# Prints the states, CPU seconds and states per second of presv and of Spin on the filter lock.
# usage: compare.sh [PRESV [THREADS]]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
presv=$(realpath "${1:-target/release/presv}")
threads=${2:-4}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# row TITLE SED_SCRIPT COMMAND...: the script picks the number of states out of the command's output.
row() {
  local title=$1 pick=$2 TIMEFORMAT='%U %S'
  shift 2
  { time "$@" > output; } 2> seconds
  if ! grep -qE '^pass|errors: 0' output || grep -q 'too small' output; then
    cat output >&2
    exit 1
  fi
  awk -v title="$title" -v states="$(sed -n "$pick" output)" \
    '{ printf "| %s | %d | %.2f | %d |\n", title, states, $1 + $2, states / ($1 + $2 + 1e-4) }' seconds
}

cp "$here/filter.pml" .
spin -DN="$threads" -a filter.pml
cc -O2 -w -DSAFETY -DNOREDUCE -o plain pan.c
cc -O2 -w -DSAFETY -o reduced pan.c

visited='s/.* visited \([0-9]*\) states.*/\1/p'
stored='s/^ *\([0-9.e+]*\) states, stored.*/\1/p'
explore=("$presv" explore "$here/filter.c" -DN="$threads" --timeout 600)
echo '| Search | States | CPU seconds | States per second |'
echo '|---|---:|---:|---:|'
row 'presv, dfs' "$visited" "${explore[@]}" --strategy dfs --no-symmetry
row 'Spin, no reduction' "$stored" ./plain -m1000000
row 'presv, default' "$visited" "${explore[@]}"
row 'Spin, default' "$stored" ./reduced -m1000000
