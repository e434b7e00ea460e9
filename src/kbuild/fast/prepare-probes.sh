#!/bin/sh
# Makes the files from which probe-cc.sh works. Where one cannot be made, the probes that would
# have gained from it run as they always do.
#
#   prepare-probes.sh 'COMPILER FLAG...' presence HEADER...
#   prepare-probes.sh 'COMPILER FLAG...' reach BASE...
#   prepare-probes.sh 'COMPILER FLAG...' base BASE

here=${0%/*}
compiler=$1
task=$2
shift 2

# The same folder and the same word splitting as in conftest.sh.
cd "$here/.." || exit
compile() {
	$compiler "$@"
}

include_those_that_exist() {
	for header; do
		printf '#if __has_include(<%s>)\n#include <%s>\n' "$header" "$header"
		printf 'gpumod_found "%s"\n#endif\n' "$header"
	done
}

# conftest.sh calls a header absent also when it includes a missing one. If all preprocess
# together, none does.
list_present_headers() {
	include_those_that_exist linux/kconfig.h "$@" >"$here/presence.c"
	compile -E -P -o "$here/presence.i" "$here/presence.c" 2>"$here/presence.log" ||
		: >"$here/presence.i"
	sed -n 's/^gpumod_found "\(.*\)"$/#include <\1>/p' "$here/presence.i" >"$here/present-headers"
}

# One pass over every header that any probe names shows which includes which in this kernel.
list_reached_bases() {
	{
		cat "$here/preamble.h"
		sed -n 's/^[[:space:]]*#[[:space:]]*include <\([^$>]*\)>.*/\1/p' conftest.sh | sort -u |
			while read -r header; do
				include_those_that_exist "$header"
			done
	} >"$here/reach.c"
	compile -E -dI -fdirectives-only "$here/reach.c" 2>"$here/reach.log" |
		awk -v bases="$*" -f "$here/reach.awk" >"$here/reached-bases"
}

precompile_base() {
	base=$here/base-$1
	{
		cat "$here/preamble.h"
		echo "$1" | tr + '\n' | sed 's,.*,#include <linux/&.h>,'
	} >"$base.h"
	compile -x c-header -o "$base.h.gch" "$base.h" 2>"$base.log" || rm -f "$base.h.gch"
}

case $task in
presence) list_present_headers "$@" ;;
reach) list_reached_bases "$@" ;;
base) precompile_base "$1" ;;
*) exit 2 ;;
esac
