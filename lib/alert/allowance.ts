// How long a call or job may be held up by delivery.

import { MINUTE, now, stopwatch } from "../base/clock.ts";

const SECONDS = 10;
/** After so long at its own work, a process has the whole allowance again. */
const RENEWED_AFTER = 5 * MINUTE;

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

/**
 * The time that must be left for a send to begin, given how long the last one took. One that is cut
 * short may have arrived all the same, and would then be sent twice.
 */
export function secondsNeeded(lastTook: number): number {
  return Math.min(Math.max(SECONDS / 2, lastTook + 1), SECONDS - 1);
}
