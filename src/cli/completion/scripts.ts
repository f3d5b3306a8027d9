import { type ExitCode, exit, type Io } from '../common/subcommand.js';

const bash = `_tunebridge() {
  local line=\${COMP_LINE:0:COMP_POINT} words reply
  # COMP_WORDS is split at "=" and ":" too.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  COMPREPLY=()
  while IFS=$'\\t' read -r reply _; do
    case $reply in
      :0) ;;
      :16) compopt +o default -o dirnames 2>/dev/null ;;
      :*) compopt +o default 2>/dev/null ;;
      *) COMPREPLY+=("$reply") ;;
    esac
  done < <("\${words[0]/#\\~/$HOME}" __complete "\${words[@]:1}" 2>/dev/null)
  return 0
}
complete -o default -F _tunebridge tunebridge
`;

const zsh = `#compdef tunebridge
_tunebridge() {
  local -a replies offers
  replies=("\${(@f)$(\${~words[1]} __complete "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  offers=("\${(@)replies[1,-2]/$'\\t'/:}")
  compset -P 1 '--*='
  case $replies[-1] in
    :0) _files ;;
    :16) _files -/ ;;
    *) _describe tunebridge offers ;;
  esac
}
if [[ $funcstack[1] == _tunebridge ]]; then _tunebridge; else compdef _tunebridge tunebridge; fi
`;

const fish = `function __tunebridge_complete
  set -l words (commandline -opc)
  set -l last (commandline -ct)
  set -l replies ($words[1] __complete $words[2..] "$last" 2>/dev/null)
  set -l flag (string match -r -- '^--[^=]+=' "$last")
  set -l value (string replace -r -- '^--[^=]+=' '' "$last")
  set -l offers
  switch "$replies[-1]"
    case :0
      set offers (__fish_complete_path "$value")
    case :16
      set offers (__fish_complete_directories "$value")
    case '*'
      set -e replies[-1]
      set offers $replies
  end
  string join \\n -- "$flag"$offers
end
complete -c tunebridge -f -a '(__tunebridge_complete)'
`;

/** Each asks the program at every Tab, so an upgrade never outdates an installed one. */
const scripts = { bash, zsh, fish };
export type Shell = keyof typeof scripts;

export function printScript(_flags: object, io: Io, shell: Shell): ExitCode {
  io.stdout.write(scripts[shell]);
  return exit.fine;
}
