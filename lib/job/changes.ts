// What a run has changed in its repository, for the report.

import { now } from "../base/clock.ts";
import { waitsOf } from "../db/run_facts.ts";
import type { CallRecord, Outcome } from "../db/schema.ts";
import { commitsSince } from "../git/commits.ts";
import { countUncommitted } from "../git/uncommitted.ts";
import type { RunningJob } from "./attempts/supervise.ts";
import { ourFiles } from "./options.ts";

/** When its calls were at work, by the real clock, if their transcripts show that all only read. */
function timesOfReading(records: CallRecord[]): [from: number, to: number][] {
  if (records.some((record) => record.may_have_written || !record.transcript)) return [];
  // Git counts whole seconds, and a script may commit in the one in which its call ends.
  return records.map(({ ms = 0, seconds = 0 }) => [ms / 1000 - seconds, Math.floor(ms / 1000)]);
}

/** A run that `stop` has ended has lost its own mark, so `markAtStart` stands in for that. */
export async function changesOf(
  { settings, options, run, tally, worktree }: RunningJob,
  markAtStart?: string,
): Promise<Pick<Outcome, "commits" | "uncommitted">> {
  if (worktree) return { commits: tally.commits };
  const stored = run.read();
  const folder = options.repo ?? options.folder;
  const mark = stored.live?.repository.reflog_mark ?? markAtStart;
  const calls = tally.records.filter(({ kind }) => kind !== "refused");
  const notOurs = [...waitsOf(stored, now()) ?? [], ...timesOfReading(calls)];
  const commits = await commitsSince(folder, mark, notOurs);
  if (!calls.some(({ may_have_written }) => may_have_written)) {
    return { commits, uncommitted: undefined };
  }
  const since = stored.began_at ?? stored.at;
  const files = await countUncommitted(folder, since, ourFiles(settings, options));
  return { commits, uncommitted: files > 0 ? files : undefined };
}
