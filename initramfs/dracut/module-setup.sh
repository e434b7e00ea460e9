#!/bin/bash
# dracut takes /etc/modprobe.d in host-only mode alone, so nouveau's blacklist would be left out.

list_blacklists() {
	/usr/lib/gpumod/list-blacklists
}

check() {
	[[ $(list_blacklists) ]]
}

depends() {
	return 0
}

install() {
	local file

	while IFS= read -r file; do
		inst_multiple "$file"
	done < <(list_blacklists)
}
