#compdef trib trib-server trib-worker
# Completes subcommands and flags, and otherwise the names of files.
compadd -- ${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"} || _files
