// What launchd, systemd and cron have in common: files that define an entry, and a way to load them.

import { describeExit, type Finished } from "../process/child.ts";
import { attempt } from "../base/errors.ts";
import { namesIn, readText } from "../base/files.ts";
import { basename, dirname } from "../base/paths.ts";
import { safeLine } from "../base/redact.ts";
import { type Entry, type EntryId, entryId, markedLabel } from "./entry.ts";

export const SCHEDULER_NAMES = ["launchd", "systemd", "cron"] as const;
export type SchedulerName = typeof SCHEDULER_NAMES[number];

export interface Standing {
  /** Undefined if we could not ask. */
  loaded: boolean | undefined;
  /** Undefined if it has not run, or the scheduler does not say. A signal is 128 + its number. */
  lastExit: number | undefined;
  /** A person has put a `#` before its crontab line, and so meant to stop it. */
  commentedOut?: boolean;
  /** Why we could not ask. */
  problem?: string;
}

export interface Scheduler {
  name: SchedulerName;
  /** Every file that an entry of this name may have. The first is always there. */
  paths(name: string): string[];
  /** The text for each of `paths` that it needs. Throws a UsageError for what it cannot express. */
  define(entry: Entry): string[] | Promise<string[]>;
  /** Where a person finds the entry. */
  where(name: string): string;
  /** Makes the files take effect, in place of whatever had that name. */
  load(id: EntryId): Promise<void>;
  /** Stops the entry from firing, and calls `removeFiles` once it has. */
  unload(id: EntryId, removeFiles: () => void): Promise<void>;
  /** How each entry stands, from one call to the scheduler. */
  ask(ids: EntryId[]): Promise<Standing[]>;
  /** What a person types to load it again. */
  loadCommand(name: string): string;
}

/** The entries whose files we wrote: those with our mark, under the name that it leads to. */
export async function entriesOnDisk(scheduler: Scheduler): Promise<EntryId[]> {
  const [pattern] = scheduler.paths("\0");
  const [prefix, suffix] = basename(pattern).split("\0");
  const ids: EntryId[] = [];
  for (const file of namesIn(dirname(pattern))) {
    if (!file.startsWith(prefix) || !file.endsWith(suffix)) continue;
    const label = markedLabel(attempt(() => readText(`${dirname(pattern)}/${file}`)) ?? "");
    const id = label === undefined ? undefined : await entryId(label);
    if (id && file === prefix + id.name + suffix) ids.push(id);
  }
  return ids;
}

/** Why a scheduler's control program failed, in its own words. */
export function failureOf(what: string, finished: Finished): string {
  const said = safeLine(finished.stderr || finished.stdout, 300);
  return `${what} failed (${describeExit(finished)})${said && `: ${said}`}`;
}

export function unknownStanding(ids: EntryId[], problem: string): Standing[] {
  return ids.map(() => ({ loaded: undefined, lastExit: undefined, problem }));
}
