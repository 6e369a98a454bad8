// Queries on runs and their calls, and on which of them are alive.

import { now } from "../base/clock.ts";
import { dirname } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import { database, reading } from "./database.ts";
import { findJob } from "./jobs.ts";
import { willRestart } from "./run_facts.ts";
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

/** Whoever has a run's id is on its machine, so a call need not ask a Mac which one that is. */
export function findRun(settings: Settings, id: string): Run | undefined {
  return RUNS.where(reading(settings), "id = ?", id).map(runOf).at(0);
}

/** A job's runs that are newer than an id, oldest first. */
export function runsAfter(settings: Settings, job: string, id: string): Run[] {
  return runsWhere(reading(settings), "job = ? AND id > ? ORDER BY id", job, id);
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

/** A call's lock lies beside its database, which may be a spare one. */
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

export function lastCallRow(settings: Settings): number {
  const sql = "SELECT max(rowid) AS last FROM calls";
  return reading(settings).all<{ last: number }>(sql)[0]?.last ?? 0;
}

export function hookEventsOf(settings: Settings, run: string): HookEvent[] {
  return HOOK_EVENTS.where(reading(settings), "run = ? ORDER BY rowid", run);
}

/** A guarded call has found its own transcript, so that hook event is of no unguarded one. */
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

/** All of a run's, or those of one process in one conversation. */
export function forgetHookEvents(settings: Settings, run: string, of?: HookEvent): void {
  const its = "more ->> 'pid' = ?2 AND more ->> '$.mark.transcript' = ?3";
  const sql = `DELETE FROM hook_events WHERE run = ?1 AND (?2 IS NULL OR (${its}))`;
  database(settings).run(sql, run, of?.pid ?? null, of?.mark.transcript ?? null);
}

/** A conversation that an outage stopped part of the way. */
export interface CutConversation {
  job?: string;
  steps: number;
  /** Empty if there is no transcript. */
  by_hand: string;
  /** Whether it goes on by itself, with the same call of a later firing, or only by hand. */
  fate: "continues" | "kept" | "left";
  /** Whether it goes on only if its work tree has not changed. */
  checksTree?: boolean;
  /** Whether its job has --worktree, where nobody can continue it by hand. */
  inWorktree?: boolean;
  /** For a call that went around the shim: what to change, so that it can wait. */
  advice?: string;
}

/** The conversations that a circuit has cut since a time, and how each stands now. */
export function cutConversations(
  settings: Settings,
  circuit: string,
  since: number,
): CutConversation[] {
  const db = reading(settings);
  const cuts = CALLS.where(db, "at >= ? AND circuit = ? AND kind != 'refused'", since, circuit);
  const latest = new Map(cuts.filter(({ cut }) => cut).map((row) => [row.call ?? row, row]));
  const runs = unfinishedRuns(settings);
  function fateOf({ call = "", run = "" }: CallRecord): CutConversation["fate"] | undefined {
    // One in the background may have outlived its run.
    if (call && isCallAlive(settings, call)) return "continues";
    const owner = runs.find(({ live }) => live.calls[call]);
    if (owner) return willRestart(owner, jobOf(settings, owner), now()) ? "continues" : "kept";
    const clause = "run = ? AND more ->> 'call' = ? ORDER BY rowid DESC LIMIT 1";
    const [last] = CALLS.where(db, clause, run, call);
    if (!last || last.circuit || last.kind === "refused") return "left";
    // One that has come to its end on the overflow key has nothing left to continue.
    return last.paid === undefined ? "continues" : undefined;
  }
  return [...latest.values()].flatMap((row) => {
    const fate = fateOf(row);
    const checksTree = runs.some(({ id, live }) => id === row.run && live.left_trees);
    const inWorktree = row.conversation && isInWorktree(row.conversation.folder);
    return row.cut && fate ? [{ job: row.job, ...row.cut, fate, checksTree, inWorktree }] : [];
  });
}

/** Forgets those conversations, once the alert of the circuit's end has named them. */
export function forgetCuts(settings: Settings, circuit: string, since: number): void {
  const sql = "UPDATE calls SET more = json_remove(more, '$.cut') WHERE at >= ? AND circuit = ?";
  database(settings).run(sql, since, circuit);
}
