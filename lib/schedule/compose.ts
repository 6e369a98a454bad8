// What a person decides of a job, the entry that follows, and how two such differ.

import { DAY, HOUR, MINUTE, parseDuration } from "../base/clock.ts";
import { attempt, UsageError } from "../base/errors.ts";
import {
  home,
  installedExecutable,
  installedShim,
  shortPath,
  userPath,
  workingFolder,
} from "../base/files.ts";
import type { Parsed } from "../base/options.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import { isGuard } from "../claude/locate.ts";
import { executablePath } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { JOB_OPTIONS, type JobOptionName, OPTION_ROWS, splitJobLine } from "../job/options.ts";
import { findProgram, isRealClaude } from "../job/environment.ts";
import { isExecutable } from "../process/programs.ts";
import { occupantOf } from "./change.ts";
import { type Entry, entryId, type Launch, logOf, TICK_SECONDS, WATCHDOG } from "./entry.ts";
import { carriedEnvironment, secretIn } from "./environment.ts";
import type { JobEntry } from "./job_entries.ts";
import { describeTiming, exactDuration, longestGap, type Timing } from "./timing.ts";
import { HOME_PREFIX } from "./word.ts";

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

/** A path as a person wrote it, counted from `folder`. */
export function pathInFolder(folder: string, path: string): string {
  return userPath(path.startsWith("/") || HOME_PREFIX.test(path) ? path : `${folder}/${path}`);
}

/** The job options among these, as an entry in `folder` must hold them. */
export function withAbsolutePaths(flags: JobFlags, folder: string): JobFlags {
  return Object.fromEntries(
    OPTION_ROWS.filter(({ name }) => name in flags).map(({ name, kind }) => {
      const text = flags[name];
      return [name, text && kind === "path" ? pathInFolder(folder, text) : text];
    }),
  );
}

/** What a person decides of a job. */
export interface JobChoices {
  timing?: Timing;
  flags: JobFlags;
  command: string[];
  folder: string;
}

export interface WantedJob extends JobChoices {
  label: string;
  timing: Timing;
}

/** The guard, the folder and the variables for a new entry. */
export async function launchHere(settings: Settings): Promise<Launch> {
  const installed = await occupantOf(installedExecutable()) === "ours";
  const guard = installed ? installedExecutable() : executablePath();
  return { command: [guard], folder: workingFolder(), env: carriedEnvironment(settings) };
}

/** The command with an absolute program. Claude is reached through the guard, on every version. */
export function resolvedCommand(
  settings: Settings,
  { command: [guard] }: Launch,
  [name, ...args]: string[],
): string[] {
  const program = findProgram(name);
  if (program === "claude-quota-guard") return [guard, ...args];
  if (program !== "claude" && !isRealClaude(settings, program)) return [program, ...args];
  const shim = installedShim();
  return [...isExecutable(shim) && isGuard(shim) ? [shim] : [guard, "claude"], ...args];
}

export function requireNoSecret(settings: Settings, command: string[]): void {
  const secret = secretIn(command.join(" "), settings);
  if (!secret) return;
  throw new UsageError(
    `The command contains ${secret}, and a scheduler's files are no place for a secret: ` +
      "have a script read it from a private file, and schedule that",
  );
}

/** The entry for a job, with the guard and the variables of a launch. */
export async function jobEntry(
  settings: Settings,
  { label, timing, flags, folder, command: own }: WantedJob,
  { command: [guard], env }: Launch,
): Promise<Entry> {
  const command = [guard, "--job", label, ...flagWords(flags), "--", ...own];
  const garbled = [...command, folder, ...Object.values(env)].find((word) => !word.isWellFormed());
  if (garbled) {
    throw new UsageError(
      `"${safeLine(garbled.toWellFormed(), 60)}" is not UTF-8, and a scheduler's entry cannot ` +
        "hold it: rename it, or put the command in a script",
    );
  }
  requireNoSecret(settings, command);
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

export interface WrittenJob extends JobChoices {
  guard: Launch;
}

/** Undefined for an entry that is not ours, or that has been edited past our reading. */
export function takeApart(entry: JobEntry | undefined): WrittenJob | undefined {
  const [guard, line] = [entry?.ours?.guard, entry?.line];
  const parts = line && attempt(() => splitJobLine([entry!.label, ...line.words], JOB_OPTIONS));
  if (!guard || !parts) return undefined;
  const { options: flags, command } = parts;
  const [timing, another] = entry!.timings;
  return { timing: another ? undefined : timing, flags, command, folder: guard.folder, guard };
}

/** The options after an edit. Those that followed from the old timing follow from the new. */
export function editedFlags(
  old: JobChoices,
  { timing, given, dropped }: { timing: Timing; given: JobFlags; dropped: JobOptionName[] },
): JobFlags {
  const [flags, defaults] = [{ ...old.flags }, defaultFlags(timing)];
  for (const name of derivedNames(old.flags, old.timing)) flags[name] = defaults[name];
  for (const name of dropped) delete flags[name];
  return { ...flags, ...given };
}

/** The options of a replaced entry that a person chose, and that were not given again. */
export function droppedFlags(old: JobChoices, given: JobFlags): string[] {
  const derived = derivedNames(old.flags, old.timing);
  return optionNames(old.flags).filter((name) =>
    name !== "at" && !(name in given) && !derived.includes(name)
  )
    .map((name) => typed(flagWords(old.flags, [name])));
}

function linesOf({ timing, flags, command, folder }: JobChoices): Map<string, string> {
  return new Map([
    ["timing", timing ? describeTiming(timing) : "at a time that cannot be read"],
    ...optionNames(flags).map((name) => [name, typed(flagWords(flags, [name]))] as const),
    ["command", `-- ${typed(command)}`],
    ["folder", `in ${shortPath(folder)}`],
  ]);
}

/** A `-` line for each thing that goes, and a `+` line for each that comes. */
export function differences(old: JobChoices | undefined, fresh: JobChoices): string[] {
  const [before, after] = [old ? linesOf(old) : new Map(), linesOf(fresh)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .flatMap((key) => [
      ...before.has(key) ? [`- ${before.get(key)}`] : [],
      ...after.has(key) ? [`+ ${after.get(key)}`] : [],
    ]);
}
