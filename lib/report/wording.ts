// The report's sentences, which its three forms share. Pure.

import { formatDuration, localTime } from "../base/clock.ts";
import { count, dollars } from "../base/text.ts";
import { QUOTA } from "../circuit/state.ts";
import { type JobPaid, paidInAll } from "../db/payments.ts";
import type { Commit } from "../git/commits.ts";
import { plainReason } from "../job/condition.ts";
import { percent } from "../quota/series.ts";
import type { JobReport, Report, ReportedOutage } from "./report.ts";

const OFTEN = 4;
const MOST_LISTED = 5;

export const NO_RUN = "No job ran.";

export function periodOf({ since, until }: Report): string {
  return `${localTime(since)} to ${localTime(until)}`;
}

function andPaid(paid: number): string {
  return paid > 0 ? ` + ${dollars(paid)} paid on the key` : "";
}

export function costOf(
  { cost_usd, calls_without_cost, paid_usd = 0 }:
    & Pick<JobReport, "cost_usd" | "calls_without_cost">
    & Partial<JobPaid>,
): string {
  const cost = cost_usd === 0 && calls_without_cost > 0 ? "cost unknown" : dollars(cost_usd);
  return cost + andPaid(paid_usd);
}

/** Such as `22 ok, 1 failed`. */
export function resultsOf(job: JobReport): string {
  const { ok, failed, deferred, stopped, skipped, unfinished, from_earlier } = job;
  const rest = { "not ended yet": unfinished, "finished from before": from_earlier };
  return Object.entries({ ok, failed, deferred, stopped, skipped, ...rest })
    .flatMap(([name, runs]) => runs > 0 ? `${runs} ${name}` : []).join(", ") || "no run";
}

export function ranWell({ failed, deferred, stopped }: JobReport): boolean {
  return failed + deferred + stopped === 0;
}

/** Whether one line says enough of it. */
export function isRoutine(job: JobReport): boolean {
  return ranWell(job) && job.ok >= OFTEN && job.commits.length === 0;
}

/** Those with trouble first, and those that take one line last. */
export function byInterest(jobs: JobReport[]): JobReport[] {
  const rank = (job: JobReport): number => job.failed ? 0 : !ranWell(job) ? 1 : 2 + +isRoutine(job);
  return jobs.toSorted((a, b) => rank(a) - rank(b));
}

export function commitLine({ hash, subject }: Commit): string {
  return `${hash.slice(0, 7)} ${subject}`;
}

export function commitCount({ jobs }: Report): number {
  return jobs.reduce((sum, { commits }) => sum + commits.length, 0);
}

/** What probes, and calls outside any job, have cost. 0 if that is under a cent. */
export function outsideCost({ jobs, totals }: Report): number {
  const rest = jobs.reduce((rest, { cost_usd }) => rest - cost_usd, totals.spend_usd);
  return rest >= 0.005 ? rest : 0;
}

/** Such as `31 runs, 1 failed, 4 commits, $5.20`. */
export function summaryOf(report: Report): string {
  const [{ runs, runs_failed, spend_usd }, commits] = [report.totals, commitCount(report)];
  return [
    count(runs, "run"),
    runs_failed > 0 && `${runs_failed} failed`,
    commits > 0 && count(commits, "commit"),
    dollars(spend_usd - outsideCost(report)) + andPaid(paidInAll(report.jobs)),
    outsideCost(report) > 0 && `and ${dollars(outsideCost(report))} outside jobs`,
  ].filter(Boolean).join(", ");
}

export function outageName({ reason, model }: ReportedOutage): string {
  return plainReason(reason) + (model ? ` on ${model}` : "");
}

function outageLine(outage: ReportedOutage, now: number): string {
  const { opened_at, until, reason } = outage;
  const end = until <= now
    ? `for ${formatDuration(until - opened_at)}`
    : reason === QUOTA
    ? `until ${localTime(until)}`
    : "and not over yet";
  return `${localTime(opened_at)}: ${outageName(outage)}, ${end}.`;
}

/** The latest few, and a count of the others. */
function latest(lines: string[], noun: string): string[] {
  const others = lines.length - MOST_LISTED;
  return others > 0 ? [...lines.slice(others), `And ${count(others, `earlier ${noun}`)}.`] : lines;
}

function skipLines({ skips }: Report): string[] {
  return [...Map.groupBy(skips, ({ reason }) => plainReason(reason))].map(([reason, jobs]) => {
    const runs = jobs.reduce((sum, { runs }) => sum + runs, 0);
    const whose = jobs.length > 3
      ? count(jobs.length, "job")
      : jobs.map((it) => it.label).join(", ");
    return `Skipped for ${reason}: ${count(runs, "run")} of ${whose}.`;
  });
}

function weekLines({ quota }: Report): string[] {
  const weeks = quota.filter(({ window }) => window === "seven_day");
  return weeks.map(({ account_name, utilization, resets_at, runs_out_at }) => {
    const week = weeks.length > 1 ? `The week of ${account_name}` : "The week";
    const used = `${week} is ${percent(utilization)} used`;
    if (resets_at === null) return `${used}.`;
    const reset = `its reset on ${localTime(resets_at)}`;
    if (utilization >= 1) return `${used}, until ${reset}.`;
    return runs_out_at === null
      ? `${used}, and at this pace will last until ${reset}.`
      : `${used}, and at this pace runs out ${localTime(runs_out_at)}, before ${reset}.`;
  });
}

/** How long work was stopped and whether the week will last, and then what that did to the work. */
export function outageLines(
  report: Report,
): { stopped: string; details: string[]; week: string[] } {
  const { outages, late, totals, until } = report;
  const lateLines = late.map(({ label, result, waited_seconds, ended_at }) =>
    `${label} waited ${formatDuration(waited_seconds)}, and ${
      result === "ok" ? "finished" : `ended as ${result}`
    } ${localTime(ended_at)}.`
  );
  return {
    stopped: outages.length === 0
      ? "No outage stopped work."
      : `Work was stopped for ${formatDuration(totals.down_seconds)}, by ${
        count(outages.length, "outage")
      }.`,
    details: [
      ...latest(outages.map((outage) => outageLine(outage, until)), "outage"),
      ...latest(lateLines, "wait"),
      ...skipLines(report),
    ],
    week: weekLines(report),
  };
}
