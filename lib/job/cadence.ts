// How often a job fires, as learnt from its firings. Pure.

import { DAY } from "../base/clock.ts";
import type { Job } from "./state.ts";

export function isWeekend(at: number): boolean {
  return [0, 6].includes(new Date(at * 1000).getDay());
}

/** The job after a scheduler has fired it. */
export function afterFiring(job: Job, now: number): Job {
  const gap = job.firings > 0 ? now - job.fired_at : 0;
  // One freak gap must not blind us for ever, so each is forgotten in time.
  const gaps = job.gaps.filter(([at, seconds]) =>
    seconds > gap && now - at < Math.max(35 * DAY, 5 * seconds)
  );
  return {
    ...job,
    firings: job.firings + 1,
    fired_at: now,
    fires_at_weekends: job.fires_at_weekends || isWeekend(now),
    gaps: gap > 0 ? [...gaps.slice(0, 15), [now, gap]] : gaps,
  };
}
