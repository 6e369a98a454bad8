// A subscription with a finite quota. Amounts are shares of its week.

import { type Reading, WINDOW_SECONDS } from "../../../lib/claude/usage.ts";
import { WEEK } from "./demand.ts";

const FIVE_HOURS_HOLD = 0.14;

export class Subscription {
  #week: { used: number; resetsAt: number };
  #session = { used: 0, resetsAt: 0 };

  constructor(start: number) {
    this.#week = { used: 0, resetsAt: start + WEEK };
  }

  isIdle(now: number): boolean {
    return now >= this.#session.resetsAt;
  }

  /** Serves what it can of a request, and gives how much. The first one starts a 5-hour window. */
  request(amount: number, now: number): number {
    if (now >= this.#week.resetsAt) this.#week = { used: 0, resetsAt: this.#week.resetsAt + WEEK };
    if (this.isIdle(now)) this.#session = { used: 0, resetsAt: now + WINDOW_SECONDS.five_hour };
    const served = Math.min(amount, 1 - this.#week.used, FIVE_HOURS_HOLD - this.#session.used);
    this.#week.used += served;
    this.#session.used += served;
    return served;
  }

  /** What came with the last response: whole percents, rounded down. */
  readings(): Reading[] {
    const reading = (window: Reading["window"], used: number, resetsAt: number): Reading => (
      { window, utilization: Math.floor(used * 100 + 1e-9) / 100, resetsAt }
    );
    return [
      reading("five_hour", this.#session.used / FIVE_HOURS_HOLD, this.#session.resetsAt),
      reading("seven_day", this.#week.used, this.#week.resetsAt),
    ];
  }
}
