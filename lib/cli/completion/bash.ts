// Completion for bash, in the syntax of macOS's 3.2.

import { type Grammar, LIST_LABELS, type Option, PROGRAM } from "./grammar.ts";

function valueCase(name: string, { flag, value }: Option): string[] {
  if (!value) return [];
  const action = Array.isArray(value) ? `words='${value.join(" ")}'` : "return";
  return [`    '${name} ${flag}') ${action} ;;`];
}

function commandCase({ name, operand, options }: Grammar): string {
  const first = operand === "label"
    ? "labels=1; "
    : operand
    ? `operands='${operand.join(" ")}'; `
    : "";
  return `    ${name}) ${first}flags='${options.map(({ flag }) => flag).join(" ")}' ;;`;
}

export function bashScript(commands: Grammar[]): string {
  const values = commands.flatMap(({ name, options }) =>
    options.flatMap((option) => valueCase(name, option))
  );
  return `_claude_quota_guard() {
  local typed=\${COMP_WORDS[COMP_CWORD]} command=\${COMP_WORDS[1]}
  local words= flags= operands= labels= word at
  COMPREPLY=()
  # What follows -- is a job's own command, and an empty reply completes paths.
  for ((at = 2; at < COMP_CWORD; at++)); do
    [[ \${COMP_WORDS[at]} == -- ]] && return
  done
  case $command in
${commands.map(commandCase).join("\n")}
  esac
  case "$command \${COMP_WORDS[COMP_CWORD - 1]}" in
${values.join("\n")}
  esac
  if ((COMP_CWORD == 1)); then
    words='${commands.map(({ name }) => name).join(" ")}'
  elif [[ $words ]]; then
    :
  elif [[ $typed == -* || -z $labels$operands ]]; then
    words=$flags
  elif [[ $labels ]]; then
    # A label may hold any character, so it is never expanded.
    local quote= plain=\${typed//\\\\/}
    [[ $typed == [\\"\\']* ]] && quote=1 plain=\${typed:1}
    while IFS= read -r word; do
      [[ $word == "$plain"* ]] || continue
      [[ $quote ]] || printf -v word %q "$word"
      COMPREPLY+=("$word")
    done < <(${LIST_LABELS})
  else
    words=$operands
  fi
  for word in $words; do
    [[ $word == "$typed"* ]] && COMPREPLY+=("$word")
  done
  return 0
}
complete -o default -F _claude_quota_guard ${PROGRAM}`;
}
