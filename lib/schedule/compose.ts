// The two kinds of entry: a job, and the watchdog.

import { isGuard } from "../claude/locate.ts";
import { findProgram, isRealClaude } from "../job/run/environment.ts";
import { TICK_SECONDS } from "./tick_interval.ts";
import { UsageError } from "../base/errors.ts";
import { safeLine } from "../base/redact.ts";
import { executablePath } from "../config/executable.ts";
import {
  home,
  installedExecutable,
  installedShim,
  isFolderGone,
  workingFolder,
} from "../base/paths.ts";
import { isExecutable } from "../process/programs.ts";
import type { Settings } from "../config/settings.ts";
import { type Entry, entryId, type Launch, logOf, WATCHDOG } from "./entry.ts";
import { carriedEnvironment, secretIn } from "./environment.ts";
import { occupantOf } from "./occupant.ts";
import type { Timing } from "./timing.ts";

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
