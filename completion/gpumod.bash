# shellcheck shell=bash
# Completion for bash. Commands and options come from --help, so they are those of the program.

_gpumod_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

_gpumod_offer_paths() {
	compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

# Fails unless the option $1 takes a value.
_gpumod_value() {
	case $(sed -n "s/^  $1 \([A-Z][A-Z]*\) .*/\1/p" <<<"$help") in
	"") return 1 ;;
	DIR | ENV) _gpumod_offer_paths -d ;;
	ARCHIVE | FILE | REPORT | SOURCE) _gpumod_offer_paths -f ;;
	FLAVOUR) _gpumod_offer "open proprietary" ;;
	FORMAT) _gpumod_offer "sh fish systemd tensorflow" ;;
	RELEASE) _gpumod_offer "$(command ls /lib/modules 2>/dev/null)" ;;
	esac
	return 0
}

_gpumod_operand() {
	local before=" ${COMP_WORDS[*]:1:COMP_CWORD-1} "

	case $before in
	" report "* | " cache"*" "??"port "*) _gpumod_offer_paths -f ;;
	" cache ") _gpumod_offer "list export import prune" ;;
	" hook ") _gpumod_offer "$(sed -n 's/^  gpumod hook \([a-z-]*\).*/\1/p' <<<"$help")" ;;
	*) return 1 ;;
	esac
}

_gpumod() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} help

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_gpumod_offer "$(gpumod --help | sed -n 's/^  \([a-z]*\) .*/\1/p') --help --version"
		return
	fi
	# bash splits --root=DIR into three words.
	if [[ $current == = ]]; then
		current=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	help=$(gpumod "${COMP_WORDS[1]}" --help 2>/dev/null) || return
	[[ $previous =~ ^--[a-z0-9-]+$ ]] && _gpumod_value "$previous" && return
	[[ $current != -* ]] && _gpumod_operand && return
	_gpumod_offer "$(sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p' <<<"$help")"
}

complete -F _gpumod gpumod
