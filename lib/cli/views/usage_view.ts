// The quota and who used it: the jobs ranked by cost, each window as a gauge, and the week as a chart.

import { formatDuration, HOUR, localTime } from "../../base/clock.ts";
import { count, dollars, oneLine } from "../../base/text.ts";
import { WINDOW_NAMES, WINDOW_SECONDS } from "../../claude/usage.ts";
import { describePaid, type JobPaid } from "../../db/payments.ts";
import type { JobSpend } from "../../db/totals.ts";
import type { Quota } from "../../quota/file.ts";
import { type Gauge, gaugesOf, meanPace, weeklyUseAt } from "../../quota/forecast.ts";
import { currentSamples, percent, type Series } from "../../quota/series.ts";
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

// An account's windows as gauges, for `status` and `usage`.

const BAR = 20;

function gaugeLine({ window, utilization, resets_at, read_at, stale }: Gauge, now: number): string {
  const filled = Math.round(Math.min(1, utilization) * BAR);
  const colour = stale ? "dim" : utilization >= 0.9 ? "red" : "green";
  const bar = paint("#".repeat(filled), colour) + ".".repeat(BAR - filled);
  const reset = resets_at ? `resets ${localTime(resets_at)}, ` : "";
  const age = formatDuration(now - read_at).split(" ")[0];
  const note = utilization >= 1
    ? paint("full", "red")
    : stale
    ? paint(`stale: ${age} old`, "yellow")
    : `read ${age} ago`;
  const figure = fit(percent(utilization), 4, "right");
  return `  ${fit(WINDOW_NAMES[window], 6)} [${bar}] ${figure}  ${reset}${note}`;
}

function forecastLines({ window, utilization, resets_at, runs_out_at }: Gauge): string[] {
  if (utilization >= 1 || resets_at === null) return [];
  if (runs_out_at === null) {
    return window === "seven_day" ? ["  Forecast: at this pace the week will last."] : [];
  }
  const early = formatDuration(resets_at - runs_out_at);
  const name = window === "seven_day" ? "week" : "5-hour window";
  const text = `Forecast: at this pace the ${name} runs out ${
    localTime(runs_out_at)
  }, ${early} early.`;
  return wrap(text, "  ").map((line) => paint(line, "yellow"));
}

/** Nothing if the account has no current reading. */
export function quotaLines(quota: Quota, now: number): string[] {
  const gauges = gaugesOf(quota, now);
  if (gauges.length === 0) return [];
  const extra = `  Calls are billed as extra usage until ${localTime(quota.extra_until)}.`;
  return [
    "",
    paint(fit(oneLine(`Quota: ${quota.name}`), 80).trimEnd(), "bold"),
    ...gauges.map((gauge) => gaugeLine(gauge, now)),
    ...gauges.flatMap(forecastLines),
    ...quota.extra_until > now ? [paint(extra, "red")] : [],
  ];
}

// The week so far against an even pace, with the forecast and the reset.

const ROWS = 5;
const COLUMN_SECONDS = 3 * HOUR;
const COLUMNS = WINDOW_SECONDS.seven_day / COLUMN_SECONDS;
const EIGHTHS = " ▁▂▃▄▅▆▇█";

/** The row that a level lies in, counted from the bottom. */
function rowOf(level: number): number {
  return Math.min(ROWS - 1, Math.floor(level * ROWS));
}

/** The name of each day, under the column in which it begins. */
function dayNames(start: number): string {
  const dayAt = (column: number): string => localTime(start + column * COLUMN_SECONDS).slice(0, 3);
  let names = "";
  for (let column = 0; column <= COLUMNS - 3; column++) {
    if (dayAt(column + 1) !== dayAt(column)) names = names.padEnd(column) + dayAt(column + 1);
  }
  return names;
}

/** Nothing if the current week has no reading. */
export function weekChart(series: Series, now: number): string[] {
  const samples = currentSamples(series.seven_day, now);
  const last = samples.at(-1);
  if (!last?.resets_at) return [];
  const start = last.resets_at - WINDOW_SECONDS.seven_day;
  const pace = meanPace(last, "seven_day", now);

  function cell(row: number, column: number): string {
    const [from, to] = [start + column * COLUMN_SECONDS, start + (column + 1) * COLUMN_SECONDS];
    const onPace = rowOf((column + 0.5) / COLUMNS) === row;
    if (from <= now) {
      const height = weeklyUseAt(samples, start, Math.min(to, now)) * ROWS - row;
      const eighths = Math.max(0, Math.min(8, Math.round(height * 8)));
      // The pace shows through the bars that have passed it.
      if (eighths > 0) return onPace && eighths === 8 ? "▒" : EIGHTHS[eighths];
    } else {
      const expected = last!.utilization + pace * (from - now);
      if (expected < 1 && rowOf(expected) === row) {
        const runsOut = expected + pace * COLUMN_SECONDS >= 1;
        return runsOut ? paint("X", "red") : paint("*", "yellow");
      }
    }
    return onPace ? paint("·", "dim") : " ";
  }

  const rows = Array.from({ length: ROWS }, (_, index) => {
    const row = ROWS - 1 - index;
    const cells = Array.from({ length: COLUMNS }, (_, column) => cell(row, column)).join("");
    return `  ${fit(percent((row + 1) / ROWS), 4, "right")} |${cells}|${index ? "" : " reset"}`;
  });
  const legend = "█ used   · ▒ even pace   * forecast   X runs out";
  return ["", ...rows, `        ${dayNames(start)}`, paint(`        ${legend}`, "dim")];
}

/** Real money, apart from the plan's estimates. Nothing if none was paid. */
export function paidLines(paid: JobPaid[], period: string, cap?: number): string[] {
  if (paid.length === 0) return [];
  const total = describePaid(paid) + (cap === undefined ? "" : ` of ${dollars(cap)}`);
  const jobs = paid.map((job) => `${job.label} ${describePaid([job])}`).join(", ");
  return [
    "",
    paint(`Paid on your API key ${period}: ${total}`, "bold"),
    ...wrap(oneLine(jobs), "  "),
  ];
}
