// How a job stands, for every view and check. Pure.

import { isPaused } from "../db/jobs.ts";
import type { AlertedNeed } from "../db/needs.ts";
import { deadlineOf, willRestart } from "../db/run_facts.ts";
import type { Blocker, EndedRun, Job, ParkedRun, RunningRun, WaitingRun } from "../db/schema.ts";
import type { Asleep } from "../db/watch.ts";
import { FAILURES_WORTH_AN_ALERT } from "../run/machine.ts";
import { looksHung, type Overdue, overdue } from "./cadence.ts";
import type { StoredJob } from "./state.ts";

const STALLED_AFTER = 5;

export type Condition =
  | { kind: "running" | "vanished" | "logged-out"; since: number }
  | { kind: "waiting"; since: number; blocker: Blocker; until: number }
  | { kind: "parked"; since: number; blocker: Blocker; until: number; restarts: boolean }
  | { kind: "hung"; since: number }
  | { kind: "paused"; until?: number }
  | { kind: "held"; reason: string }
  | { kind: "changed"; root: string }
  | { kind: "broken" | "unreadable"; message: string }
  | { kind: "failing"; times: number; last?: EndedRun; firesOnce?: boolean }
  | { kind: "calls-failing"; times: number }
  | { kind: "stalled"; times: number; last: EndedRun }
  | { kind: "alerted"; need: AlertedNeed }
  | { kind: "overdue" } & Overdue;

/** The conditions that the JSON's `state` can name. With none of them, a job is idle. */
const STATES = [
  "unreadable",
  "running",
  "waiting",
  "paused",
  "held",
  "broken",
  "parked",
  "overdue",
] as const;

export type JobState = typeof STATES[number] | "idle";

function activity(run: RunningRun | WaitingRun | ParkedRun, job: Job, now: number): Condition {
  if (run.state === "running") return { kind: "running", since: run.began_at };
  const wait = { ...run.wait, until: deadlineOf(run) };
  if (run.state === "waiting") return { kind: "waiting", ...wait };
  return { kind: "parked", ...wait, restarts: willRestart(run, job, now) };
}

export function lastFailure(runs: EndedRun[]): EndedRun | undefined {
  return runs.findLast(({ state }) => state === "failed");
}

/** What keeps its runs from going well. Only the gravest counts. */
function trouble({ job, runs, current }: StoredJob): Condition | undefined {
  if (job.hold) return { kind: "held", reason: job.hold.reason };
  if (job.broken) return { kind: "broken", message: job.broken.message };
  if (job.login_fails !== undefined) return { kind: "logged-out", since: job.login_fails };
  if (job.streak > 0) {
    const firesOnce = job.one_off !== undefined;
    return { kind: "failing", times: job.streak, last: lastFailure(runs), firesOnce };
  }
  const times = current?.live.streaks.failures ?? 0;
  if (times >= FAILURES_WORTH_AN_ALERT) return { kind: "calls-failing", times };
  // Runs that a passing fault keeps deferring make no streak, and with no circuit no alert either.
  const deferred = runs.slice(-STALLED_AFTER).filter(({ state }) => state === "deferred");
  const last = deferred.at(STALLED_AFTER - 1);
  if (!last || last.circuit) return undefined;
  return { kind: "stalled", times: STALLED_AFTER, last };
}

/** All that holds of a job now. Nothing holds of one that is idle and well. */
export function conditionsOf(stored: StoredJob, now: number, asleep: Asleep): Condition[] {
  const { job, runs, current, parked, unreadable } = stored;
  if (unreadable) return [{ kind: "unreadable", message: unreadable }];
  const paused = isPaused(job, now);
  const last = runs.at(-1);
  // A job is not expected to have fired while it was paused.
  const fired_at = Math.max(job.fired_at, job.paused?.until ?? 0);
  const late = !current && !paused && !job.broken &&
    overdue({ ...job, fired_at }, last?.state === "vanished" ? undefined : last, now, asleep);
  const change = (current ?? parked.at(0))?.live.tree_change;
  const found: Condition[] = [];
  if (current) found.push(activity(current, job, now));
  if (paused) found.push({ kind: "paused", until: job.paused?.until });
  if (change) found.push({ kind: "changed", root: change.root });
  const gravest = trouble(stored);
  if (gravest) found.push(gravest);
  if (current?.state === "running" && looksHung(current, runs, now, asleep)) {
    found.push({ kind: "hung", since: current.began_at });
  }
  if (!current && last?.state === "vanished") found.push({ kind: "vanished", since: last.at });
  if (!current && !change && parked.length > 0) found.push(activity(parked[0], job, now));
  if (late) found.push({ kind: "overdue", ...late });
  for (const need of stored.needs) found.push({ kind: "alerted", need });
  return found;
}

export function stateOf(conditions: Condition[]): JobState {
  return STATES.find((state) => conditions.some(({ kind }) => kind === state)) ?? "idle";
}
