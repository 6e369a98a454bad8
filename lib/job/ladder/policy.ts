// The failure ladder: whether a firing runs. Pure.

import { HOUR, localDay, MINUTE } from "../../base/clock.ts";
import type { Obstacle } from "../../call/admit.ts";
import { isPaused } from "../condition.ts";
import type { JobOptions } from "../options.ts";
import type { Job } from "../state.ts";

const DAYS_KEPT = 14;
const FIRST_BACKOFF = 15 * MINUTE;
const LONGEST_BACKOFF = 6 * HOUR;

export type Policy = Pick<
  JobOptions,
  "degradeAfter" | "onStreak" | "spendFactor" | "maxStarts" | "askFile"
>;

export type Decision = { action: "run" } | { action: "explain" } | {
  action: "skip";
  skip: Obstacle;
};

export function isDegraded(job: Job, { degradeAfter }: Policy): boolean {
  return degradeAfter > 0 && job.streak >= degradeAfter;
}

export function backoff(job: Job, { degradeAfter }: Policy): number {
  return Math.min(FIRST_BACKOFF * 2 ** (job.streak - degradeAfter), LONGEST_BACKOFF);
}

function recentStarts(job: Job, { maxStarts }: Policy, now: number): number[] {
  return job.starts.filter((at) => at <= now && now - at < (maxStarts?.seconds ?? 0));
}

export function decide(job: Job, policy: Policy, now: number): Decision {
  if (isPaused(job, now)) {
    return { action: "skip", skip: { reason: "paused", until: job.paused?.until } };
  }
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

export function tally(job: Job, at: number, column: 0 | 1 | 2 | 3): Job["days"] {
  const day = localDay(at);
  const counts: Job["days"][string] = [...job.days[day] ?? [0, 0, 0, 0]];
  counts[column]++;
  const others = Object.entries(job.days).filter(([other]) => other !== day).slice(1 - DAYS_KEPT);
  return Object.fromEntries([...others, [day, counts]]);
}

export function afterSkip(job: Job, { reason, why }: Obstacle, now: number): Job {
  const start_limit_at = reason === "start-limit" ? now : job.start_limit_at;
  return { ...job, start_limit_at, skipped: { at: now, reason, why }, days: tally(job, now, 2) };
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

/** The job once a person has dealt with its hold or its streak. */
export function afterRelease(job: Job): Job {
  const cleared = { streak: 0, explained: false, backoff_until: 0, then_failing: false };
  return {
    ...job,
    ...cleared,
    hold: undefined,
    login_fails: undefined,
    broken: undefined,
    starts: [],
  };
}

export function afterResume(job: Job): Job {
  return { ...afterRelease(job), paused: undefined };
}
