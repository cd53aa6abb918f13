# Completes subcommands and flags, and otherwise the names of files.
_trib() {
  local word=${COMP_WORDS[COMP_CWORD]} offered
  offered=$("${1/#\~/$HOME}" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$word" 2>/dev/null)
  mapfile -t COMPREPLY < <(compgen -W "$offered")
}
complete -o default -F _trib trib trib-server trib-worker
