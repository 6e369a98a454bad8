// Who is waiting, and in which order they go on when an outage ends.

import { now, wait } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { openCalls } from "../db/run_facts.ts";
import { isCallAlive, isRunAlive, unfinishedRuns } from "../db/runs.ts";
import type { Blocker, Checkpoint, UnfinishedRun } from "../db/schema.ts";

/** The API throttles calls that start together, so waiters go on this far apart. */
const GAP_SECONDS = 10;
/** In a long line the gap shrinks, so that all have gone on within this time. */
const SPREAD_SECONDS = 60;
/** A waiter that has not gone on in this time is suspended or stuck, and the next one passes it. */
const PATIENCE_SECONDS = 45;

/** A run that waits to begin or to repeat an attempt, or a call that waits. */
export interface Waiter {
  /** The id of that run or call. */
  id: string;
  run: UnfinishedRun;
  blocker: Blocker;
  checkpoint?: Checkpoint;
}

function waitersIn(settings: Settings, run: UnfinishedRun): Waiter[] {
  if (openCalls(run, "waiting").length === 0) {
    const isWaiting = run.state === "waiting" && isRunAlive(settings, run);
    return isWaiting ? [{ id: run.id, run, blocker: run.wait.blocker }] : [];
  }
  return Object.entries(run.live.calls).flatMap(([id, call]) => {
    if (call.state !== "waiting" || !isCallAlive(settings, id)) return [];
    return [{ id, run, blocker: call.blocker, checkpoint: call.checkpoint }];
  });
}

/** All who are waiting now, in the order in which their runs fired. Writes nothing. */
export function waiters(settings: Settings): Waiter[] {
  return unfinishedRuns(settings).flatMap((run) => waitersIn(settings, run));
}

/** What a blocker makes one wait for. Waiters for the same thing stand in one line. */
export function awaited({ circuit, reason }: Blocker): string {
  return circuit ?? reason;
}

export function lineFor(settings: Settings, blocker: Blocker): Waiter[] {
  return waiters(settings).filter((waiter) => awaited(waiter.blocker) === awaited(blocker));
}

/** Waits until those who were ahead of the waiter `id` in this line have gone on. */
export async function takeTurn(settings: Settings, id: string, line: Waiter[]): Promise<void> {
  const position = line.findIndex((waiter) => waiter.id === id);
  if (position <= 0) return;
  const gap = Math.min(GAP_SECONDS, SPREAD_SECONDS / (line.length - 1));
  await wait(position * gap);

  const ahead = line.slice(0, position);
  // One whose blocker has changed has had its turn, and now waits for something else.
  const hasNotMoved = (waiter: Waiter): boolean =>
    ahead.some((was) =>
      was.id === waiter.id && JSON.stringify(was.blocker) === JSON.stringify(waiter.blocker)
    );
  const giveUpAt = now() + PATIENCE_SECONDS;
  while (now() < giveUpAt && waiters(settings).some(hasNotMoved)) await wait(1);
}
