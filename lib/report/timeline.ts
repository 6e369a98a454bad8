// Where things lie on the page's timeline, in percent of its width. Pure.

import { HOUR, localTime, MINUTE } from "../base/clock.ts";
import type { Run } from "../db/schema.ts";
import { endOf, inSameWindow, type Sample } from "../quota/series.ts";
import { waitOf, waitsOf } from "../db/run_facts.ts";
import type { Report } from "./report.ts";

/** Bars that are closer than this are joined, so that a month of runs stays a small page. */
const FINEST = 0.25;

export type BarKind = "ok" | "failed" | "deferred" | "skipped" | "running" | "waiting";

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

function barsOfRun(run: Run, now: number): Bar[] {
  const kind = KIND_OF_STATE[run.state];
  const { at, live } = run;
  const end = run.live ? now : run.ended_at ?? at + (run.seconds ?? 0);
  const began = run.began_at ?? (live || kind === "skipped" ? end : at);
  const bars: Bar[] = began - at >= MINUTE ? [{ kind: "waiting", from: at, to: began }] : [];
  let from = began;
  for (const [start, to] of waitsOf(run, now) ?? []) {
    // A run that failed has one cross, at its end.
    bars.push({ kind: kind === "failed" ? "running" : kind, from, to: start });
    bars.push({ kind: "waiting", from: start, to: from = to });
  }
  return waitOf(run) ? bars : [...bars, { kind, from, to: end }];
}

/** A job's bars in time, those that must not be hidden last. */
export function barsOf(runs: Run[], report: Report): Bar[] {
  const all = runs.flatMap((run) => barsOfRun(run, report.until))
    .filter(({ to }) => to >= report.since).sort((a, b) => a.from - b.from);
  const gap = (report.until - report.since) * FINEST / 100;
  return ["waiting", "skipped", "running", "ok", "deferred", "failed"].flatMap((wanted) => {
    const joined: Bar[] = [];
    for (const bar of all.filter(({ kind }) => kind === wanted)) {
      const last = joined.at(-1);
      if (last && bar.from - last.to < gap) last.to = Math.max(last.to, bar.to);
      else joined.push(bar);
    }
    return joined;
  });
}

/** Round local times, few enough for a phone. */
export function ticksOf({ since, until }: Report): { at: number; name: string }[] {
  const hours = (until - since) / HOUR;
  const step = [1, 2, 4, 6, 12].find((step) => hours / step <= 7) ??
    24 * (hours <= 7 * 24 ? 1 : Math.ceil(hours / 24 / 6));
  const ticks = [];
  for (let hour = 0, at; (at = new Date(since * 1000).setHours(hour, 0, 0, 0) / 1000) < until;) {
    const [weekday, month, day, clock] = localTime(at).split(" ");
    const date = step > 24 ? `${month} ${day}` : step === 24 ? `${weekday} ${day}` : weekday;
    if (at > since) ticks.push({ at, name: hour % 24 === 0 ? date : clock });
    hour += step;
  }
  return ticks;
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
