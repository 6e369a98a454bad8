// The completion scripts, made from the commands' definitions. Pure.

import { shellWord } from "../base/text.ts";
import { type CommandDefinition, type OptionDefinition, PROGRAM } from "./command.ts";

interface CompletedOption {
  flag: string;
  about: string;
  /** What its value may be: one of some words, a path, or anything. Absent if it takes none. */
  value?: string[] | "path" | "any";
}

interface CompletedCommand {
  name: string;
  about: string;
  /** What its first operand may be. */
  operand?: string[] | "label";
  options: CompletedOption[];
}

/** What the scripts run to list the labels, one a line. */
const LIST_LABELS = `${PROGRAM} completions --labels 2>/dev/null`;

// For bash, in the syntax of macOS's 3.2.

function bashValueCase(name: string, { flag, value }: CompletedOption): string[] {
  if (!value) return [];
  const action = Array.isArray(value) ? `words='${value.join(" ")}'` : "return";
  return [`    '${name} ${flag}') ${action} ;;`];
}

function bashCase({ name, operand, options }: CompletedCommand): string {
  const first = operand === "label"
    ? "labels=1; "
    : operand
    ? `operands='${operand.join(" ")}'; `
    : "";
  return `    ${name}) ${first}flags='${options.map(({ flag }) => flag).join(" ")}' ;;`;
}

function bashScript(commands: CompletedCommand[]): string {
  const values = commands.flatMap(({ name, options }) =>
    options.flatMap((option) => bashValueCase(name, option))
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
${commands.map(bashCase).join("\n")}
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

// For zsh. It may be sourced, or saved in a folder of $fpath.

function zshOption({ flag, about, value }: CompletedOption): string {
  const action = Array.isArray(value) ? `(${value.join(" ")})` : value === "path" ? "_files" : " ";
  return `${flag}[${about.replace(/[\\[\]:]/g, "\\$&")}]${value ? `:value:${action}` : ""}`;
}

function zshCase({ name, operand, options }: CompletedCommand): string {
  const first = operand === "label"
    ? ["1:job:_claude_quota_guard_labels"]
    : operand
    ? [`1:name:(${operand.join(" ")})`]
    : [];
  const specs = [...first, ...options.map(zshOption)].map(shellWord);
  return `    ${name}) _arguments : \\\n      ${specs.join(" \\\n      ")} ;;`;
}

function zshScript(commands: CompletedCommand[]): string {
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
${commands.map(zshCase).join("\n")}
  esac
}

if [[ $funcstack[1] == _${PROGRAM} ]]; then
  _${PROGRAM} "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _${PROGRAM} ${PROGRAM}
fi`;
}

// For fish.

const FISH_COMPLETE = `complete -c ${PROGRAM}`;

function fishQuoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

function fishOption({ flag, about, value }: CompletedOption): string {
  const takes = Array.isArray(value)
    ? ` -x -a '${value.join(" ")}'`
    : value === "path"
    ? " -r -F"
    : value
    ? " -x"
    : "";
  return `-l ${flag.slice(2)}${takes} -d ${fishQuoted(about)}`;
}

function fishRules({ name, about, operand, options }: CompletedCommand): string[] {
  const operands = operand === "label" ? `(${LIST_LABELS})` : operand?.join(" ");
  return [
    `${FISH_COMPLETE} -n 'test (count (commandline -opc)) = 1' -f -a '${name}' -d ${
      fishQuoted(about)
    }`,
    ...[operands ? `-f -a '${operands}'` : "-f", ...options.map(fishOption)]
      .map((rule) => `${FISH_COMPLETE} -n '__claude_quota_guard_in ${name}' ${rule}`),
  ];
}

function fishScript(commands: CompletedCommand[]): string {
  return `# What follows -- is a job's own command.
function __claude_quota_guard_in
    set -l words (commandline -opc)
    contains -- $argv[1] $words[2]; and not contains -- -- $words
end
${commands.flatMap(fishRules).join("\n")}`;
}

const SCRIPTS = { zsh: zshScript, bash: bashScript, fish: fishScript };
export const SHELLS = Object.keys(SCRIPTS) as (keyof typeof SCRIPTS)[];

function completedOption({ name, kind, help, choices }: OptionDefinition): CompletedOption[] {
  const value = kind === "value" ? choices?.slice() ?? "any" : kind === "path" ? kind : undefined;
  return help ? [{ flag: `--${name}`, about: help, value }] : [];
}

export function completionScript(
  shell: keyof typeof SCRIPTS,
  commands: CommandDefinition[],
): string {
  const operands: Record<string, CompletedCommand["operand"]> = {
    LABEL: "label",
    SHELL: SHELLS,
    COMMAND: commands.map(({ name }) => name).filter((name) => !name.startsWith("-")),
  };
  return SCRIPTS[shell](commands.map(({ name, summary, operands: first = "", options = [] }) => ({
    name,
    about: summary,
    operand: operands[/\w+/.exec(first)?.[0] ?? ""],
    options: [...options.flatMap(completedOption), { flag: "--help", about: "Show what it does" }],
  })));
}
