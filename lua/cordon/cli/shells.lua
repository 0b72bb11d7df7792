-- The completion script for each shell. None names a command or a flag: each asks the program
-- (completion.lua), so it knows the user's recipes and never goes stale.

local shells = {}

shells.bash = [==[
# Completion for cordon: source <(cordon completion bash)
_cordon() {
  local line=${COMP_LINE:0:COMP_POINT} words=() word rest kind i
  # bash splits words at = and :, so join those that no space parts.
  for ((i = 0; i <= COMP_CWORD; i++)); do
    rest=${line#"${line%%[![:space:]]*}"}
    word=${COMP_WORDS[i]}
    if ((i == COMP_CWORD)); then word=$rest; fi
    if ((i > 0)) && [[ $rest == "$line" ]]; then words[-1]+=$word; else words+=("$word"); fi
    line=${rest#"$word"}
  done
  local kept=${words[-1]%"$2"}
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word rest; do
      printf -v word %q "${word#"$kept"}"
      COMPREPLY+=("$word")
    done
  } < <("${1/#\~/$HOME}" completion bash -- "${words[@]:1}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    programs) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
  esac
}
complete -F _cordon cordon
]==]

shells.zsh = [==[
#compdef cordon
# Completion for cordon: source <(cordon completion zsh), or save it as _cordon in $fpath.
_cordon() {
  local -a answer candidates
  local line word about
  answer=("${(@f)$("${${(Q)words[1]}/#\~/$HOME}" completion zsh -- \
    "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  case $answer[1] in
    files) compset -P 1 '--*='; _files ;;
    programs) _command_names -e ;;
    words)
      for line in "${(@)answer[2,-1]}"; do
        word=${line%%$'\t'*} about=${line#*$'\t'}
        candidates+=("${word//:/\\:}${about:+:$about}")
      done
      _describe cordon candidates ;;
  esac
}
if [[ $funcstack[1] == _cordon ]]; then _cordon "$@"; else compdef _cordon cordon; fi
]==]

shells.fish = [==[
# Completion for cordon: cordon completion fish | source
function __cordon_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' -- $HOME $words[1])
    set -e words[1]
    set -l answer ($program completion fish -- $words "$current" 2>/dev/null)
    switch "$answer[1]"
        case files
            # A command with no completions of its own gets file names.
            complete -C "__cordon_files $current"
        case programs
            complete -C "$current"
        case words
            set -e answer[1]
            string join -- \n $answer
    end
end
complete -c cordon -f -a '(__cordon_complete)'
]==]

return shells
