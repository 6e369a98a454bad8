// The weekly window of the simulated accounts, as the person's own use fills it.

import { DAY } from "../../lib/base/clock.ts";
import type { Computer } from "./computer.ts";

const WEEK = 7 * DAY;
/** Spare work follows an even pace, which allows nothing in the first days of a week. */
const EARLY_SECONDS = 3 * DAY;

export class WeeklyQuota {
  readonly #computer: Computer;
  /** When the window resets first, and whether the person has nearly used it up by then. */
  readonly #firstReset: number;
  readonly #startsScarce: boolean;
  /** The config folders whose account has been given a reading of the scarce week. */
  readonly #told = new Set<string | undefined>();
  /** A weekly limit states a reset of its own, and a wrong clock misreads ours. */
  #isUpset = false;

  constructor(computer: Computer) {
    this.#computer = computer;
    this.#firstReset = computer.now + Math.round(computer.random.between(DAY, 4 * DAY));
    this.#startsScarce = computer.random.pick([true, false]);
  }

  get #isScarce(): boolean {
    return this.#startsScarce && this.#computer.now < this.#firstReset;
  }

  get #nextReset(): number {
    const weeks = Math.floor((this.#computer.now - this.#firstReset) / WEEK) + 1;
    return this.#firstReset + weeks * WEEK;
  }

  upset(): void {
    this.#isUpset = true;
  }

  /** What a `rate_limit_event` says. */
  readFor(configDir: string | undefined): object {
    if (this.#isScarce) this.#told.add(configDir);
    const seven_day = { utilization: this.#isScarce ? 0.97 : 0.03, resetsAt: this.#nextReset };
    return { status: "allowed", unifiedWindows: { seven_day } };
  }

  isKnownToBeScarce({ configDir }: { configDir?: string }): boolean {
    return this.#isScarce && this.#told.has(configDir) && !this.#isUpset;
  }

  /** Whether spare work can be sure to fit. */
  isAmple(): boolean {
    const age = WEEK - (this.#nextReset - this.#computer.now);
    return !this.#isScarce && !this.#isUpset && age > EARLY_SECONDS;
  }
}
