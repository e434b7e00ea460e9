#compdef gpumod
# Commands and options come from --help, so they are those of the program.

local line MATCH MBEGIN MEND
local -a match mbegin mend help specs events
local -A values=(
	DIR '_files -/' ENV '_files -/' ARCHIVE _files FILE _files REPORT _files SOURCE _files
	FLAVOUR '(open proprietary)' FORMAT '(sh fish systemd tensorflow)'
	RELEASE "($(print /lib/modules/*(N:t)))"
)

if ((CURRENT == 2)); then
	for line in ${(f)"$(_call_program commands gpumod --help)"}; do
		[[ $line =~ '^  ([a-z]+) +(.*)' ]] && specs+=("$match[1]:$match[2]")
	done
	specs+=('--help:List the commands' '--version:Print the version')
	_describe command specs
	return
fi

shift words
((CURRENT--))
help=(${(f)"$(_call_program options gpumod ${(q)words[1]} --help)"})
for line in $help; do
	if [[ $line =~ '^  (--[a-z0-9-]+) ([A-Z]+) +(.*)' ]]; then
		specs+=("*$match[1]=[$match[3]]:${(L)match[2]}:$values[$match[2]]")
	elif [[ $line =~ '^  (--[a-z0-9-]+) (\[[A-Z]+\])? *(.*)' ]]; then
		specs+=("${match[1]}[$match[3]]")
	elif [[ $line =~ '^  gpumod hook ([a-z-]+)' ]]; then
		events+=($match[1])
	fi
done
case $words[1] in
cache) specs+=('1:action:(list export import prune)' '2::bundle:_files') ;;
hook) specs+=("1:event:($events)") ;;
report) specs+=('1:report:_files') ;;
esac
_arguments $specs
