// A scheduler entry, how we know it as ours, and what the three schedulers have in common.

import { MINUTE } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { basename, dirname, namesIn, readText } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { fileNameOf } from "../job/label.ts";
import { describeExit, type Finished } from "../process/child.ts";
import type { Timing } from "./timing.ts";

export interface EntryId {
  /** Null for the watchdog. */
  label: string | null;
  /** Safe in a file name, a launchd label and a unit name. */
  name: string;
}

/** A process that a scheduler starts. */
export interface Launch {
  command: string[];
  folder: string;
  /** What it is given on top of the scheduler's own variables. */
  env: Record<string, string>;
  /** Text for its stdin. */
  input?: string;
}

/** An entry as it is read back. A person may have edited it into a form that we cannot read. */
export interface Definition {
  /** It fires at each of these. `schedule` writes only one. */
  timings: Timing[];
  launch?: Launch;
}

export interface Entry extends EntryId, Launch {
  timing: Timing;
  log: string;
}

export const WATCHDOG: EntryId = { label: null, name: "tick" };

export async function entryId(label: string | null): Promise<EntryId> {
  if (label === null) return WATCHDOG;
  return { label, name: await fileNameOf(label, "scheduler", WATCHDOG.name) };
}

export function logOf(settings: Settings, { name }: EntryId): string {
  return `${settings.paths.schedulerLogs}/${name}.log`;
}

/** The text of the comment that makes a definition ours. */
export function markOf({ label }: EntryId): string {
  if (label === null) return "claude-quota-guard watchdog";
  // These would end or extend a comment in XML, a unit or a crontab.
  const escape = (sign: string): string => `=${sign.charCodeAt(0).toString(16)}`;
  return `claude-quota-guard job: ${label.replace(/[=%#\\<>]|-(?=-)/g, escape)}`;
}

const MARK =
  /(?:^|\s)(?:#|<!--) claude-quota-guard (?:watchdog|job: ([^#<>\n]+?))(?: -->)?(?:\n|$)/;

/** The label in a definition's mark: null for the watchdog, and undefined if it has no mark. */
export function markedLabel(definition: string): string | null | undefined {
  const match = MARK.exec(definition);
  if (!match) return undefined;
  return match[1]?.replace(
    /=([0-9a-f]{2})/g,
    (_, code) => String.fromCharCode(parseInt(code, 16)),
  ) ??
    null;
}

/** How often the watchdog is scheduled. */
export const TICK_SECONDS = 5 * MINUTE;

export const SCHEDULER_NAMES = ["launchd", "systemd", "cron"] as const;
export type SchedulerName = typeof SCHEDULER_NAMES[number];

export interface EntryStanding {
  /** Undefined if we could not ask. */
  loaded: boolean | undefined;
  /** Undefined if it has not run, or the scheduler does not say. A signal is 128 + its number. */
  lastExit: number | undefined;
  /** A person has put a `#` before its crontab line, and so meant to stop it. */
  commentedOut?: boolean;
  /** Why we could not ask. */
  problem?: string;
}

/** The text of each of an entry's files. An entry that is left with none is taken out. */
export interface Rewrite extends EntryId {
  before: (string | undefined)[];
  after: (string | undefined)[];
}

export function isRemoval({ after }: Rewrite): boolean {
  return after[0] === undefined;
}

export interface Scheduler {
  name: SchedulerName;
  /** Every file that an entry of this name may have. The first is always there. */
  paths(name: string): string[];
  /** The text for each of `paths` that it needs. Throws a UsageError for what it cannot express. */
  define(entry: Entry): string[];
  /** Where a person finds the entry. */
  where(name: string): string;
  /** Loads and unloads entries, all at once. It calls `writeFiles` at the moment that suits it. */
  update(rewrites: Rewrite[], writeFiles: () => void): Promise<void>;
  /** The files that `update` may change for an entry, beside its `paths`. */
  alsoWrites?(name: string): string[];
  /** How each entry stands, from one call to the scheduler. */
  ask(ids: EntryId[]): Promise<EntryStanding[]>;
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

export function unknownStanding(ids: EntryId[], problem: string): EntryStanding[] {
  return ids.map(() => ({ loaded: undefined, lastExit: undefined, problem }));
}
