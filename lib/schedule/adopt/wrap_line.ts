// Where the job goes in a crontab line. The line must do what it did, and nothing when it is
// skipped, so only `cd`, `.`, assignments, `export` and appending redirections stay outside.

import { parse, type PipelineNode, type Redirection } from "unbash";
import { which } from "../../process/programs.ts";
import { cronWord, isBourneShell } from "../cron.ts";
import { cannotAdopt, type OwnEntry } from "../own/entries.ts";
import { hasSubstitution, readShell } from "../own/shell.ts";
import {
  type Edit,
  editedPart,
  insertion,
  isWithin,
  type Span,
  type Word,
  wordFrom,
} from "../word.ts";
import type { Wrapping } from "./wrap_file.ts";

/** One pipeline of the line, and what follows it: `&&`, `||`, `;` or `&`. */
interface LineStep {
  node: PipelineNode;
  then: string;
}

/** Only a shell can run these, so a job cannot be given one as its program. */
const BUILTIN = /^(\.|source|eval|command|export|local|:|-.*)$/;
const VARIABLE = /\$(?!\(|\{?HOME\b)/;

function stepsOf(code: string): LineStep[] {
  return parse(code).commands.flatMap(({ command, background }) => {
    const [nodes, joints] = command.type === "AndOr"
      ? [command.commands, command.operators]
      : [[command], []];
    return nodes.map((node, at) => ({ node, then: joints[at] ?? (background ? "&" : ";") }));
  });
}

/** Whether it appends, discards or joins two streams. */
function isHarmless(redirection: Redirection): boolean {
  if (redirection.type !== "Redirect" || hasSubstitution(redirection)) return false;
  const { operator, target } = redirection;
  return operator.endsWith(">>") || /^([^/]*\/dev\/null|.&(\d|-))$/.test(operator + target?.value);
}

/** The words of one command, if the shell changes nothing by getting it ready. */
function quietWords(node: PipelineNode): { text: string; pos: number }[] | undefined {
  if (node.type !== "Command" || hasSubstitution(node)) return undefined;
  return node.redirects.every(isHarmless) ? node.name ? [node.name, ...node.args] : [] : undefined;
}

function mayStayOutside({ node, then }: LineStep): boolean {
  const words = quietWords(node)?.map(({ text }) => text).join(" ");
  return words !== undefined && then !== "&" && /^(exec)?$|^(cd|\.|source|export)( |$)/.test(words);
}

/** The offset of the program that a job can simply be put before, if the steps are only that. */
function loneProgram([{ node }, ...later]: LineStep[]): number | undefined {
  const program = quietWords(node)?.find(({ text }) => text !== "exec");
  return program && later.length === 0 && !BUILTIN.test(program.text) ? program.pos : undefined;
}

function programsIn(code: Word): string[] {
  return readShell(code).commands.flatMap(({ words, substitution }) =>
    substitution
      ? programsIn(substitution)
      : words.find(({ text }) => !/^\w+=/.test(text))?.text ?? []
  );
}

/** Whether the steps from `first` on mean the same when a new shell runs them as one command. */
function canCutAt(first: number, steps: LineStep[], { words, path }: OwnEntry): boolean {
  const joint = steps[first - 1]?.then ?? ";";
  if (joint !== ";" && steps.slice(first, -1).some(({ then }) => then !== joint)) return false;
  const inside = wordFrom(words[2], steps[first].node.pos);
  const outside = steps.slice(0, first).map(({ node }) => quietWords(node)?.[0]?.text ?? "=");
  const readsProfile = outside.includes(".") || outside.includes("source");
  // A new shell has no variable that was not exported, and no function, such as `nvm`.
  const mayBeFunction = (name: string): boolean =>
    !/\/|^(claude|cd|exit|export)$/.test(name) && !which(name, path.split(":"));
  if (readsProfile && programsIn(inside).some(mayBeFunction)) return false;
  return !((readsProfile || outside.includes("=")) && VARIABLE.test(inside.text));
}

/** The part of a line's last step that needs a shell inside the job. */
function bodyOf(node: PipelineNode, code: string): Span {
  const span = { start: node.pos, end: node.end };
  if (node.type === "Redirected" && node.redirects.every(isHarmless)) span.end = node.command.end;
  if (node.type !== "Command" || !node.name) return span;
  const { pos } = node.name;
  const { end } = node.args.at(-1) ?? node.name;
  // Redirections apply in order, so they stay outside all together or not at all.
  if (node.redirects.every((one) => isHarmless(one) && one.pos >= end)) span.end = end;
  // Its variables may choose the account, which the job should see.
  const keepsVariables = node.prefix.every((one) =>
    one.type === "Assignment" && !hasSubstitution(one)
  );
  if (keepsVariables && !VARIABLE.test(code.slice(pos, span.end))) span.start = pos;
  return span;
}

export function wrapLine(entry: OwnEntry, job: string[], others: Edit[]): Wrapping {
  const { source, calls, words: [{ text: shell }, , code] } = entry;
  if (!isBourneShell(shell)) {
    cannotAdopt(`the crontab sets SHELL=${shell}, and only sh, bash and zsh can be read`);
  }
  if (/\\\\["'%]/.test(source)) {
    cannotAdopt("crons disagree on what two backslashes before a quote or % mean");
  }
  if (parse(code.text).errors) {
    cannotAdopt("a quote or bracket is not closed. A % that is not written \\% ends it");
  }
  const steps = stepsOf(code.text);
  if (steps.some(({ then }) => then === "&")) {
    cannotAdopt("it leaves a command in the background with &. Move its command into a script");
  }
  const inLine = (offset: number): number =>
    code.at[offset] ?? code.at.at(-1)! + (code.text.endsWith("%") ? 2 : 1);
  // What comes before stays outside, so that the job sees its folder, its PATH and its account.
  let first = steps.findIndex((step) =>
    !mayStayOutside(step) || calls.some(({ at }) => at < inLine(step.node.end))
  );
  const wrapper = job.map(cronWord).join(" ");
  const program = loneProgram(steps.slice(first));
  if (program !== undefined) {
    return { edits: [insertion(inLine(program), `${wrapper} `), ...others] };
  }

  while (!canCutAt(first, steps, entry)) first--;
  const [{ node }, { node: last }] = [steps[first], steps.at(-1)!];
  const body = node === last ? bodyOf(node, code.text) : { start: node.pos, end: last.end };
  const span = { start: inLine(body.start), end: inLine(body.end) };
  const quoted = editedPart(source, span, others).replaceAll("'", `'\\''`);
  const text = `${wrapper} ${cronWord(shell)} -c '${quoted}'`;
  return { edits: [{ ...span, text }, ...others.filter((edit) => !isWithin(span, edit))] };
}

/** What is wrong with a line that has its job already. */
export function lineFault({ words }: OwnEntry): string | undefined {
  const steps = stepsOf(words[2].text);
  const isWhole = steps.slice(0, -1).every(mayStayOutside) && quietWords(steps.at(-1)!.node);
  return isWhole ? undefined : "part of it runs even when the job is skipped";
}
