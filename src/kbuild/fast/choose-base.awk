# Prints the largest base that a probe includes anyway, so that starting from it declares nothing
# that the probe would not have seen. Prints nothing when in doubt.
#
#   awk -f choose-base.awk preamble.h conftest/headers.h reached-bases PROBE.c

function refuse() {
	refused = 1
	exit
}

# "yes" or "no" where the line just asks whether a header is present, else "unknown".
function condition(line) {
	gsub(/[ \t]/, "", line)
	if (!sub(/^#ifdefined\(/, "", line) || !sub(/\)$/, "", line))
		sub(/^#ifdef/, "", line)
	return line in presence ? presence[line] : "unknown"
}

function certainly_active(    level) {
	for (level = 1; level <= depth; level++)
		if (branch[level] != "yes")
			return 0
	return 1
}

function covers(base,    count, parts, i) {
	count = split(base, parts, "+")
	for (i = 1; i <= count; i++)
		if (!index(reached " ", " " parts[i] " "))
			return 0
	return 1
}

FILENAME == ARGV[1] { preamble[++preamble_lines] = $0; next }
FILENAME == ARGV[2] { presence[$2] = $1 == "#define" ? "yes" : "no"; next }
FILENAME == ARGV[3] && FNR == 1 { base_count = split($0, bases); next }
FILENAME == ARGV[3] { reaches[$1] = reaches[$1] " " $2; next }

FNR <= preamble_lines { if ($0 != preamble[FNR]) refuse(); next }
NF == 0 || past_includes { next }

$1 ~ /^#if/ { branch[++depth] = condition($0); next }
$1 == "#elif" { branch[depth] = "unknown"; next }
$1 == "#else" {
	if (branch[depth] != "unknown")
		branch[depth] = branch[depth] == "yes" ? "no" : "yes"
	next
}
$1 == "#endif" { depth--; next }
$1 == "#include" { if (certainly_active()) reached = reached reaches[$2]; next }

# Code or a macro could change the meaning of the headers after it.
{ past_includes = 1 }

END {
	for (i = base_count; i >= 1 && !refused; i--)
		if (covers(bases[i])) {
			print bases[i]
			break
		}
}
