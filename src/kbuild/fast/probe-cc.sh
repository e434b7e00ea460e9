#!/bin/sh
# Stands in for the compiler in conftest.sh: probe-cc.sh COMPILER ARGUMENT...

here=${0%/*}

# Whether a header is present: one #include on standard input.
answer_presence() {
	question=$(cat)
	grep -qsxFe "$question" "$here/present-headers" && exit
	printf '%s\n' "$question" | "$@"
	exit
}

# Whether some code compiles. The base must come before the flags' own -include.
compile_from_base() {
	base=$here/base-$(awk -f "$here/choose-base.awk" "$here/preamble.h" conftest/headers.h \
		"$here/reached-bases" "$source").h
	[ -f "$base.gch" ] || return

	case $2 in
	-*) compiler=$1 && shift && exec "$compiler" -include "$base" "$@" ;;
	esac
}

for source; do :; done

case " $* " in
*" -E -M "*" - ") answer_presence "$@" ;;
*" -c conftest"*".c ") compile_from_base "$@" ;;
esac
exec "$@"
