// An entry that a person wrote, in the same terms for all three schedulers.

import type { Launch, SchedulerName } from "../entry.ts";
import type { Call, Survey } from "../survey/scope.ts";
import { type Timing, timingsText } from "../timing.ts";
import type { Edit, Word } from "../word.ts";

/** The edits that put `GUARD --job LABEL --` into an entry, followed by the `others`. */
export type Wrapper = (job: string[], others: Edit[], calls: Call[]) => Edit[];

/** What a scheduler's reader knows of an entry. */
export interface WrittenEntry {
  scheduler: SchedulerName;
  /** For people: "crontab line 4", or a path. */
  where: string;
  /** Absent for cron. */
  file?: string;
  /** Its launchd label, its unit's name, or the comment that ends its crontab line. */
  name: string;
  /** When it fires, for people, where there are no `timings`. */
  schedule: string;
  /** It fires at each of these. Empty for what `--every` and `--cron` cannot say. */
  timings(): Timing[];
  /** As it was written. It may hold a secret. */
  command: string;
  launch: Launch;
  /** The command of `launch`, with its places in `source`. */
  words: Word[];
  /** The PATH that it starts with. */
  path: string;
  /** Files that the scheduler itself opens for it. */
  logs: string[];
  /** The crontab line, or the whole file. */
  source: string;
  /** Throws a CannotAdopt if the entry cannot be rewritten safely. */
  wrap: Wrapper;
  /** What a person should know before it is adopted. */
  cautions: string[];
}

export interface OwnEntry extends WrittenEntry, Survey {
  runsClaude: boolean;
}

export function scheduleOf(entry: WrittenEntry): string {
  return timingsText(entry.timings()) || entry.schedule;
}

/** What a reader found, and what it could not look at. */
export interface Reading<T> {
  entries: T[];
  unreadable: { scheduler: SchedulerName; where: string; problem: string }[];
}

/** Its message says why an entry is left as it is, and what would let it be adopted. */
export class CannotAdopt extends Error {}

export function cannotAdopt(reason: string): never {
  throw new CannotAdopt(reason);
}

export const NOT_UTF8 = "it is not saved as UTF-8";
export const RESTARTS = "and a skipped job exits at once, so it would be started again and again";
