// The report's sentences about jobs, which its three forms share. Pure.

import { DAY, localDay, localTime } from "../base/clock.ts";
import { count, dollars } from "../base/text.ts";
import { describePaid, type Paid, paidInAll } from "../db/payments.ts";
import type { Commit } from "../git/commits.ts";
import type { Failure, JobReport } from "./jobs.ts";
import type { Report } from "./report.ts";

const OFTEN = 4;
/** Less than this would be printed as $0.00. */
const HALF_A_CENT = 0.005;

export const NO_RUN = "No job ran.";

function yearOf(time: number): string {
  return localDay(time).slice(0, 4);
}

/** Such as `Wed Jan 6 2027 05:01`. */
function withYear(time: number): string {
  return localTime(time).replace(/ (?=\S+$)/, ` ${yearOf(time)} `);
}

export function periodOf({ since, until }: Report): string {
  const needsYear = until - since > 31 * DAY || yearOf(since) !== yearOf(until);
  return [since, until].map(needsYear ? withYear : localTime).join(" to ");
}

export interface Spend extends Partial<Paid> {
  cost_usd: number;
  calls_without_cost: number;
}

/** What was used of the plan. Empty if that is known to be nothing. */
export function planCostOf({ cost_usd, calls_without_cost }: Spend): string {
  const isPartial = calls_without_cost > 0;
  if (cost_usd >= HALF_A_CENT) return (isPartial ? "at least " : "") + dollars(cost_usd);
  if (isPartial) return "cost unknown";
  return cost_usd > 0 ? "under $0.01" : "";
}

/** Such as `at least $0.50 + $2.00 paid on the key`. Empty if nothing was spent. */
export function costOf(spend: Spend): string {
  const { paid_usd = 0, paid_at_most } = spend;
  const paid = paid_usd > 0 ? `${describePaid([{ paid_usd, paid_at_most }])} paid on the key` : "";
  return [planCostOf(spend), paid].filter(Boolean).join(" + ");
}

function listed(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join(", ");
}

/** Such as `22 ok, 1 failed`. */
export function resultsOf(job: JobReport): string {
  const { idle, failed, deferred, stopped, skipped } = job;
  const counts = Object.entries({ ok: job.ok - idle, failed, deferred, stopped, idle, skipped })
    .filter(([, runs]) => runs > 0).map(([name, runs]) => `${runs} ${name}`);
  // Beside runs that did work, these two would only be bookkeeping.
  if (job.ok - idle + failed + deferred + stopped > 0) return listed(...counts);
  const rest = [job.from_earlier > 0 && "ended an earlier run", job.unfinished > 0 && "under way"];
  return listed(...rest, ...counts) || "no run";
}

/** Such as `22 ok, 1 failed, $3.10`. */
export function resultsAndCost(job: JobReport): string {
  return listed(resultsOf(job), costOf(job));
}

export function ranWell({ failures, deferred, stopped }: JobReport): boolean {
  return failures.length + deferred + stopped === 0;
}

/** Whether it was only idle or skipped. */
export function didNothing(job: JobReport): boolean {
  const others = job.ok - job.idle + job.unfinished + job.from_earlier + job.commits.length;
  return ranWell(job) && others === 0 && costOf(job) === "";
}

/** Whether one line says enough of it. */
export function isRoutine(job: JobReport): boolean {
  return ranWell(job) && job.ok - job.idle >= OFTEN && job.commits.length === 0 &&
    job.uncommitted === null;
}

/** The jobs that did something: those with trouble first, and those that take one line last. */
export function byInterest(jobs: JobReport[]): JobReport[] {
  function rank(job: JobReport): number {
    if (job.failures.length > 0) return 0;
    if (!ranWell(job)) return 1;
    return isRoutine(job) ? 3 : 2;
  }
  return jobs.filter((job) => !didNothing(job)).sort((a, b) => rank(a) - rank(b));
}

export function commitLine({ hash, subject }: Commit): string {
  return `${hash.slice(0, 7)} ${subject}`;
}

export function failureLine({ at, reason }: Failure): string {
  return `Failed ${localTime(at)}: ${reason}`;
}

/** For a form that has room for only the last failure. */
export function lastFailureLines({ failures }: JobReport): string[] {
  return failures.slice(-1).map(failureLine)
    .map((line) => failures.length > 1 ? line.replace("Failed", "Last failed") : line);
}

export function uncommittedLines({ uncommitted }: JobReport): string[] {
  if (!uncommitted) return [];
  const files = count(uncommitted.files, "changed file");
  return [`Its run of ${localTime(uncommitted.at)} left ${files} uncommitted.`];
}

/** What goes above a job's last words, so that old good news is not taken for the latest. */
export function lastWordsHeading({ last_words_at, failures }: JobReport): string {
  const saidAt = last_words_at ?? 0;
  const later = failures.filter(({ at }) => at > saidAt).length;
  const before = later > 0 ? `, before ${count(later, "later failure")}` : "";
  return `Said ${localTime(saidAt)}${before}:`;
}

export function commitCount({ jobs }: Report): number {
  return jobs.reduce((sum, { commits }) => sum + commits.length, 0);
}

/** Such as `31 runs, 1 failed, 4 commits, $5.20`. */
export function summaryOf(report: Report): string {
  const { totals, outside_jobs: outside } = report;
  const commits = commitCount(report);
  return listed(
    count(totals.runs, "run"),
    totals.runs_idle > 0 && `${totals.runs_idle} idle`,
    totals.runs_failed > 0 && `${totals.runs_failed} failed`,
    commits > 0 && count(commits, "commit"),
    costOf({
      cost_usd: report.jobs.reduce((sum, { cost_usd }) => sum + cost_usd, 0),
      calls_without_cost: totals.calls_without_cost - outside.calls_without_cost,
      paid_usd: paidInAll(report.jobs),
      paid_at_most: report.jobs.some(({ paid_at_most }) => paid_at_most) || undefined,
    }),
  );
}

/** A line each for the jobs that did nothing, those that are paused, and calls outside jobs. */
export function otherLines({ jobs, paused, outside_jobs: outside }: Report): string[] {
  const inactive = jobs.filter(didNothing)
    .filter(({ label, idle }) => idle > 0 || !paused.some((job) => job.label === label))
    .map((job) => `${job.label} (${resultsOf(job)})`);
  const pauses = paused.map(({ label, until }) =>
    until === null ? label : `${label} (until ${localTime(until)})`
  );
  const hasOutside = outside.calls > 0 || outside.cost_usd >= HALF_A_CENT;
  const calls = outside.calls > 0 ? count(outside.calls, "call") : "the guard's probes";
  return [
    inactive.length > 0 ? `Did no work: ${inactive.join(", ")}.` : "",
    pauses.length > 0 ? `Paused: ${pauses.join(", ")}.` : "",
    hasOutside ? `Outside jobs: ${listed(calls, costOf(outside))}.` : "",
  ].filter(Boolean);
}
