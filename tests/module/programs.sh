# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# Runs stock programs from a shell, in a network that the test has to itself.

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# expect PATTERN COMMAND...: it succeeds, and its output matches.
expect() {
	local output

	output=$("${@:2}" 2>&1) || fail "${*:2} failed:" "$output"
	[[ $output =~ $1 ]] || fail "${*:2} did not print /$1/:" "$output"
}

wait_until() {
	local deadline=$((SECONDS + 60))

	until "$@"; do
		((SECONDS < deadline)) || fail "timed out on $*"
		sleep 0.1
	done
}

# A prefix, not a function, so that $! is the program itself.
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups env -i "PATH=$PATH")
port=20000

is_listening() {
	grep -q ":$(printf %04X $port) 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# start_server COMMAND...: sets $server.
start_server() {
	port=$((port + 1))
	"$@" -p $port >/dev/null &
	server=$!
	wait_until is_listening
}

# run_pair PATTERN SERVER_DEVICE CLIENT_DEVICE COMMAND...
run_pair() {
	start_server "${@:4}" -d "$2"
	expect "$1" "${@:4}" -d "$3" -p $port 127.0.0.1
	wait "$server"
}
