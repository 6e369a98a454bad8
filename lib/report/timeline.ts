// Where things lie on the page's timeline, in percent of its width. Pure.

import { HOUR, localDay, localTime, MINUTE } from "../base/clock.ts";
import { waitOf, waitsOf } from "../db/run_facts.ts";
import type { Run } from "../db/schema.ts";
import { endOf, inSameWindow, type Sample } from "../quota/series.ts";
import type { Period, Report } from "./report.ts";

/** Bars that are closer than this are joined, so that a month of runs stays a small page. */
const FINEST = 0.25;

/** A narrower stretch of the axis has no room for its name on a phone. */
const NARROWEST_NAMED = 11;

/** What must not be hidden comes last. A wait is taller than a run, and so shows behind one. */
const PAINTING_ORDER = [
  "waiting",
  "idle",
  "ok",
  "running",
  "skipped",
  "deferred",
  "failed",
] as const;

export type BarKind = typeof PAINTING_ORDER[number];

export interface Bar {
  kind: BarKind;
  from: number;
  to: number;
}

const KIND_OF_STATE: Record<Run["state"], BarKind> = {
  ok: "ok",
  failed: "failed",
  vanished: "failed",
  deferred: "deferred",
  stopped: "deferred",
  parked: "deferred",
  skipped: "skipped",
  new: "running",
  waiting: "running",
  running: "running",
};

export function placeOf(time: number, { since, until }: Report): number {
  const share = (time - since) / (until - since);
  return Math.round(Math.max(0, Math.min(1, share)) * 10_000) / 100;
}

function barsOfRun(run: Run, isIdle: boolean, now: number): Bar[] {
  const kind = isIdle ? "idle" : KIND_OF_STATE[run.state];
  const { at } = run;
  const end = run.live ? now : run.ended_at ?? at + (run.seconds ?? 0);
  const began = run.began_at ?? (run.live || kind === "skipped" ? end : at);
  const bars: Bar[] = began - at >= MINUTE ? [{ kind: "waiting", from: at, to: began }] : [];
  let from = began;
  for (const [start, to] of waitsOf(run, now) ?? []) {
    // A run that failed has one cross, at its end.
    bars.push({ kind: kind === "failed" ? "running" : kind, from, to: start });
    bars.push({ kind: "waiting", from: start, to });
    from = to;
  }
  return waitOf(run) ? bars : [...bars, { kind, from, to: end }];
}

/** A job's bars in time, in the order in which they are painted. */
export function barsOf(label: string, { report, runs, idle }: Period): Bar[] {
  const all = runs.filter(({ job }) => job === label)
    .flatMap((run) => barsOfRun(run, idle.has(run.id), report.until))
    .filter(({ to }) => to >= report.since).sort((a, b) => a.from - b.from);
  const gap = (report.until - report.since) * FINEST / 100;
  return PAINTING_ORDER.flatMap((wanted) => {
    const joined: Bar[] = [];
    for (const bar of all.filter(({ kind }) => kind === wanted)) {
      const last = joined.at(-1);
      if (last && bar.from - last.to < gap) last.to = Math.max(last.to, bar.to);
      else joined.push(bar);
    }
    return joined;
  });
}

/** The hours between two lines of the axis, so that there are few enough for a phone. */
function stepOf({ since, until }: Report): number {
  const hours = (until - since) / HOUR;
  return [1, 2, 4, 6, 12, 24].find((step) => hours / step <= 7) ?? 24 * Math.ceil(hours / 24 / 6);
}

function nameOf(at: number, step: number): string {
  const [weekday, month, day, clock] = localTime(at).split(" ");
  if (step > 30 * 24) return `${month} ${day} ${localDay(at).slice(0, 4)}`;
  if (step > 24) return `${month} ${day}`;
  if (step === 24) return `${weekday} ${day}`;
  return clock === "00:00" ? weekday : clock;
}

/** The part of the axis between two round local times. Its name stands inside it. */
export interface Stretch {
  left: number;
  width: number;
  name: string;
}

export function stretchesOf(report: Report): Stretch[] {
  const step = stepOf(report);
  const timeOf = (hour: number): number =>
    new Date(report.since * 1000).setHours(hour, 0, 0, 0) / 1000;
  const stretches: Stretch[] = [];
  for (let hour = 0; timeOf(hour) < report.until; hour += step) {
    const left = placeOf(timeOf(hour), report);
    const width = Number((placeOf(timeOf(hour + step), report) - left).toFixed(2));
    // A time of day would be wrong at the left edge, if its stretch began earlier.
    const isMisplaced = step < 24 && timeOf(hour) < report.since;
    const name = isMisplaced || width < NARROWEST_NAMED ? "" : nameOf(timeOf(hour), step);
    if (width > 0) stretches.push({ left, width, name });
  }
  return stretches;
}

/** The SVG points of each stretch between two resets, in a box of 100 by 100. */
export function curvesOf(samples: Sample[], report: Report): { line: string; area: string }[] {
  const stretches: Sample[][] = [];
  for (const sample of samples) {
    const last = stretches.at(-1);
    if (last && inSameWindow(last.at(-1)!, sample)) last.push(sample);
    else stretches.push([sample]);
  }
  return stretches.flatMap((stretch, index) => {
    const last = stretch.at(-1)!;
    const end = Math.min(endOf(last), stretches[index + 1]?.[0].at ?? report.until);
    if (end <= report.since) return [];
    const first = Math.max(0, stretch.findLastIndex(({ at }) => at <= report.since));
    const points = [...stretch.slice(first), { ...last, at: end }].map((
      { at, utilization },
    ) => [placeOf(at, report), Math.round(100 - Math.min(1, utilization) * 100)]);
    const line = points.join(" ");
    return [{ line, area: `${line} ${points.at(-1)![0]},100 ${points[0][0]},100` }];
  });
}
