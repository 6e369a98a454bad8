// Completion for zsh. It may be sourced, or saved in a folder of $fpath.

import { shellWord } from "../../base/text.ts";
import { type Grammar, LIST_LABELS, type Option, PROGRAM } from "./grammar.ts";

function optionSpec({ flag, about, value }: Option): string {
  const action = Array.isArray(value) ? `(${value.join(" ")})` : value === "path" ? "_files" : " ";
  return `${flag}[${about.replace(/[\\[\]:]/g, "\\$&")}]${value ? `:value:${action}` : ""}`;
}

function commandCase({ name, operand, options }: Grammar): string {
  const first = operand === "label"
    ? ["1:job:_claude_quota_guard_labels"]
    : operand
    ? [`1:name:(${operand.join(" ")})`]
    : [];
  const specs = [...first, ...options.map(optionSpec)].map(shellWord);
  return `    ${name}) _arguments : \\\n      ${specs.join(" \\\n      ")} ;;`;
}

export function zshScript(commands: Grammar[]): string {
  return `#compdef ${PROGRAM}

_claude_quota_guard_labels() {
  local -a labels=(\${(f)"$(${LIST_LABELS})"})
  compadd -a labels
}

_${PROGRAM}() {
  if (( CURRENT == 2 )); then
    local -a names=(
      ${commands.map(({ name, about }) => shellWord(`${name}:${about}`)).join("\n      ")}
    )
    _describe command names
    return
  fi
  # What follows -- is a job's own command.
  local dashes=\${words[(ie)--]}
  if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
${commands.map(commandCase).join("\n")}
  esac
}

if [[ $funcstack[1] == _${PROGRAM} ]]; then
  _${PROGRAM} "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _${PROGRAM} ${PROGRAM}
fi`;
}
