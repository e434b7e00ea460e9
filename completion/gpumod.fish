# Commands and options come from --help, so they are those of the program.

# Usage: __gpumod_from_help PATTERN REPLACEMENT
function __gpumod_from_help
    set -l words (commandline -opc)
    gpumod $words[2] --help 2>/dev/null | string replace -rf -- $argv
end

function __gpumod_candidates
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l option (string escape --style=regex -- $words[-1])

    if test (count $words) = 1
        gpumod --help | string replace -rf '^  ([a-z]+) +(.*)' '$1\t$2'
        printf '%s\t%s\n' --help 'List the commands' --version 'Print the version'
        return
    end
    set -l value (__gpumod_from_help "^  $option ([A-Z]+) .*" '$1')
    switch "$value"
        case DIR ENV
            __fish_complete_directories $token
        case ARCHIVE FILE REPORT SOURCE
            __fish_complete_path $token
        case FLAVOUR
            printf '%s\n' open proprietary
        case FORMAT
            printf '%s\n' sh fish systemd tensorflow
        case RELEASE
            command ls /lib/modules 2>/dev/null
        case ''
            __gpumod_operands $token $words[2..]
    end
end

function __gpumod_operands --argument-names token
    switch "$argv[2..] :$token"
        case '* :-*'
            __gpumod_from_help '^  (--[a-z0-9-]+) (?:\[?[A-Z]+\]? )? *(.*)' '$1\t$2'
        case 'cache :*'
            printf '%s\n' list export import prune
        case 'hook :*'
            __gpumod_from_help '^  gpumod hook ([a-z-]+).*' '$1'
        case 'report *' 'cache *export*' 'cache *import*'
            __fish_complete_path $token
    end
end

complete -c gpumod -f -a '(__gpumod_candidates)'
