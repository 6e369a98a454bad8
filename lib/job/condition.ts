// How a job stands, for every view and check. Pure.

import { type Asleep, looksHung, type Overdue, overdue } from "./lateness.ts";
import { type Job, lastFailure, type Run, type StoredJob, unfinishedRun } from "./state.ts";

const STALLED_AFTER = 5;

export type Condition =
  | { kind: "unreadable"; message: string }
  | { kind: "running" | "vanished"; since: number }
  /** For Claude: before its command has started, or in the middle of a run. */
  | { kind: "waiting" | "interrupted"; since: number; reason?: string; until?: number }
  | { kind: "owed"; since: number; restart: boolean }
  | { kind: "logged-out"; since: number }
  | { kind: "hung"; since: number; pid: number }
  | { kind: "paused"; until?: number }
  | { kind: "held"; reason: string }
  | { kind: "broken"; message: string }
  | { kind: "failing"; times: number; last?: Run }
  | { kind: "stalled"; times: number; last: Run }
  | { kind: "overdue" } & Overdue;

/** The conditions that the JSON's `state` can name. With none of them, a job is idle. */
const STATES = ["unreadable", "running", "waiting", "paused", "held", "broken", "overdue"] as const;
export type JobState = typeof STATES[number] | "idle";

export function isPaused({ paused }: Job, now: number): boolean {
  return paused !== undefined && now < (paused.until ?? Infinity);
}

function activity({ at, waiting, paused }: NonNullable<Job["running"]>, until?: number): Condition {
  if (paused) return { kind: "interrupted", since: paused.at, reason: paused.reason, until };
  return waiting ? { kind: "waiting", since: at, until } : { kind: "running", since: at };
}

/** What keeps its runs from going well. Only the gravest counts. */
function trouble(job: Job): Condition | undefined {
  if (job.hold) return { kind: "held", reason: job.hold.reason };
  if (job.broken) return { kind: "broken", message: job.broken.message };
  if (job.login_fails !== undefined) return { kind: "logged-out", since: job.login_fails };
  if (job.streak > 0) return { kind: "failing", times: job.streak, last: lastFailure(job) };
  // Tasks that keep meeting a passing fault blame nobody, and with no circuit nobody is told.
  const deferred = job.runs.slice(-STALLED_AFTER).filter(({ result }) => result === "deferred");
  if (job.cut_short || deferred.length < STALLED_AFTER) return undefined;
  return { kind: "stalled", times: STALLED_AFTER, last: deferred.at(-1)! };
}

/** All that holds of a job now. Nothing holds of one that is idle and well. */
export function conditionsOf(
  { job, active, problem }: Pick<StoredJob, "job" | "active" | "problem">,
  now: number,
  asleep: Asleep,
): Condition[] {
  if (problem) return [{ kind: "unreadable", message: problem.message }];
  const running = active ? job.running : undefined;
  const vanished = !active && unfinishedRun(job);
  const paused = isPaused(job, now);
  // A job is not expected to have fired while it was paused.
  const fired_at = Math.max(job.fired_at, job.paused?.until ?? 0);
  const late = !active && !paused && !job.broken && overdue({ ...job, fired_at }, now, asleep);
  const found: (Condition | false | undefined)[] = [
    running && activity(running, job.owed?.until),
    paused && { kind: "paused", until: job.paused?.until },
    trouble(job),
    running && looksHung(job, now, asleep) && { kind: "hung", since: running.at, pid: running.pid },
    vanished && { kind: "vanished", since: vanished.at },
    !active && job.owed && { kind: "owed", since: job.owed.at, restart: job.owed.restart },
    late && { kind: "overdue", ...late },
  ];
  return found.filter((condition) => !!condition);
}

export function stateOf(conditions: Condition[]): JobState {
  const kinds = conditions.map(({ kind }) => kind === "interrupted" ? "paused" : kind);
  return STATES.find((state) => kinds.includes(state)) ?? "idle";
}
