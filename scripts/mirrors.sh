# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash

# debian_sources SUITE: a sources.list for it, with the mirrors that this machine's apt uses.
debian_sources() {
	local sources

	# shellcheck disable=SC2016
	sources=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian')
	if [[ -z $sources ]]; then
		echo "apt knows no Debian mirror: run apt-get update" >&2
		return 1
	fi
	sed -E "s/ [a-z]+(-[a-z]+)? main$/ $1\1 main/" <<<"$sources" | sort -u
}
