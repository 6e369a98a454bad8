// Where the job goes in a crontab line, so that the line does what it did. Pure.

import { cronWord, fitsInCrontab, LINE_BYTES } from "../cron.ts";
import { isBourneShell } from "../crontab.ts";
import { cannotAdopt } from "./own_entry.ts";
import { ASSIGNMENT, parseShell, type Step } from "../survey/shell.ts";
import type { Call } from "../survey/scope.ts";
import { type Edit, edited, editedPart, insertion, isWithin, type Word } from "../word.ts";

export interface CronLine {
  source: string;
  /** What cron gives the shell. */
  code: Word;
  shell: string;
  calls: Call[];
}

/** Only a shell can run these, so a job cannot be given one as its program. */
const BUILTIN = /^(\.|source|eval|command|time|export|local|\[\[|:)$/;
/** What these do is lost on a new shell. */
const SETS_OPTIONS = /^(set|setopt|shopt|trap|alias)$/;
const SETS_VARIABLES = /^(\.|source|eval|read)$/;

function uses(step: Step, builtin: RegExp): boolean {
  return step.commands.some(({ words }) => builtin.test(words[0]?.text ?? ""));
}

function setsVariables(step: Step): boolean {
  return step.compound || uses(step, SETS_VARIABLES) ||
    step.commands.some(({ words }) => words.every(({ text }) => ASSIGNMENT.test(text)));
}

/**
 * The offset of the program that the job can simply be put before. A skipped job exits 0, so
 * nothing may follow that would then run as if claude had answered.
 */
function loneProgram([step, ...later]: Step[], callsAt: number[]): number | undefined {
  if (step.compound || [step, ...later].slice(0, -1).some(({ then }) => then !== "||")) return;
  const words = step.commands.at(-1)!.words;
  const program = words.find(({ text }) => !ASSIGNMENT.test(text) && text !== "exec");
  if (!program || BUILTIN.test(program.text) || program.text.startsWith("-")) return;
  const inside = new Set(words.slice(words.indexOf(program)).flatMap(({ at }) => at));
  // The line's own shell would run these before the job had begun.
  for (const { at } of words.flatMap(({ substitutions }) => substitutions)) {
    for (const offset of at) inside.delete(offset);
  }
  return callsAt.every((at) => inside.has(at)) ? program.start : undefined;
}

/** Whether the steps from `first` on mean the same when another shell runs them as one command. */
function canCutAt(first: number, steps: Step[], code: string): boolean {
  const [before, after] = [steps.slice(0, first), steps.slice(first)];
  const joint = before.at(-1)?.then ?? ";";
  const keepsOrder = joint === ";" || joint === "&" ||
    after.slice(0, -1).every(({ then }) => then === joint);
  const text = code.slice(after[0].start, after.at(-1)!.end);
  const readsVariables = /\$(?!\(|\{?HOME\b)/.test(text);
  const readsStatus = first > 0 && code.slice(after[0].start, after[0].end).includes("$?");
  return keepsOrder && !readsStatus &&
    !before.some((step) => uses(step, SETS_OPTIONS) || (readsVariables && setsVariables(step)));
}

function wrapping({ source, code, shell, calls }: CronLine, job: string[], others: Edit[]): Edit[] {
  const { steps, whole } = parseShell(code);
  if (!whole) cannotAdopt("a quote or bracket is not closed. A % that is not written \\% ends it");
  const inLine = (offset: number): number =>
    code.at[offset] ?? code.at.at(-1)! + (code.text.endsWith("%") ? 2 : 1);
  const callsAt = calls.map(({ at }) => at);
  // What comes before stays outside, so that the job sees its folder, its PATH and its account.
  let first = steps.findIndex(({ end }) => Math.min(...callsAt) < inLine(end));
  const wrapper = job.map(cronWord).join(" ");

  const program = loneProgram(steps.slice(first), callsAt);
  if (program !== undefined) return [insertion(inLine(program), `${wrapper} `), ...others];

  while (!canCutAt(first, steps, code.text)) first--;
  const last = steps.at(-1)!;
  if (steps.slice(first).some(({ then }) => then === "&")) {
    cannotAdopt("it leaves a command in the background with &, which a job would end");
  }
  const redirectsAll = steps[first] === last && !last.piped;
  const [start, end] = [steps[first].start, redirectsAll ? last.bodyEnd : last.end].map(inLine);
  const quoted = editedPart(source, { start, end }, others).replaceAll("'", `'\\''`);
  return [
    { start, end, text: `${wrapper} ${cronWord(shell)} -c '${quoted}'` },
    ...others.filter((edit) => !isWithin({ start, end }, edit)),
  ];
}

export function wrapLine(line: CronLine, job: string[], others: Edit[]): Edit[] {
  if (!isBourneShell(line.shell)) {
    cannotAdopt(`the crontab sets SHELL=${line.shell}, and only sh, bash and zsh can be read`);
  }
  if (/\\\\["'%]/.test(line.source)) {
    cannotAdopt("crons disagree on what two backslashes before a quote or % mean");
  }
  const edits = wrapping(line, job, others);
  if (fitsInCrontab(edited(line.source, edits))) return edits;
  cannotAdopt(`it would be over cron's ${LINE_BYTES} bytes. Move its command into a script`);
}
