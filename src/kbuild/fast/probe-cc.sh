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

# Whether some code compiles; returns if it cannot tell. The base must come before the flags' own
# -include.
compile_from_base() {
	base=$here/base-$(awk -f "$here/choose-base.awk" "$here/preamble.h" conftest/headers.h \
		"$here/reached-bases" "$source").h
	[ -f "$base.gch" ] || return
	# A compiler behind a launcher, such as ccache, has its flags further on.
	[ "${2#-}" != "$2" ] || return

	compiler=$1
	shift
	messages=$("$compiler" -include "$base" "$@" 2>&1) && exit
	# conftest.sh takes any failure for an answer, so one that the base caused must not count.
	case $messages in
	*PCH* | *precompiled* | *'internal compiler error'*) return ;;
	esac
	exit 1
}

for source; do :; done

case " $* " in
*" -E -M "*" - ") answer_presence "$@" ;;
*" -c conftest"*".c ") compile_from_base "$@" ;;
esac
exec "$@"
