// A scheduler entry: what it runs, what it is called, and how we know it as ours.

import type { Settings } from "../config/settings.ts";
import { fileNameOf } from "../job/options.ts";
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
