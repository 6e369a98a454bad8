// The failure policy: whether a firing runs, and what a run's outcome leads to. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { count, dollars, median } from "../base/text.ts";
import type { Account } from "../claude/account.ts";
import { isPaused } from "../db/jobs.ts";
import type { Blocker, EndedRun, Job } from "../db/schema.ts";
import type { Starter } from "../gate/gate.ts";
import type { QuotaPolicy } from "../quota/policy.ts";
import type { RunContext } from "../run/context.ts";
import type { JobOptions } from "./options.ts";

const FIRST_BACKOFF = 15 * MINUTE;
const LONGEST_BACKOFF = 6 * HOUR;

export type Policy = Pick<
  JobOptions,
  "degradeAfter" | "onStreak" | "spendFactor" | "maxStarts" | "askFile" | "repo"
>;

export type PolicyDecision = { action: "run" | "explain" } | { action: "skip"; blocker: Blocker };

/** The job once a person has dealt with its hold or its streak. */
export function afterRelease(job: Job): Job {
  const cleared = { streak: 0, explained: false, backoff_until: 0, starts: [] };
  return { ...job, ...cleared, hold: undefined, login_fails: undefined, broken: undefined };
}

function isDegraded(job: Job, { degradeAfter }: Policy): boolean {
  return degradeAfter > 0 && job.streak >= degradeAfter;
}

function backoff(job: Job, { degradeAfter }: Policy): number {
  return Math.min(FIRST_BACKOFF * 2 ** (job.streak - degradeAfter), LONGEST_BACKOFF);
}

function recentStarts(job: Job, { maxStarts }: Policy, now: number): number[] {
  return job.starts.filter((at) => at <= now && now - at < (maxStarts?.seconds ?? 0));
}

export function decideByPolicy(job: Job, policy: Policy, now: number): PolicyDecision {
  if (isPaused(job, now)) {
    return { action: "skip", blocker: { reason: "paused", until: job.paused?.until } };
  }
  if (job.hold) return { action: "skip", blocker: { reason: "held" } };
  if (isDegraded(job, policy)) {
    if (!job.explained && policy.onStreak === "explain") return { action: "explain" };
    // An end further off than the longest back-off was set under a clock that has gone back.
    if (now < job.backoff_until && job.backoff_until <= now + LONGEST_BACKOFF) {
      return { action: "skip", blocker: { reason: "backoff", until: job.backoff_until } };
    }
  }
  const starts = recentStarts(job, policy, now);
  const { maxStarts } = policy;
  if (maxStarts && starts.length >= maxStarts.count) {
    const until = starts[starts.length - maxStarts.count] + maxStarts.seconds;
    return { action: "skip", blocker: { reason: "start-limit", until } };
  }
  return { action: "run" };
}

export function afterExplaining(job: Job, policy: Policy, now: number): Job {
  return { ...job, explained: true, backoff_until: now + backoff(job, policy) };
}

export function afterStart(job: Job, policy: Policy, now: number): Job {
  const starts = policy.maxStarts ? [...recentStarts(job, policy, now), now] : [];
  // From here on, it is the job itself that takes its conversation further.
  const one_off = job.one_off && { ...job.one_off, conversation: undefined };
  return { ...job, starts, one_off };
}

const RUNS_TO_JUDGE_SPEND = 5;

/** The alerts that a run can lead to. `streak` is `failed` for a job that is degraded by it. */
export type PolicyNews = "failed" | "streak" | "recovered" | "held";

/** A long task list is no runaway, so a run with tasks is judged by its cost for each. */
function unitCost({ cost, tasks }: EndedRun): number | undefined {
  return cost === undefined ? undefined : cost / (tasks || 1);
}

function costsOf(runs: EndedRun[]): number[] {
  return runs.filter(({ state }) => state !== "deferred" && state !== "stopped")
    .flatMap((run) => unitCost(run) ?? []);
}

/** What the job asks of the quota, if anything. */
export function quotaPolicyFor(
  { label, yieldAt, spare }: JobOptions,
  runs: EndedRun[],
): QuotaPolicy | undefined {
  if (!spare && yieldAt === undefined) return undefined;
  return { label, yieldAt, spare, usualCost: median(costsOf(runs)) };
}

/** The accounts that a job's calls have used count only while the job has the same credential. */
export function starterOf({ account }: { account: Account }, { accounts }: Job): Starter {
  return { account, uses: accounts?.under === account.id ? accounts.ids : undefined };
}

/** The cost past which a run, or a task, is a runaway. */
export function runawayCost(runs: EndedRun[], { spendFactor }: Policy): RunContext["runaway"] {
  const costs = costsOf(runs);
  const usual = median(costs);
  if (spendFactor === 0 || usual === undefined || costs.length < RUNS_TO_JUDGE_SPEND) {
    return undefined;
  }
  const over = `over ${spendFactor} times its usual ${dollars(usual)}`;
  // Less than a dollar more is no runaway, however many times the usual it is.
  return { dollars: Math.max(spendFactor * usual, usual + 0.999999), over };
}

function overspend(runs: EndedRun[], run: EndedRun, policy: Policy): string | undefined {
  const cost = unitCost(run) ?? 0;
  const runaway = runawayCost(runs, policy);
  return runaway && cost > runaway.dollars
    ? `it cost ${dollars(cost)}, ${runaway.over}`
    : undefined;
}

export function halfApplied(cause: string | undefined): string {
  return `its run left work half applied (${cause})`;
}

interface RunFacts {
  policy: Policy;
  now: number;
  /** The job's recent runs before this one. */
  runs: EndedRun[];
  /** A failure of single tasks, which is not the job's. */
  blameless?: boolean;
  /** Whether any of its work succeeded. */
  progressed?: boolean;
  /** The changes and commits that it left behind without succeeding. */
  leftovers?: string[];
  /** Why its calls were refused until a person has looked. */
  hold?: string;
}

/** Why a job must be held after this run, if it must. `job` has the run counted in its streak. */
function whyHeld(job: Job, run: EndedRun, facts: RunFacts, blamed: boolean): string | undefined {
  const { policy, runs, leftovers = [], hold } = facts;
  if (hold !== undefined) return hold;
  if (leftovers.length > 0) return halfApplied(run.reason);
  const runaway = overspend(runs, run, policy);
  if (runaway) return runaway;
  const isStreakTooLong = blamed && isDegraded(job, policy) && policy.onStreak === "hold";
  if (isStreakTooLong) return `it failed ${count(job.streak, "time")} in a row (${run.reason})`;
}

export function afterRun(
  before: Job,
  run: EndedRun,
  facts: RunFacts,
): { job: Job; news: PolicyNews[] } {
  const { policy, now, blameless, progressed, leftovers = [] } = facts;
  const job: Job = { ...before, broken: undefined };
  const blamed = run.state === "failed" && !blameless;
  const wasInTrouble = before.streak > 0 || before.broken || before.login_fails || before.awaited;
  const recovered = wasInTrouble && !blamed &&
    (progressed || run.state === "ok");
  if (recovered) {
    job.streak = 0;
    job.explained = false;
    job.backoff_until = 0;
  }
  if (recovered || blamed) job.awaited = undefined;
  if (blamed) job.streak++;
  if (blamed && job.explained) job.backoff_until = now + backoff(job, policy);
  const reason = whyHeld(job, run, facts, blamed);
  if (reason) {
    const repo = leftovers.length > 0 ? policy.repo : undefined;
    const hold = { at: now, reason, ask_file: policy.askFile, unwritten: true, repo };
    return { job: { ...job, hold }, news: ["held"] };
  }
  const news: PolicyNews[] = recovered ? ["recovered"] : [];
  // Only a streak's first failure is alerted here. The next alert comes with the diagnosis.
  const isNews = job.streak === 1 || job.one_off;
  if (blamed && isNews) news.push(isDegraded(job, policy) ? "streak" : "failed");
  return { job, news };
}
