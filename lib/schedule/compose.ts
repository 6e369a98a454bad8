// What a person decides of a job, the entry that follows, and how two such differ.

import { DAY, HOUR, MINUTE, parseDuration } from "../base/clock.ts";
import { attempt, UsageError } from "../base/errors.ts";
import {
  home,
  installedExecutable,
  installedShim,
  isFolderGone,
  shortPath,
  workingFolder,
} from "../base/files.ts";
import type { Parsed } from "../base/options.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import { isGuard } from "../claude/locate.ts";
import { executablePath } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { JOB_OPTIONS, type JobOptionName, splitJobLine } from "../job/options.ts";
import { findProgram, isRealClaude } from "../job/run/environment.ts";
import { isExecutable } from "../process/programs.ts";
import { occupantOf } from "./change.ts";
import { type Entry, entryId, type Launch, logOf, TICK_SECONDS, WATCHDOG } from "./entry.ts";
import { carriedEnvironment, secretIn } from "./environment.ts";
import type { JobEntry } from "./job_entries.ts";
import { describeTiming, exactDuration, longestGap, type Timing } from "./timing.ts";

export type JobFlags = Parsed<JobOptionName>["options"];

/** The most that a duration takes. */
const LONGEST = 3650 * DAY;
/** Long enough for any five-hour limit to end. */
const SHORTEST_CATCH_UP = 6 * HOUR;

function catchUpSeconds(gap: number): number {
  return Math.max(SHORTEST_CATCH_UP, gap - MINUTE);
}

/** Such as `2d23h59m`. */
function inParts(seconds: number): string {
  const days = seconds - seconds % DAY;
  const hours = seconds % DAY - seconds % HOUR;
  return [days, hours, seconds % HOUR].filter(Boolean).map(exactDuration).join("");
}

/** The options that `schedule` adds to a new entry, unless they are given. */
export function defaultFlags(timing: Timing): JobFlags {
  const gap = Math.min(longestGap(timing), LONGEST);
  return { "catch-up": inParts(catchUpSeconds(gap)), "expect-every": exactDuration(gap) };
}

/** The options of an entry that were not chosen by a person, but followed from its timing. */
export function derivedNames(flags: JobFlags, timing: Timing | undefined): JobOptionName[] {
  const defaults = timing ? defaultFlags(timing) : {};
  return optionNames(defaults)
    .filter((name) => parseDuration(flags[name] ?? "") === parseDuration(defaults[name]!));
}

/** The job options among these, in the order of the help. */
export function optionNames(flags: JobFlags): JobOptionName[] {
  return (Object.keys(JOB_OPTIONS) as JobOptionName[]).filter((name) => flags[name] !== undefined);
}

export function flagWords(flags: JobFlags, names: JobOptionName[] = optionNames(flags)): string[] {
  return names.flatMap((name) => {
    const value = flags[name]!;
    if (value === "") return [`--${name}`];
    const apart = JOB_OPTIONS[name] === "value" && !value.startsWith("-");
    return apart ? [`--${name}`, value] : [`--${name}=${value}`];
  });
}

/** Arguments as a person would type them. */
export function typed(words: string[]): string {
  return words.map((word) => /^[\w=%.-]+$/.test(word) ? word : shellWord(word)).join(" ");
}

export interface ScheduledJob {
  label: string;
  timing: Timing;
  /** Job options, with absolute paths. */
  flags: string[];
  command: string[];
}

/** The command with an absolute program. Claude is reached through the guard, on every version. */
function resolved(settings: Settings, guard: string, [name, ...args]: string[]): string[] {
  const program = findProgram(name);
  if (program === "claude-quota-guard") return [guard, ...args];
  if (program !== "claude" && !isRealClaude(settings, program)) return [program, ...args];
  const shim = installedShim();
  return [...isExecutable(shim) && isGuard(shim) ? [shim] : [guard, "claude"], ...args];
}

export async function jobEntry(settings: Settings, job: ScheduledJob): Promise<Entry> {
  if (isFolderGone()) {
    throw new UsageError("This folder has been removed: go to the one that the job should run in");
  }
  const installed = await occupantOf(installedExecutable()) === "ours";
  const guard = installed ? installedExecutable() : executablePath();
  return await revisedEntry(
    settings,
    { ...job, command: resolved(settings, guard, job.command) },
    { command: [guard], folder: workingFolder(), env: carriedEnvironment(settings) },
  );
}

/** The entry for a job, with the guard, the folder and the variables of `base`. */
export async function revisedEntry(
  settings: Settings,
  { label, timing, flags, command: own }: ScheduledJob,
  { command: [guard], folder, env }: Launch,
): Promise<Entry> {
  const command = [guard, "--job", label, ...flags, "--", ...own];
  const garbled = [...command, folder, ...Object.values(env)].find((word) => !word.isWellFormed());
  if (garbled) {
    throw new UsageError(
      `"${safeLine(garbled.toWellFormed(), 60)}" is not UTF-8, and a scheduler's entry cannot ` +
        "hold it: rename it, or put the command in a script",
    );
  }
  const secret = secretIn(command.join(" "), settings);
  if (secret) {
    throw new UsageError(
      `The command contains ${secret}, and a scheduler's files are no place for a secret: ` +
        "have a script read it from a private file, and schedule that",
    );
  }
  const id = await entryId(label);
  return { ...id, timing, command, folder, env, log: logOf(settings, id) };
}

export function watchdogEntry(settings: Settings): Entry {
  return {
    ...WATCHDOG,
    timing: { every: TICK_SECONDS },
    command: [installedExecutable(), "tick"],
    folder: home(),
    env: carriedEnvironment(settings, true),
    log: logOf(settings, WATCHDOG),
  };
}

/** What a person decides of a job. */
export interface Choices {
  timing?: Timing;
  flags: JobFlags;
  command: string[];
  folder: string;
}

export interface Written extends Choices {
  guard: Launch;
}

/** Undefined for an entry that is not ours, or that has been edited past our reading. */
export function takeApart(entry: JobEntry | undefined): Written | undefined {
  const [guard, line] = [entry?.ours?.guard, entry?.line];
  const parts = line && attempt(() => splitJobLine([entry!.label, ...line.words], JOB_OPTIONS));
  if (!guard || !parts) return undefined;
  const { options: flags, command } = parts;
  const [timing, another] = entry!.timings;
  return { timing: another ? undefined : timing, flags, command, folder: guard.folder, guard };
}

/** The options after an edit. Those that followed from the old timing follow from the new. */
export function editedFlags(
  old: Choices,
  { timing, given, dropped }: { timing: Timing; given: JobFlags; dropped: JobOptionName[] },
): JobFlags {
  const [flags, defaults] = [{ ...old.flags }, defaultFlags(timing)];
  for (const name of derivedNames(old.flags, old.timing)) flags[name] = defaults[name];
  for (const name of dropped) delete flags[name];
  return { ...flags, ...given };
}

/** The options of a replaced entry that a person chose, and that were not given again. */
export function droppedFlags(old: Choices, given: JobFlags): string[] {
  const derived = derivedNames(old.flags, old.timing);
  return optionNames(old.flags).filter((name) => !(name in given) && !derived.includes(name))
    .map((name) => typed(flagWords(old.flags, [name])));
}

function linesOf({ timing, flags, command, folder }: Choices): Map<string, string> {
  return new Map([
    ["timing", timing ? describeTiming(timing) : "at a time that cannot be read"],
    ...optionNames(flags).map((name) => [name, typed(flagWords(flags, [name]))] as const),
    ["command", `-- ${typed(command)}`],
    ["folder", `in ${shortPath(folder)}`],
  ]);
}

/** A `-` line for each thing that goes, and a `+` line for each that comes. */
export function differences(old: Choices, fresh: Choices): string[] {
  const [before, after] = [linesOf(old), linesOf(fresh)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .flatMap((key) => [
      ...before.has(key) ? [`- ${before.get(key)}`] : [],
      ...after.has(key) ? [`+ ${after.get(key)}`] : [],
    ]);
}
