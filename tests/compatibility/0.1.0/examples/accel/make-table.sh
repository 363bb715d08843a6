#!/bin/sh
# Writes the unit table of a simulated board that has every example kernel: make-table.sh units.json
# CLFIT names the command, if it is not on the PATH.
set -eu
here=$(dirname "$0")
output=${1:?name the table to write}

table() {
  kernel=$1
  shift
  "${CLFIT:-clfit}" accel table "$here/x${kernel}_hw.h" --source "$here/kernels.cl" -o "$output" "$@"
}

table vector_add --units 4 --built-in 1
table filter3x3 --units 2 --add
table delay --units 2 --add
table copy_bytes --built-in 0 --whole-range --add
