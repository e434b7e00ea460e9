# Reads the output of `cc -E -dI`. Prints the bases, and then a line "HEADER PART" for each
# header that includes <linux/PART.h>, directly or not, where PART is a part of a base.

function mark(header, part,    count, includers, i) {
	if ((header, part) in marked)
		return
	marked[header, part] = 1
	print header, part
	count = split(included_by[header], includers)
	for (i = 1; i <= count; i++)
		mark(includers[i], part)
}

# A name in quotes means another file in each folder, so it is kept apart by its includer.
$1 == "#include" || $1 == "#include_next" {
	next_file = ($1 == "#include" && $2 ~ /^</) ? $2 : open_file[depth] $2
	if (depth > 0)
		included_by[next_file] = included_by[next_file] " " open_file[depth]
}

$1 == "#" && $4 == 1 { open_file[++depth] = next_file }
$1 == "#" && $4 == 2 { depth-- }

END {
	print bases
	count = split(bases, parts, /[ +]/)
	for (i = 1; i <= count; i++)
		mark("<linux/" parts[i] ".h>", parts[i])
}
