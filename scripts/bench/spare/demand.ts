// Synthetic weeks: what a person and their jobs want of one subscription, as shares of its week.

import { DAY, HOUR, MINUTE } from "../../../lib/base/clock.ts";
import { Random } from "../random.ts";

export const WEEK = 7 * DAY;
export const WEEKS = 4;
export const STEP = 10 * MINUTE;
/** 2027-01-04 00:00 UTC. */
const A_MONDAY = 1799020800;

const PERSON_A_WEEK = 0.5;
const WORK = { from: 9, to: 18, days: 5 };
const BACKLOG_A_RUN = 0.015;
const DAILY_JOBS = [
  { label: "nightly", at: 3 * HOUR + 30 * MINUTE, share: 0.01 },
  { label: "digest", at: 12 * HOUR + 30 * MINUTE, share: 0.01 },
];

export const BACKLOG = "backlog";

export interface Step {
  at: number;
  person: number;
  /** The jobs that fire. */
  jobs: { label: string; share: number }[];
}

/** Weeks that begin at a reset on `resetDay`, where Monday is 0, at an hour that the seed picks. */
export function demandOf(seed: number, resetDay: number): Step[] {
  const random = new Random(seed * 7 + resetDay);
  const start = A_MONDAY + resetDay * DAY + Math.floor(random.between(0, 24)) * HOUR;
  const evenStep = PERSON_A_WEEK / (WORK.days * (WORK.to - WORK.from) * HOUR / STEP);
  const steps: Step[] = [];
  let [week, day, hour] = [1, 1, 1];
  for (let at = start; at < start + WEEKS * WEEK; at += STEP) {
    const [ofWeek, ofDay] = [(at - A_MONDAY) % WEEK, at % DAY];
    if (at === start || ofWeek === 0) week = random.between(0.7, 1.3);
    if (at === start || ofDay === 0) day = random.between(0.5, 1.5);
    if (at % HOUR === 0) hour = random.between(0.2, 1.8);
    const atWork = ofWeek < WORK.days * DAY && ofDay >= WORK.from * HOUR && ofDay < WORK.to * HOUR;
    const firing = [
      ...DAILY_JOBS.filter((job) => job.at === ofDay),
      ...at % HOUR === 0 ? [{ label: BACKLOG, share: BACKLOG_A_RUN }] : [],
    ];
    steps.push({
      at,
      person: atWork ? evenStep * week * day * hour : 0,
      jobs: firing.map(({ label, share }) => ({ label, share: share * random.between(0.8, 1.2) })),
    });
  }
  return steps;
}

/** What each week would have left if the person and the daily jobs had all that they want. */
export function trulySpare(steps: Step[]): number {
  const left = Array<number>(WEEKS).fill(1);
  for (const { at, person, jobs } of steps) {
    const daily = jobs.reduce((sum, { label, share }) => label === BACKLOG ? sum : sum + share, 0);
    left[Math.floor((at - steps[0].at) / WEEK)] -= person + daily;
  }
  return left.reduce((sum, share) => sum + Math.max(0, share), 0);
}
