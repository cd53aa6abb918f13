# Completes subcommands and flags, beside the names of files.
function __trib_offers
    set -l words (commandline --cut-at-cursor --tokenize --current-process)
    set -l word (commandline --current-token)
    set words[1] (string replace --regex '^~/' $HOME/ -- $words[1])
    command --query $words[1]; or return
    $words[1] --complete $words[2..] "$word" 2>/dev/null
end
complete --command trib --command trib-server --command trib-worker --arguments '(__trib_offers)'
