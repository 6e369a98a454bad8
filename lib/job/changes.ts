// What a run has changed in its repository, for the report.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { waitsOf } from "../db/run_facts.ts";
import { callsOf } from "../db/runs.ts";
import type { CallRecord, Outcome, Run } from "../db/schema.ts";
import { type Commit, commitsSince } from "../git/commits.ts";
import { countUncommitted } from "../git/uncommitted.ts";
import { StoredRun } from "../run/stored_run.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import type { RunningJob } from "./attempts/supervise.ts";
import { ourFiles } from "./options.ts";

/** When its calls were at work, by the real clock, if their transcripts show that all only read. */
function timesOfReading(records: CallRecord[]): [from: number, to: number][] {
  if (records.some((record) => record.may_have_written || !record.transcript)) return [];
  // Git counts whole seconds, and a script may commit in the one in which its call ends.
  return records.map(({ ms = 0, seconds = 0 }) => [ms / 1000 - seconds, Math.floor(ms / 1000)]);
}

/** Without a person's commits, made while the run waited or while its calls only read. */
function commitsOf(
  run: Run,
  calls: CallRecord[],
  { folder, mark }: { folder: string; mark?: string },
): Promise<Commit[] | undefined> {
  return commitsSince(folder, mark, [...waitsOf(run, now()) ?? [], ...timesOfReading(calls)]);
}

/** Call it before a parked run may end, since that has no process to look for its commits. */
export async function noteCommitsIfParked(settings: Settings, id: string): Promise<void> {
  const stored = new StoredRun(settings, id);
  const run = stored.read();
  // What a run has committed in its job's worktree is set aside, or waits for review.
  if (run?.state !== "parked" || isInWorktree(run.live.command.folder)) return;
  const { repo, reflog_mark: mark } = run.live.repository;
  const calls = (callsOf(settings, id) ?? []).filter(({ kind }) => kind !== "refused");
  const commits = await commitsOf(run, calls, { folder: repo ?? run.live.command.folder, mark });
  if (commits) stored.send({ type: "committed", commits });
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
  const commits = await commitsOf(stored, calls, { folder, mark });
  if (!calls.some(({ may_have_written }) => may_have_written)) {
    return { commits, uncommitted: undefined };
  }
  const since = stored.began_at ?? stored.at;
  const files = await countUncommitted(folder, since, ourFiles(settings, options));
  return { commits, uncommitted: files > 0 ? files : undefined };
}
