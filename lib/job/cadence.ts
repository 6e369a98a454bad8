// How often a job fires, and whether it should have fired, or have ended, by now. Pure.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import { median } from "../base/text.ts";
import { secondsWaited } from "../db/run_facts.ts";
import type { EndedRun, Job, RunningRun } from "../db/schema.ts";
import type { Asleep } from "../db/watch.ts";

function isWeekend(at: number): boolean {
  return [0, 6].includes(new Date(at * 1000).getDay());
}

/** The job after a scheduler has fired it. */
export function afterFiring(job: Job, now: number): Job {
  const gap = job.firings > 0 ? now - job.fired_at : 0;
  // Each gap is forgotten in time, or one freak gap would hide an overdue job for ever.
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

/** A scheduler does not fire while a run waits, so that time must not count as a gap. */
export function afterWait(job: Job, now: number): Job {
  return job.fired_at === 0 ? job : { ...job, fired_at: now };
}

const FIRINGS_TO_LEARN_FROM = 5;

/** The seconds between two times in which the machine was awake. */
function awake(from: number, to: number, asleep: Asleep): number {
  return asleep.reduce(
    (seconds, [start, end]) => seconds - Math.max(0, Math.min(to, end) - Math.max(from, start)),
    to - from,
  );
}

function awakeOnWeekdays(from: number, to: number, asleep: Asleep): number {
  let seconds = 0;
  for (let start = Math.max(from, to - 800 * DAY); start < to;) {
    const end = Math.min(to, new Date(start * 1000).setHours(24, 0, 0, 0) / 1000);
    if (!isWeekend(start)) seconds += awake(start, end, asleep);
    start = end;
  }
  return seconds;
}

export interface Overdue {
  /** When it last fired or ended a run, or was scheduled. */
  since: number;
  expectedEvery: number;
}

interface Silence {
  since: number;
  now: number;
  asleep: Asleep;
}

function cadenceOf(job: Job): number | undefined {
  if (job.one_off) return undefined;
  return job.expect_every ?? (job.firings >= FIRINGS_TO_LEARN_FROM ? job.gaps[0]?.[1] : undefined);
}

/** Whether a job that fires this often should have fired during a silence. */
function shouldHaveFired(job: Job, every: number, { since, now, asleep }: Silence): boolean {
  // Until we have seen one weekend pass, a job that has only fired on weekdays may be resting.
  const mayRest = !job.expect_every && !job.fires_at_weekends && every < 2 * DAY;
  const grace = Math.max(10 * MINUTE, every / (job.expect_every ? 4 : 2));
  const silent = mayRest ? awakeOnWeekdays(since, now, asleep) : awake(since, now, asleep);
  return silent > every + grace;
}

/** Whether a job that is neither running nor waiting has stopped firing. */
export function overdue(
  job: Job,
  last: EndedRun | undefined,
  now: number,
  asleep: Asleep,
): Overdue | undefined {
  const expectedEvery = cadenceOf(job);
  if (!expectedEvery || job.fired_at === 0) return undefined;

  const since = Math.max(
    job.fired_at,
    last?.ended_at ?? (last ? last.at + Math.floor(last.seconds ?? 0) : 0),
  );
  return shouldHaveFired(job, expectedEvery, { since, now, asleep })
    ? { since, expectedEvery }
    : undefined;
}

/** Whether a time with no success is over a day, and not explained by the jobs' schedules or sleep. */
export function isLongSilence(jobs: Job[], silence: Silence): boolean {
  const { since, now, asleep } = silence;
  if (jobs.length === 0 || !jobs.every(cadenceOf)) return now - since >= DAY;
  if (awake(since, now, asleep) < DAY) return false;
  return jobs.some((job) => {
    const every = cadenceOf(job);
    return every !== undefined && shouldHaveFired(job, every, silence);
  });
}

export function usualSeconds(runs: EndedRun[]): number | undefined {
  return median(runs.flatMap(({ state, seconds }) => state === "ok" ? seconds ?? [] : []));
}

/** How soon a job usually fires again. That may be less than its longest gap, such as a weekend. */
export function usualGap(
  job: Job,
  expectEvery: number | undefined,
  runs: EndedRun[],
): number | undefined {
  const gaps = runs.slice(1).map((run, index) => run.at - runs[index].at);
  const seen = gaps.length >= FIRINGS_TO_LEARN_FROM ? median(gaps) : undefined;
  const known = [expectEvery ?? job.gaps.at(0)?.[1], seen].flatMap((gap) => gap || []);
  return known.length > 0 ? Math.min(...known) : undefined;
}

/** Whether a run is far older than the job's recent `runs`, and has shown no sign of life lately. */
export function looksHung(run: RunningRun, runs: EndedRun[], now: number, asleep: Asleep): boolean {
  // A run that has been restarted after a wait has yet to make its first call.
  const signsOfLife = [run.live.streaks.called_at, run.waits?.at(-1)?.[1]];
  if (signsOfLife.some((at) => at !== undefined && awake(at, now, asleep) <= HOUR)) return false;
  const worked = awake(run.at, now, asleep) - secondsWaited(run, now);
  return Math.min(worked, awake(run.began_at, now, asleep)) >
    Math.max(HOUR, 3 * (usualSeconds(runs) ?? 0));
}
