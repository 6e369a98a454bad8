import { askFileIn, type JobOptions } from "./options.ts";
import { requireLabel } from "./label.ts";
import { DAY } from "../../base/clock.ts";
import { requireDuration } from "../../base/duration.ts";
import { UsageError } from "../../base/errors.ts";
import { userPath, workingFolder } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { safeLine } from "../../base/redact.ts";
import { type OptionKind, type Parsed, parseOptions } from "../../base/options.ts";

export const JOB_OPTIONS = {
  "timeout": "value",
  "retry": "flag",
  "retry-delay": "value",
  "catch-up": "optional",
  "yield-at": "value",
  "spare": "flag",
  "budget": "value",
  "degrade-after": "value",
  "on-streak": "value",
  "spend-factor": "value",
  "repo": "value",
  "max-starts": "value",
  "then": "value",
  "tasks": "value",
  "ask-file": "value",
  "expect-every": "value",
} as const satisfies Record<string, OptionKind>;

export type JobOptionName = keyof typeof JOB_OPTIONS;

export const JOB_OPTIONS_HELP = `Job options:
  --timeout 30m        End the command and all its children; exit 124
  --retry              Safe to repeat: run once more after a passing fault
  --retry-delay 30s    How long to wait before that
  --catch-up[=7d]      Wait out an outage instead of skipping; 0 is off
  --spare              Run only on quota that would otherwise expire unused
  --budget 5           The most that a run may cost, in dollars
  --yield-at 80%       Skip while a quota window is this full
  --degrade-after 3    Failures in a row before it explains instead; 0 is never
  --on-streak hold     At that streak, wait for "resume" instead
  --spend-factor 5     Hold a run at this many times its usual cost; 0 is off
  --repo DIR           Hold if a bad run leaves changes or unpushed commits
  --max-starts 5/10m   Skip firings beyond this rate
  --then 'COMMAND'     A shell command to run after a clean run
  --tasks FILE         Run once for each open item of a Markdown checklist
  --ask-file FILE      Where questions and holds go; ./ASK.md by default
  --expect-every 1h    Alert when it has not fired for this long`;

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

function rate(text: string, flag: string): JobOptions["maxStarts"] {
  const [, count, span] = /^([1-9]\d{0,3})\/(.+)$/.exec(text) ??
    bad(flag, text, "a rate such as 5/10m");
  return {
    count: Number(count),
    seconds: positiveDuration(/^\d/.test(span) ? span : `1${span}`, flag),
  };
}

export function toJobOptions(
  { label, command, options }: {
    label: string;
    command: string[];
    options: Parsed<JobOptionName>["options"];
  },
  settings: Settings,
): JobOptions {
  function read<T>(name: JobOptionName, parse: (text: string, flag: string) => T): T | undefined {
    return options[name] === undefined ? undefined : parse(options[name], `--${name}`);
  }
  const folder = workingFolder();
  return {
    label,
    command,
    words: [
      ...Object.entries(options).map(([name, value]) => value ? `--${name}=${value}` : `--${name}`),
      "--",
      ...command,
    ],
    folder,
    timeout: read("timeout", positiveDuration),
    retry: "retry" in options,
    retryDelay: read("retry-delay", (text, flag) => requireDuration(flag, text)) ?? 30,
    catchUp: read("catch-up", (text, flag) => text ? requireDuration(flag, text) : 7 * DAY) ||
      undefined,
    spare: "spare" in options,
    budget: read("budget", amount),
    yieldAt: read("yield-at", fraction),
    degradeAfter: read(
      "degrade-after",
      (text, flag) =>
        /^\d{1,4}$/.test(text) ? Number(text) : bad(flag, text, "a whole number, or 0 for never"),
    ) ?? 3,
    onStreak: read(
      "on-streak",
      (text, flag) =>
        text === "hold" || text === "explain" ? text : bad(flag, text, "explain or hold"),
    ) ?? "explain",
    spendFactor: read(
      "spend-factor",
      (text, flag) =>
        /^(0|[1-9]\d*(\.\d+)?)[x×]?$/.test(text)
          ? parseFloat(text)
          : bad(flag, text, "a number from 1, or 0 for off"),
    ) ?? 5,
    repo: read("repo", userPath),
    maxStarts: read("max-starts", rate),
    then: options.then,
    tasks: read("tasks", userPath),
    askFile: read("ask-file", userPath) ?? askFileIn(settings, folder),
    expectEvery: read("expect-every", positiveDuration),
  };
}
