// Keeps late runs in order. A job that fires at 03:00 may need what the 02:00 job makes in the same
// folder, so when an outage has held both back, the later one lets the earlier one finish first.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { secondsWaited, waitOf, waitsOf, willRestart } from "../db/run_facts.ts";
import { formerRunOf, jobOf } from "../db/runs.ts";
import {
  type Blocker,
  EARLIER_RUN,
  REPO_BUSY,
  type Run,
  type UnfinishedRun,
} from "../db/schema.ts";
import { workTreeOf } from "../git/leftovers.ts";
import { standingRuns } from "./standing.ts";
import { awaited } from "./waiters.ts";

/** The reason of a call that only rests for some seconds, after a passing fault. */
export const RESTING = "passing-fault";

/** A late run keeps at least this part of the time between two firings for its own work. */
const OWN_PART = 1 / 4;

/** When a run's work fell due, and how long it has waited since. */
export interface Delay {
  firedAt: number;
  waited: number;
}

/** `former` is the run that was parked when this one fired, unless the two have become one. */
export function delayOf(run: UnfinishedRun, former: Run | undefined, now: number): Delay {
  // The firing has that run's place for as long as it may still continue it.
  if (former?.state === "parked") return { firedAt: former.at, waited: secondsWaited(former, now) };
  if (former?.at !== run.at) return { firedAt: run.at, waited: secondsWaited(run, now) };
  // A restart that works anew. Until it began, its wait was also that of the run that it restarts.
  const sinceBegun = (waitsOf(run, now) ?? []).reduce((sum, [start, end]) => sum + end - start, 0);
  return { firedAt: run.at, waited: secondsWaited(former, now) + sinceBegun };
}

/**
 * How much longer the later run lets the earlier one work first. With no outage, the earlier one
 * would have had all the time between their two firings. It is owed what it has not had of that.
 */
export function secondsOwed(earlier: Delay, later: Delay, now: number): number {
  const worked = Math.max(0, now - earlier.firedAt - earlier.waited);
  return Math.max(0, later.firedAt - earlier.firedAt - worked);
}

/** When a late run must go on, so as to be over before its job fires again, even with a delay. */
export function latestStart({ at, live: { cadence } }: UnfinishedRun, now: number): number {
  if (!cadence) return Infinity;
  const { every, takes = 0 } = cadence;
  const nextFiring = at + (Math.floor((now - at) / every) + 1) * every;
  return nextFiring - Math.max(takes, every * OWN_PART);
}

/** The folders in which a run works. All of one git work tree counts as one folder. */
function foldersOf({ live }: UnfinishedRun): string[] {
  return [live.command.folder, live.works_in, live.repository.repo]
    .filter((path) => path !== undefined)
    .map((path) => workTreeOf(path) ?? path);
}

export function sharesFolder(run: UnfinishedRun, other: UnfinishedRun): boolean {
  const folders = foldersOf(run);
  return foldersOf(other).some((folder) => folders.includes(folder));
}

/** Finds the runs that one late run must let finish first. */
export class EarlierRuns {
  readonly #settings: Settings;
  /** The blocker whose end has let the late run go on. */
  readonly #cleared: Blocker | undefined;
  /** When each other run will have had its time, by its id. */
  readonly #ends = new Map<string, number>();
  #latestStart = Infinity;

  constructor(settings: Settings, cleared: Blocker | undefined) {
    this.#settings = settings;
    this.#cleared = cleared;
  }

  /**
   * The earlier run that is in the way now, if any is. Each gets the seconds that it is owed, from
   * when it can start, but the late run does not wait beyond its own latest start.
   */
  blockerFor(own: UnfinishedRun): Blocker | undefined {
    const time = now();
    // This time never moves later, or a machine that slept past it would wait a whole period more.
    this.#latestStart = Math.min(this.#latestStart, latestStart(own, time));
    const ownDelay = this.#delayOf(own, time);
    const others = standingRuns(this.#settings)
      .filter((other) => other.job !== undefined && other.job !== own.job)
      // A run that has started ours cannot finish first.
      .filter(({ id }) => !own.started_by?.includes(id));
    const candidates = others.map((other) => {
      const owed = secondsOwed(this.#delayOf(other, time), ownDelay, time);
      return { other, owed, until: Math.min(this.#endOf(other, owed, time), this.#latestStart) };
    });
    const found = candidates.findLast(({ other, owed, until }) =>
      owed > 0 && time < until && this.#isAboutToWork(other, own) && sharesFolder(own, other)
    );
    if (!found) return undefined;
    return { reason: EARLIER_RUN, why: `job ${found.other.job}`, until: found.until, passes: true };
  }

  #delayOf(run: UnfinishedRun, time: number): Delay {
    return delayOf(run, formerRunOf(this.#settings, run), time);
  }

  /** Another run's time counts from when we first saw it, or when its own wait for a run ends. */
  #endOf(other: UnfinishedRun, owed: number, time: number): number {
    const blocker = other.state === "waiting" ? other.wait.blocker : undefined;
    const behindUntil = blocker?.reason === EARLIER_RUN ? blocker.until : undefined;
    const end = behindUntil === undefined
      ? Math.min(this.#ends.get(other.id) ?? Infinity, time + owed)
      : behindUntil + owed;
    this.#ends.set(other.id, end);
    return end;
  }

  /** Whether a run is at work, or will be soon. One that waits for another outage will not. */
  #isAboutToWork(other: UnfinishedRun, own: UnfinishedRun): boolean {
    if (other.state === "parked") {
      if (!willRestart(other, jobOf(this.#settings, other), now())) return false;
      if (other.restart.restarted_at !== undefined) return true;
    }
    const wait = waitOf(other);
    if (!wait) return true;
    const shortWaits = [EARLIER_RUN, RESTING];
    if (this.#cleared) shortWaits.push(awaited(this.#cleared));
    // Once our run has begun it holds the repository, and one that waits for that waits for us.
    if (own.began_at === undefined) shortWaits.push(REPO_BUSY);
    return shortWaits.includes(awaited(wait.blocker));
  }
}
