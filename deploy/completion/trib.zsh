#compdef trib trib-server trib-worker
# Completes subcommands and flags, and otherwise the names of files.
compadd -- ${(f)"$(${(Q)~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"} || { compset -P '*='; _files }
