# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Completion for softhca. Commands and options come from --help, so there is no list to keep.

# _softhca_offer WORD COMPGEN_OPTION...
_softhca_offer() {
	mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
}

_softhca_commands() {
	sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$1"
}

# Those that take a value end in "=" and its name.
_softhca_options() {
	sed -nE 's/^ {2,6}(-., )?(--[a-z][a-z0-9-]*(=[A-Z]*)?).*/\2/p' <<<"$1"
}

# _softhca_value OPTION=NAME WORD
_softhca_value() {
	case $1 in
	--memory=*) _softhca_offer "$2" -W 'auto map copy' ;;
	--link-layer=*) _softhca_offer "$2" -W 'infiniband ethernet' ;;
	--roce=*) _softhca_offer "$2" -W "$(sed -n 's/^ *\([^ ]*\):.*/\1/p' /proc/net/dev)" ;;
	*=DIR) compopt -o filenames 2>/dev/null; _softhca_offer "$2" -d ;;
	*=FILE) compopt -o filenames 2>/dev/null; _softhca_offer "$2" -f ;;
	esac
}

# _softhca_wrapped INDEX WORD: the command that "softhca run" runs starts at INDEX.
_softhca_wrapped() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		_softhca_offer "$2" -c
	else
		compopt -o default 2>/dev/null
	fi
}

_softhca() {
	local command=("${1/#\~\//$HOME/}") current=$2 help word wanting='' i

	COMPREPLY=()
	help=$(LC_ALL=C "${command[@]}" --help 2>/dev/null) || return 0
	# Bash splits --option=value into three words.
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $wanting ]]; then
			[[ $word == [=:] || ${COMP_WORDS[i + 1]} == : ]] || wanting=
		elif [[ $word == --?* ]]; then
			wanting=$(_softhca_options "$help" | grep -F -e "$word=")
		elif _softhca_commands "$help" | grep -qxF -e "$word"; then
			command+=("$word")
			help=$(LC_ALL=C "${command[@]}" --help 2>/dev/null)
		elif [[ ${command[1]-} == run ]]; then
			[[ $word != -- ]] || i=$((i + 1))
			_softhca_wrapped $i "$current"
			return 0
		fi
	done

	if [[ $wanting ]]; then
		_softhca_value "$wanting" "${current#=}"
	elif [[ $current == -* ]]; then
		_softhca_offer "$current" -W "$(_softhca_options "$help" | sed 's/=.*//')"
	elif [[ ${command[1]-} == run ]]; then
		_softhca_wrapped "$COMP_CWORD" "$current"
	elif [[ ${help%%$'\n'*} == *FILE* ]]; then
		_softhca_value '=FILE' "$current"
	else
		_softhca_offer "$current" -W "$(_softhca_commands "$help")"
	fi
	return 0
}

complete -F _softhca softhca
