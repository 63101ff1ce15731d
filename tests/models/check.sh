#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: check.sh MODEL MISHAP [-DSWITCH...]
#
# Searches the model's states with spin. If MISHAP is "none", the search must be complete and find
# no error. Otherwise it must find that mishap.
set -eu

model=$(realpath "$1")
mishap=$2
shift 2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

fail() {
	echo "$model: $1" >&2
	exit 1
}

# A search that stops at its first error takes less time than optimising it would.
if [ "$mishap" = none ]; then level=1; else level=0; fi
spin "$@" -a "$model"
cc -w "-O$level" -DSAFETY -DNOFAIR -DMEMLIM=900 -o pan pan.c
# Each model judges for itself the states in which nothing can move, hence -E.
./pan -E -n -m100000 -w22 >report
cat report

if [ "$mishap" != none ]; then
	grep -q "assertion violated *!($mishap)" report || fail "spin did not find $mishap"
elif ! grep -q 'errors: 0$' report; then
	if [ -f "${model##*/}.trail" ]; then
		spin "$@" -k "${model##*/}.trail" -p -g "$model"
	fi
	fail "spin found an error"
elif grep -Eq 'too small|not completed|MEMLIM|out of memory' report; then
	fail "the search was incomplete"
fi
