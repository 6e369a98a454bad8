// Who used the quota: the jobs, ranked by cost.

import { formatDuration, localTime } from "../../base/clock.ts";
import { count, dollars, oneLine } from "../../base/text.ts";
import type { JobSpend } from "../../db/history.ts";
import { fit, paint, wrap } from "./layout.ts";

/** More would not fit on one screen. */
const MOST_JOBS = 12;
const WIDTHS = [28, 6, 6, 7, 10, 5, 6];

export interface Spending {
  since: number;
  jobs: JobSpend[];
  /** The same for the period of equal length before `since`. */
  before: JobSpend[];
}

function shortCount(amount: number): string {
  const [size, unit] = ([[1e9, "B"], [1e6, "M"], [1e3, "k"]] as const)
    .find(([size]) => amount >= size * 0.9995) ?? [];
  return size ? `${Number((amount / size).toPrecision(3))}${unit}` : `${amount}`;
}

function change(cost: number, before: number): string {
  if (before === 0) return cost > 0 ? "new" : "";
  const ratio = cost / before;
  if (ratio >= 10) return `${shortCount(Math.round(ratio))}x`;
  const points = Math.round((ratio - 1) * 100);
  return `${points > 0 ? "+" : ""}${points}%`;
}

function sum(jobs: JobSpend[], field: Exclude<keyof JobSpend, "label">): number {
  return jobs.reduce((total, job) => total + job[field], 0);
}

function row(cells: string[]): string {
  return cells.map((cell, column) => fit(cell, WIDTHS[column], column ? "right" : "left"))
    .join("  ").trimEnd();
}

export function spendLines({ since, jobs, before }: Spending, now: number): string[] {
  const title = `Since ${localTime(since)}, against the ${formatDuration(now - since)} before`;
  if (jobs.length === 0) return [`No call or run since ${localTime(since)}.`];
  const total = sum(jobs, "cost_usd");

  function line(name: string, group: JobSpend[], earlier: JobSpend[]): string {
    const [cost, calls] = [sum(group, "cost_usd"), sum(group, "calls")];
    const tokens = sum(group, "tokens");
    const unknown = cost === 0 && calls > 0 && sum(group, "calls_without_cost") === calls;
    return row([
      name,
      group.every(({ label }) => label === null) ? "" : `${sum(group, "runs")}`,
      `${calls}`,
      calls > 0 && tokens === 0 ? "?" : shortCount(tokens),
      unknown ? "?" : dollars(cost),
      unknown || total === 0 ? "" : `${Math.round(cost / total * 100)}%`,
      unknown ? "" : change(cost, sum(earlier, "cost_usd")),
    ]);
  }
  const earlier = (group: JobSpend[]): JobSpend[] =>
    before.filter(({ label }) => group.some((job) => job.label === label));
  const shown = jobs.filter(({ label }, rank) => rank < MOST_JOBS || label === null);
  const rest = jobs.filter((job) => !shown.includes(job));
  return [
    title,
    paint(row(["JOB", "RUNS", "CALLS", "TOKENS", "COST", "SHARE", "CHANGE"]), "bold"),
    ...shown.map((job) => line(oneLine(job.label ?? "(outside jobs)"), [job], earlier([job]))),
    ...rest.length > 0 ? [line(`(${count(rest.length, "more job")})`, rest, earlier(rest))] : [],
    paint(line("Total", jobs, before), "bold"),
  ];
}

export function usageNotes(jobs: JobSpend[]): string[] {
  const unpriced = sum(jobs, "calls_without_cost");
  const text = "Dollars are Claude Code's estimate at API prices, not a bill. The windows also " +
    "hold use that the guard does not see, such as your own sessions." +
    (unpriced > 0 ? ` The cost of ${count(unpriced, "call")} is not known.` : "");
  return ["", ...wrap(text, "").map((line) => paint(line, "dim"))];
}
