// The one line that Claude Code shows under its prompt.

import { DAY, localClock, localTime } from "../../base/clock.ts";
import { count, keepStart, oneLine } from "../../base/text.ts";
import { type Circuit, QUOTA } from "../../circuit/state.ts";
import type { Window } from "../../claude/usage.ts";
import type { Gauge } from "../../quota/forecast.ts";
import { percent } from "../../quota/series.ts";

const NAMES: Record<Window, string> = { five_hour: "5h", seven_day: "week" };

export interface Glance {
  gauges: Gauge[];
  /** The open circuits, the one that ends last first. */
  circuits: Circuit[];
  questions: number;
}

function shortTime(at: number, now: number): string {
  if (at - now < DAY / 2) return localClock(at);
  return at - now < 7 * DAY ? `${localTime(at).slice(0, 3)} ${localClock(at)}` : localTime(at);
}

function gaugePart(gauge: Gauge, now: number): string {
  const { window, utilization, resets_at, runs_out_at, stale } = gauge;
  const figure = `${NAMES[window]} ${percent(utilization)}${stale ? " (stale)" : ""}`;
  if (utilization >= 1) {
    return `${figure}, full${resets_at ? ` until ${shortTime(resets_at, now)}` : ""}`;
  }
  if (runs_out_at !== null) return `${figure}, runs out ${shortTime(runs_out_at, now)}`;
  return window === "seven_day" && resets_at ? `${figure}, will last` : figure;
}

function stopPart({ model, reason, open_until }: Circuit, now: number): string {
  const cause = reason === QUOTA ? "limit" : keepStart(oneLine(reason), 20);
  return `${model ?? "jobs"} stopped (${cause}) until ${shortTime(open_until, now)}`;
}

export function statusLine({ gauges, circuits, questions }: Glance, now: number): string {
  return [
    ...gauges.length > 0 ? gauges.map((gauge) => gaugePart(gauge, now)) : ["no quota reading"],
    ...circuits.slice(0, 1).map((circuit) => stopPart(circuit, now)),
    ...questions > 0 ? [count(questions, "question")] : [],
  ].join(" · ");
}
