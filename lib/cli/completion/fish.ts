// Completion for fish.

import { type Grammar, LIST_LABELS, type Option, PROGRAM } from "./grammar.ts";

const COMPLETE = `complete -c ${PROGRAM}`;

function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

function optionRule({ flag, about, value }: Option): string {
  const takes = Array.isArray(value)
    ? ` -x -a '${value.join(" ")}'`
    : value === "path"
    ? " -r -F"
    : value
    ? " -x"
    : "";
  return `-l ${flag.slice(2)}${takes} -d ${quoted(about)}`;
}

function rules({ name, about, operand, options }: Grammar): string[] {
  const operands = operand === "label" ? `(${LIST_LABELS})` : operand?.join(" ");
  return [
    `${COMPLETE} -n 'test (count (commandline -opc)) = 1' -f -a '${name}' -d ${quoted(about)}`,
    ...[operands ? `-f -a '${operands}'` : "-f", ...options.map(optionRule)]
      .map((rule) => `${COMPLETE} -n '__claude_quota_guard_in ${name}' ${rule}`),
  ];
}

export function fishScript(commands: Grammar[]): string {
  return `# What follows -- is a job's own command.
function __claude_quota_guard_in
    set -l words (commandline -opc)
    contains -- $argv[1] $words[2]; and not contains -- -- $words
end
${commands.flatMap(rules).join("\n")}`;
}
