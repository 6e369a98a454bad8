// How long a call or job may be held up by delivery.

import { MINUTE, now, stopwatch } from "../base/clock.ts";
import { readTerms } from "../config/variables.ts";
import type { Queue } from "./queue.ts";

const SECONDS = 10;
/** After so long at its own work, a process has the whole allowance again. */
const RENEWED_AFTER = 5 * MINUTE;
const MOST_CHARGES = 100;

/** The seconds that are left, each time that it is asked. */
export type TimeLeft = () => number;

export function countdown(seconds: number): TimeLeft {
  const elapsed = stopwatch();
  return () => Math.max(0, seconds - elapsed());
}

let left = SECONDS;
let renewedAt = 0;

/** Runs `work` on what remains of this process's allowance, and charges it for the time taken. */
export async function withinAllowance(work: (timeLeft: TimeLeft) => Promise<void>): Promise<void> {
  if (Math.abs(now() - renewedAt) >= RENEWED_AFTER) [left, renewedAt] = [SECONDS, now()];
  const timeLeft = countdown(left);
  try {
    await work(timeLeft);
  } finally {
    left = timeLeft();
  }
}

/** The process whose work delivery holds up: the job around us, or else this one. */
function payer(): number {
  return readTerms()?.pid ?? Deno.pid;
}

function recentCharges({ charges }: Queue): Queue["charges"] {
  return charges.filter(({ at }) => Math.abs(now() - at) < RENEWED_AFTER);
}

/** Notes a send in the outbox, where a job and all its calls can see it. */
export function charge(queue: Queue, seconds: number): void {
  const charges = [...recentCharges(queue), { pid: payer(), at: now(), seconds }];
  queue.charges = charges.slice(-MOST_CHARGES);
}

/** What remains of the allowance that this process shares with the rest of its job. */
export function sharedSeconds(queue: Queue): number {
  const own = recentCharges(queue).filter(({ pid }) => pid === payer());
  return own.reduce((left, { seconds }) => left - seconds, SECONDS);
}

/**
 * The time that must be left for a send to begin, given how long the last one took. One that is cut
 * short may have arrived all the same, and would then be sent twice.
 */
export function secondsNeeded(lastTook: number): number {
  return Math.min(Math.max(SECONDS / 2, lastTook + 1), SECONDS - 1);
}

/** What one alert may take, through every channel and in every form, when nothing waits on us. */
export const UNHURRIED_SECONDS = 27;
