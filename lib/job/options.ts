// A job's command line, and the one table of its options.

import { DAY, requireDuration } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import { realPath, userPath, workingFolder } from "../base/files.ts";
import { type OptionKind, type Parsed, parseOptions } from "../base/options.ts";
import { safeLine } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { requireLabel } from "./label.ts";

function bad(flag: string, text: string, fix: string): never {
  throw new UsageError(`Cannot read ${flag} "${text}": use ${fix}`);
}

function positiveDuration(text: string, flag: string): number {
  return requireDuration(flag, text) || bad(flag, text, "a duration above zero, such as 30m");
}

function fraction(text: string, flag: string): number {
  const [, digits, sign] = /^(\d*\.?\d+) ?(%?)$/.exec(text) ?? [];
  const value = sign || Number(digits) > 1 ? Number(digits) / 100 : Number(digits);
  // A bare 1 could be 1% or all of it.
  const clear = value > 0 && value <= 1 && text !== "1";
  return clear ? value : bad(flag, text, "a percentage from 1% to 100%, such as 80%");
}

function amount(text: string, flag: string): number {
  return Number(/^\$?(\d{0,7}\.?\d+)$/.exec(text)?.[1]) ||
    bad(flag, text, "dollars above zero, such as 5 or 0.50");
}

function rate(text: string, flag: string): { count: number; seconds: number } {
  const [, count, span] = /^([1-9]\d{0,3})\/(.+)$/.exec(text) ??
    bad(flag, text, "a rate such as 5/10m");
  return {
    count: Number(count),
    seconds: positiveDuration(/^\d/.test(span) ? span : `1${span}`, flag),
  };
}

function duration(text: string, flag: string): number {
  return requireDuration(flag, text);
}

function utcTime(text: string, flag: string): number {
  const at = /^\d{4}-\d\d-\d\dT[\d:]+Z$/.test(text) ? Date.parse(text) / 1000 : NaN;
  return at || bad(flag, text, '"schedule LABEL --at TIME", or a time such as 2030-01-31T22:00Z');
}

function streakLength(text: string, flag: string): number {
  return /^\d{1,4}$/.test(text) ? Number(text) : bad(flag, text, "a whole number, or 0 for never");
}

function streakAction(text: string, flag: string): "explain" | "hold" {
  return text === "hold" || text === "explain" ? text : bad(flag, text, "explain or hold");
}

function factor(text: string, flag: string): number {
  if (/^(0|[1-9]\d*(\.\d+)?)[x×]?$/.test(text)) return parseFloat(text);
  return bad(flag, text, "a number from 1, or 0 for off");
}

/** An empty --check, as from a variable that is not set, would pass all work. */
function checkText(text: string, flag: string): string {
  return text.trim() ? text : bad(flag, text, "a shell command, such as 'npm test'");
}

export interface OptionRow {
  name: string;
  /** A `path` is a value that an entry must hold in its absolute form. */
  kind: OptionKind | "path";
  example: string;
  help: string;
  /** The values to complete. */
  choices?: readonly string[];
  parse(text: string, flag: string): unknown;
  /** Its value when it is not given. */
  unset: unknown;
}

/** By the field of `JobOptions` that each fills. The flags, the help and the jobs file follow. */
const ROWS = {
  timeout: {
    name: "timeout",
    kind: "value",
    example: "30m",
    help: "End the command and all its children; exit 124",
    parse: positiveDuration,
    unset: undefined,
  },
  budget: {
    name: "budget",
    kind: "value",
    example: "5",
    help: "The most that a run may cost, in dollars",
    parse: amount,
    unset: undefined,
  },
  overflow: {
    name: "overflow",
    kind: "value",
    example: "3",
    help: "At the plan's limit, pay up to this a run on an API key",
    parse: amount,
    unset: undefined,
  },
  worktree: {
    name: "worktree",
    kind: "flag",
    example: "",
    help: "Work on the branch guard/LABEL, in a worktree of its own",
    parse: (): boolean => true,
    unset: false,
  },
  base: {
    name: "base",
    kind: "value",
    example: "BRANCH",
    help: "With --worktree: where work starts and lands",
    parse: String,
    unset: undefined,
  },
  land: {
    name: "land",
    kind: "flag",
    example: "",
    help: "With --worktree: land each good run, with no review",
    parse: (): boolean => true,
    unset: false,
  },
  repo: {
    name: "repo",
    kind: "path",
    example: "DIR",
    help: "Hold if a bad run leaves changes or unpushed commits",
    parse: userPath,
    unset: undefined,
  },
  spare: {
    name: "spare",
    kind: "flag",
    example: "",
    help: "Run only on quota that would otherwise expire unused",
    parse: (): boolean => true,
    unset: false,
  },
  tasks: {
    name: "tasks",
    kind: "path",
    example: "FILE",
    help: "Run once for each open item of a Markdown checklist",
    parse: userPath,
    unset: undefined,
  },
  check: {
    name: "check",
    kind: "value",
    example: "'COMMAND'",
    help: "A shell command that must pass, or the run or task has failed",
    parse: checkText,
    unset: undefined,
  },
  then: {
    name: "then",
    kind: "value",
    example: "'COMMAND'",
    help: "A shell command to run after a clean run",
    parse: String,
    unset: undefined,
  },
  notify: {
    name: "notify",
    kind: "flag",
    example: "",
    help: "Send a good run's answer through the alert channels",
    parse: (): boolean => true,
    unset: false,
  },
  retry: {
    name: "retry",
    kind: "flag",
    example: "",
    help: "Safe to repeat: run once more after a passing fault",
    parse: (): boolean => true,
    unset: false,
  },
  retryDelay: {
    name: "retry-delay",
    kind: "value",
    example: "30s",
    help: "How long to wait before that retry",
    parse: duration,
    unset: 30,
  },
  catchUp: {
    name: "catch-up",
    kind: "optional",
    example: "7d",
    help: "Start this late after an outage; 0 skips instead",
    parse: (text: string, flag: string) => text ? duration(text, flag) : 7 * DAY,
    unset: undefined,
  },
  giveUpAfter: {
    name: "give-up-after",
    kind: "value",
    example: "8d",
    help: "How long after its firing a begun run may still wait",
    parse: positiveDuration,
    unset: 8 * DAY,
  },
  yieldAt: {
    name: "yield-at",
    kind: "value",
    example: "80%",
    help: "Skip while a quota window is this full",
    parse: fraction,
    unset: undefined,
  },
  degradeAfter: {
    name: "degrade-after",
    kind: "value",
    example: "3",
    help: "Failures in a row before it explains instead; 0 is never",
    parse: streakLength,
    unset: 3,
  },
  onStreak: {
    name: "on-streak",
    kind: "value",
    example: "hold",
    help: 'At that streak, wait for "resume" instead',
    choices: ["explain", "hold"],
    parse: streakAction,
    unset: "explain",
  },
  spendFactor: {
    name: "spend-factor",
    kind: "value",
    example: "5",
    help: "Hold a run at this many times its usual cost; 0 is off",
    parse: factor,
    unset: 5,
  },
  maxStarts: {
    name: "max-starts",
    kind: "value",
    example: "5/10m",
    help: "Skip firings beyond this rate",
    parse: rate,
    unset: undefined,
  },
  askFile: {
    name: "ask-file",
    kind: "path",
    example: "FILE",
    help: "Where questions and holds go; ./ASK.md by default",
    parse: userPath,
    unset: undefined,
  },
  expectEvery: {
    name: "expect-every",
    kind: "value",
    example: "1h",
    help: "Alert when it has not fired for this long",
    parse: positiveDuration,
    unset: undefined,
  },
  at: {
    name: "at",
    kind: "value",
    example: "TIME",
    help: 'Fire once, at a time in UTC that "schedule --at" writes',
    parse: utcTime,
    unset: undefined,
  },
} as const satisfies Record<string, OptionRow>;

type Rows = typeof ROWS;
type OptionValues = {
  -readonly [Field in keyof Rows]: ReturnType<Rows[Field]["parse"]> | Rows[Field]["unset"];
};

export type JobOptionName = Rows[keyof Rows]["name"];

/** One `--job` command line. Times are in seconds, shares are from 0 to 1, and paths are absolute. */
export interface JobOptions extends OptionValues {
  label: string;
  command: string[];
  /** All the words after the label, as they were given. */
  words: string[];
  /** The folder that it was started in. */
  folder: string;
  askFile: string;
}

export const OPTION_ROWS: (OptionRow & { name: JobOptionName })[] = Object.values(ROWS);

export const JOB_OPTIONS = Object.fromEntries(
  OPTION_ROWS.map(({ name, kind }) => [name, kind === "path" ? "value" : kind]),
) as Record<JobOptionName, OptionKind>;

/** Splits `LABEL [options] -- COMMAND`. `kinds` may add options to the job's own. */
export function splitJobLine<Name extends string>(
  [first, ...args]: string[],
  kinds: Record<Name, OptionKind>,
): { label: string; options: Parsed<Name>["options"]; command: string[] } {
  const label = requireLabel(first);
  if (!args.includes("--")) {
    throw new UsageError('"--" is missing before the command: write LABEL [options] -- COMMAND');
  }
  const { options, operands, rest = [] } = parseOptions(args, kinds);
  if (operands.length > 0) {
    const fix = "catch-up" in options ? "; its longest wait is written --catch-up=6h" : "";
    throw new UsageError(
      `Unexpected "${safeLine(operands[0], 40)}": only options go between the label and "--"${fix}`,
    );
  }
  if (!rest[0]) throw new UsageError('The command is missing: write it after "--"');
  return { label, options, command: rest };
}

/** Why these options cannot be given together, if they cannot. */
export function clashIn(options: Parsed<JobOptionName>["options"]): string | undefined {
  const hasWorktree = options.worktree !== undefined;
  if (hasWorktree && options.repo !== undefined) {
    return "--worktree keeps a job out of your checkout, and --repo watches it there: drop one";
  }
  const dependent = (["base", "land"] as const).find((name) => options[name] !== undefined);
  if (dependent && !hasWorktree) return `--${dependent} needs --worktree: add that, or drop it`;
  const other = (["spare", "yield-at"] as const).find((name) => options[name] !== undefined);
  if (!other || options.overflow === undefined) return undefined;
  return `--overflow is for work that cannot wait, and --${other} for work that can: drop one`;
}

export function requireNoClash(options: Parsed<JobOptionName>["options"]): void {
  const clash = clashIn(options);
  if (clash) throw new UsageError(clash);
}

export function toJobOptions(
  { label, command, options }: {
    label: string;
    command: string[];
    options: Parsed<JobOptionName>["options"];
  },
  settings: Settings,
): JobOptions {
  const values = Object.fromEntries(
    Object.entries(ROWS).map(([field, { name, parse, unset }]) => {
      const text = options[name];
      return [field, text === undefined ? unset : parse(text, `--${name}`)];
    }),
  ) as OptionValues;
  const flags = Object.entries(options).map(([name, text]) => `--${name}${text && `=${text}`}`);
  const folder = workingFolder();
  // A job that fires once has no later firing to leave its work to.
  if (values.at !== undefined) values.catchUp ??= values.giveUpAfter;
  const askFile = values.askFile ?? askFileIn(settings, folder);
  return { ...values, label, command, words: [...flags, "--", ...command], folder, askFile };
}

/** The ASK.md of work in `folder`, or our own if that is gone or is `/`, where launchd starts jobs. */
export function askFileIn(settings: Settings, folder: string): string {
  return folder === "/" || !realPath(folder) ? settings.paths.spareAsk : `${folder}/ASK.md`;
}

/** The files that we ourselves change, which are no half-applied work. */
export function ourFiles({ stateDir }: Settings, { askFile, tasks }: JobOptions): string[] {
  return [stateDir, askFile, ...tasks ? [tasks] : []];
}
