// Queries on runs and their calls, and on which of them are alive.

import { now } from "../base/clock.ts";
import { dirname } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { findJob } from "./jobs.ts";
import { runOf, runsWhere } from "./run_rows.ts";
import {
  type CallRecord,
  CALLS,
  HOOK_EVENTS,
  type HookEvent,
  type Job,
  type Run,
  RUNS,
  UNFINISHED,
  type UnfinishedRun,
} from "./schema.ts";
import { isOtherMachine } from "./this_machine.ts";

/** It does not check the run's machine, which is slow on a Mac: whoever has the id is on that one. */
export function findRun(settings: Settings, id: string): Run | undefined {
  return RUNS.where(reading(settings), "id = ?", id).map(runOf).at(0);
}

/** A job's runs that are newer than an id, oldest first. */
export function runsAfter(settings: Settings, job: string, id: string): Run[] {
  return runsWhere(reading(settings), "job = ? AND id > ? ORDER BY id", job, id);
}

/** The runs that one has started with `run`, and those that they have started in turn. */
export function runsStartedBy(settings: Settings, id: string): Run[] {
  return runsWhere(reading(settings), "id > ?1 AND instr(more ->> 'started_by', ?1)", id);
}

/** The parked run that this one fired to continue, as it is now. If the two are one, there is none. */
export function formerRunOf(settings: Settings, { id, job, live }: UnfinishedRun): Run | undefined {
  if (job === undefined || live.place === undefined) return undefined;
  const isFormer = "at = ? AND job = ? AND id != ? AND state != 'skipped' ORDER BY id";
  return runsWhere(reading(settings), isFormer, live.place, job, id).at(-1);
}

/** The runs that have not ended, in the order of their firings. */
export function unfinishedRuns(settings: Settings): UnfinishedRun[] {
  return runsWhere(reading(settings), UNFINISHED)
    .filter((run) => run.live !== undefined)
    .sort((a, b) => a.at - b.at || (a.id < b.id ? -1 : 1));
}

/** How many runs of other machines may still be under way, by what a synced state folder shows. */
export function countRunsElsewhere(settings: Settings): number {
  return RUNS.where(reading(settings), UNFINISHED)
    .filter(({ live }) => live && live.give_up_at >= now() && isOtherMachine(live.machine))
    .length;
}

/** Undefined for a call that waits outside a job, and for a job that has been removed. */
export function jobOf(settings: Settings, { job }: Run): Job | undefined {
  return job === undefined ? undefined : findJob(settings, job);
}

/** A call's lock lies beside its job's database, even if a script has changed its state folder. */
export function callLock({ paths }: Settings, id: string): string {
  return `${dirname(paths.database)}/locks/call-${id}.lock`;
}

export function isRunAlive(settings: Settings, { state, live }: Run): boolean {
  if (!live || state === "parked") return false;
  return isLocked(settings.paths.lock(live.process.lock));
}

export function isCallAlive(settings: Settings, id: string): boolean {
  return isLocked(callLock(settings, id));
}

/** A run's invocations and refusals after a rowid, in order. Undefined if they cannot be read. */
export function callsOf(settings: Settings, run: string, afterRow = 0): CallRecord[] | undefined {
  return CALLS.tryWhere(reading(settings), "run = ? AND rowid > ? ORDER BY rowid", run, afterRow);
}

/** A run's invocations and refusals up to a rowid, in order. */
export function callsUpTo(settings: Settings, run: string, lastRow: number): CallRecord[] {
  return CALLS.where(reading(settings), "run = ? AND rowid <= ? ORDER BY rowid", run, lastRow);
}

export function lastCallRow(settings: Settings): number {
  const sql = "SELECT max(rowid) AS last FROM calls";
  return reading(settings).all<{ last: number }>(sql)[0]?.last ?? 0;
}

export function hookEventsOf(settings: Settings, run: string): HookEvent[] {
  return HOOK_EVENTS.where(reading(settings), "run = ? ORDER BY rowid", run);
}

/** Marks the hook event of a guarded call, so that it is not taken for an unguarded call's. */
export function markGuarded(
  settings: Settings,
  run: string,
  { call, transcript }: { call: string; transcript: string },
): void {
  const its = "run = ? AND more ->> 'call' = ? AND more ->> '$.mark.transcript' = ?";
  const db = database(settings);
  if (HOOK_EVENTS.where(db, its, run, call, transcript).length === 0) return;
  const sql =
    `UPDATE hook_events SET more = json_set(more, '$.guarded', json('true')) WHERE ${its}`;
  db.run(sql, run, call, transcript);
}

/** Forgets all of a run's hook events, or those of one process in one conversation. */
export function forgetHookEvents(settings: Settings, run: string, of?: HookEvent): void {
  const its = "more ->> 'pid' = ?2 AND more ->> '$.mark.transcript' = ?3";
  const sql = `DELETE FROM hook_events WHERE run = ?1 AND (?2 IS NULL OR (${its}))`;
  database(settings).run(sql, run, of?.pid ?? null, of?.mark.transcript ?? null);
}
