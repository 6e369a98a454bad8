// The report's sentences about outages, waits and the quota, which its three forms share. Pure.

import { formatDuration, localTime } from "../base/clock.ts";
import { count } from "../base/text.ts";
import { QUOTA } from "../circuit/state.ts";
import { secondsDown } from "../db/totals.ts";
import { describeBlocker, plainReason } from "../job/wording.ts";
import { percent } from "../quota/series.ts";
import { type Cause, LATE_AFTER, type ReportedOutage, stoppedAll } from "./delays.ts";
import type { Report } from "./report.ts";

export const MOST_LISTED = 5;
const JOBS_NAMED = 4;

/** Lines of one sort, oldest first, of which a short form shows only the latest. */
export interface Details {
  noun: string;
  lines: string[];
}

/** Such as ` on opus`. Empty if it stopped all work. */
function scopeOf({ model, one_account, account_name, on_key }: ReportedOutage): string {
  const limited = model ?? (on_key && "the plan");
  return (limited ? ` on ${limited}` : "") + (one_account ? ` of the account ${account_name}` : "");
}

function namesOf(labels: string[]): string {
  const others = labels.length - JOBS_NAMED;
  if (others <= 1) return labels.join(", ");
  return `${labels.slice(0, JOBS_NAMED).join(", ")} and ${count(others, "other job")}`;
}

/** How long work was stopped by outages that all have the same scope. */
function stoppedSentence(outages: ReportedOutage[], { since, until }: Report): string {
  const work = stoppedAll(outages[0]) ? "All work" : `Work${scopeOf(outages[0])}`;
  const ended = outages.filter(({ ongoing }) => !ongoing);
  const open = outages.find(({ ongoing }) => ongoing);
  const duration = formatDuration(secondsDown(ended, since, until));
  const past = `was stopped for ${duration}, by ${count(ended.length, "outage")}.`;
  if (!open) return `${work} ${past}`;
  const cause = plainReason(open.reason);
  const present = `${work} has been stopped since ${localTime(open.opened_at)}, by ${cause}.`;
  return ended.length > 0 ? `${present} Earlier it ${past}` : present;
}

/** A sentence for each model or account that was stopped, with what still lasts first. */
export function stoppedLines(report: Report): string[] {
  if (report.outages.length === 0) return ["No outage stopped work."];
  const rank = (alike: ReportedOutage[]): number =>
    alike.some(({ ongoing }) => ongoing) ? 0 : stoppedAll(alike[0]) ? 1 : 2;
  return [...Map.groupBy(report.outages, scopeOf).values()].sort((a, b) => rank(a) - rank(b))
    .map((alike) => stoppedSentence(alike, report));
}

function outageLine(outage: ReportedOutage): string {
  const { opened_at, until, reason, ongoing, jobs } = outage;
  const what = plainReason(reason) + scopeOf(outage);
  const whom = jobs.length > 0 ? ` It ${ongoing ? "has " : ""}stopped ${namesOf(jobs)}.` : "";
  if (!ongoing) {
    return `${localTime(opened_at)}: ${what}, for ${formatDuration(until - opened_at)}.${whom}`;
  }
  // The end of any other is only a guess.
  const end = reason === QUOTA ? `until ${localTime(until)}` : "which is not over";
  return `Since ${localTime(opened_at)}: ${what}, ${end}.${whom}`;
}

/** To follow "waited", such as `for job deps to leave its repository`. */
function causeOf({ reason, why }: Cause): string {
  return why ? `for ${describeBlocker({ reason, why })}` : `because of ${plainReason(reason)}`;
}

function waitLines({ late, waiting, until }: Report): string[] {
  const over = late.map(({ label, result, waited_seconds, waited_for, ended_at }) => {
    const causes = [...new Set(waited_for.map(causeOf))].join(" and ");
    const waited = `${label} waited ${formatDuration(waited_seconds)} ${causes}`.trimEnd();
    const ended = result === "ok" ? "finished" : `ended as ${result}`;
    return `${waited}, and ${ended} ${localTime(ended_at)}.`;
  });
  const open = waiting.filter(({ since }) => until - since >= LATE_AFTER)
    .map((wait) =>
      `${wait.label} has been waiting since ${localTime(wait.since)} ${causeOf(wait)}.`
    );
  return [...over, ...open];
}

function skipLines({ skips }: Report): string[] {
  return [...Map.groupBy(skips, ({ reason }) => plainReason(reason))].map(([reason, jobs]) => {
    const runs = jobs.reduce((sum, { runs }) => sum + runs, 0);
    const whose = namesOf(jobs.map(({ label }) => label));
    const waited = Math.max(...jobs.map(({ waited_seconds }) => waited_seconds));
    const longest = `${runs > 1 ? "up to " : ""}${formatDuration(waited)}`;
    const after = waited >= LATE_AFTER ? `, after waiting ${longest}` : "";
    return `Skipped for ${reason}: ${count(runs, "run")} of ${whose}${after}.`;
  });
}

/** What the outages were, and what they and other causes did to the work. */
export function detailsOf(report: Report): Details[] {
  const outages = report.outages.toSorted((a, b) => Number(a.ongoing) - Number(b.ongoing));
  return [
    { noun: "earlier outage", lines: outages.map(outageLine) },
    { noun: "earlier wait", lines: waitLines(report) },
    { noun: "other reason", lines: skipLines(report) },
  ];
}

/** The latest few of each sort, and a count of the others. */
export function briefDetails(report: Report): string[] {
  return detailsOf(report).flatMap(({ noun, lines }) => {
    const others = lines.length - MOST_LISTED;
    return others > 0 ? [...lines.slice(others), `And ${count(others, noun)}.`] : lines;
  });
}

/** Whether the week's quota will last. */
export function weekLines({ quota }: Report): string[] {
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
