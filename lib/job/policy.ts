// The failure ladder: whether a firing runs, and what its outcome leads to. Pure.

import { HOUR, MINUTE } from "../system/clock.ts";
import { localDay } from "../system/local_time.ts";
import { count, dollars } from "../system/text.ts";
import { median } from "./cadence.ts";
import type { JobOptions } from "./options.ts";
import type { Job, Run } from "./state.ts";

const RUNS_KEPT = 20;
const DAYS_KEPT = 14;
const FIRST_BACKOFF = 15 * MINUTE;
const LONGEST_BACKOFF = 6 * HOUR;
const RUNS_TO_JUDGE_SPEND = 5;

export type Policy = Pick<
  JobOptions,
  "degradeAfter" | "onStreak" | "spendFactor" | "maxStarts" | "askFile"
>;

export interface Skip {
  reason: string;
  /** When it ends, if that is known. */
  until?: number;
  /** For a circuit: its model, and the incident to count the skip against. */
  model?: string | null;
  incident?: string;
}

export type Decision = { action: "run" } | { action: "explain" } | { action: "skip"; skip: Skip };

/** What a run came to. */
export interface Outcome extends Run {
  /** A failure of single tasks, which is not the job's. */
  blameless?: boolean;
  /** Whether any of its work succeeded. */
  progressed?: boolean;
  /** The changes and commits that it left behind without succeeding. */
  leftovers?: string[];
  cutShort?: Job["cut_short"];
}

/** What the person must be told of a run. */
export type Report = "failed" | "streak" | "recovered" | "held" | "vanished";

function isDegraded(job: Job, { degradeAfter }: Policy): boolean {
  return degradeAfter > 0 && job.streak >= degradeAfter;
}

function backoff(job: Job, { degradeAfter }: Policy): number {
  return Math.min(FIRST_BACKOFF * 2 ** (job.streak - degradeAfter), LONGEST_BACKOFF);
}

function recentStarts(job: Job, { maxStarts }: Policy, now: number): number[] {
  return job.starts.filter((at) => at <= now && now - at < (maxStarts?.seconds ?? 0));
}

export function decide(job: Job, policy: Policy, now: number): Decision {
  if (job.hold) return { action: "skip", skip: { reason: "held" } };
  if (isDegraded(job, policy)) {
    if (!job.explained && policy.onStreak === "explain") return { action: "explain" };
    // An end further off than the longest back-off was set under a clock that has gone back.
    if (now < job.backoff_until && job.backoff_until <= now + LONGEST_BACKOFF) {
      return { action: "skip", skip: { reason: "backoff", until: job.backoff_until } };
    }
  }
  const starts = recentStarts(job, policy, now);
  if (policy.maxStarts && starts.length >= policy.maxStarts.count) {
    const until = starts.at(-policy.maxStarts.count)! + policy.maxStarts.seconds;
    return { action: "skip", skip: { reason: "start-limit", until } };
  }
  return { action: "run" };
}

function tally(job: Job, at: number, column: 0 | 1 | 2): Job["days"] {
  const day = localDay(at);
  const counts: Job["days"][string] = [...job.days[day] ?? [0, 0, 0]];
  counts[column]++;
  const others = Object.entries(job.days).filter(([other]) => other !== day).slice(1 - DAYS_KEPT);
  return Object.fromEntries([...others, [day, counts]]);
}

export function afterSkip(job: Job, { reason }: Skip, now: number): Job {
  const start_limit_at = reason === "start-limit" ? now : job.start_limit_at;
  return { ...job, start_limit_at, skipped: { at: now, reason }, days: tally(job, now, 2) };
}

/** Whether the brake is news: it has not been needed for a good while. */
export function startLimitIsNews(job: Job, { maxStarts }: Policy, now: number): boolean {
  return Math.abs(now - job.start_limit_at) > Math.max(HOUR, 2 * (maxStarts?.seconds ?? 0));
}

export function afterExplaining(job: Job, policy: Policy, now: number): Job {
  return { ...job, explained: true, backoff_until: now + backoff(job, policy) };
}

export function afterStart(job: Job, policy: Policy, now: number): Job {
  return { ...job, starts: policy.maxStarts ? [...recentStarts(job, policy, now), now] : [] };
}

export function afterResume(job: Job): Job {
  const cleared = { streak: 0, explained: false, backoff_until: 0, then_failing: false };
  return { ...job, ...cleared, hold: undefined, broken: undefined, starts: [] };
}

/** A long task list is no runaway, so a run with tasks is judged by its cost for each. */
function unitCost({ cost, tasks }: Run): number | undefined {
  return cost === undefined ? undefined : cost / (tasks || 1);
}

function overspend(job: Job, run: Run, { spendFactor }: Policy): string | undefined {
  const earlier = job.runs.filter(({ result }) => result !== "deferred")
    .flatMap((run) => unitCost(run) ?? []);
  const [cost = 0, usual = 0] = [unitCost(run), median(earlier)];
  const runaway = spendFactor > 0 && earlier.length >= RUNS_TO_JUDGE_SPEND &&
    cost > spendFactor * usual && cost - usual >= 1;
  if (!runaway) return undefined;
  return `it cost ${dollars(cost)}, over ${spendFactor} times its usual ${dollars(usual)}`;
}

export function afterRun(
  before: Job,
  outcome: Outcome,
  { policy, now }: { policy: Policy; now: number },
): { job: Job; reports: Report[] } {
  const { blameless, progressed, leftovers = [], cutShort, ...run } = outcome;
  const job: Job = {
    ...before,
    runs: [...before.runs, run].slice(-RUNS_KEPT),
    days: tally(before, run.at, run.result === "ok" ? 0 : run.result === "deferred" ? 2 : 1),
    cut_short: cutShort,
    skipped: undefined,
    broken: undefined,
  };
  const blamed = run.result === "failed" && !blameless;
  const recovered = (before.streak > 0 || before.broken) && !blamed &&
    (progressed || run.result === "ok");
  if (recovered) Object.assign(job, { streak: 0, explained: false, backoff_until: 0 });
  if (blamed) job.streak++;
  if (blamed && job.explained) job.backoff_until = now + backoff(job, policy);

  const streakTooLong = blamed && isDegraded(job, policy) && policy.onStreak === "hold";
  const reason = leftovers.length > 0
    ? `its run left work half applied (${run.cause})`
    : overspend(before, run, policy) ??
      (streakTooLong
        ? `it failed ${count(job.streak, "time")} in a row (${run.cause})`
        : undefined);
  if (reason) {
    return {
      job: { ...job, hold: { at: now, reason, ask_file: policy.askFile } },
      reports: ["held"],
    };
  }

  const reports: Report[] = recovered ? ["recovered"] : [];
  if (blamed && job.streak === policy.degradeAfter) reports.push("streak");
  else if (blamed && job.streak === 1) reports.push("failed");
  if (run.result === "vanished" && before.runs.at(-1)?.result !== "vanished") {
    reports.push("vanished");
  }
  return { job, reports };
}
