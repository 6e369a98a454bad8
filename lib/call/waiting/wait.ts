// The one way in which calls and jobs wait for Claude.

import { flushRaised } from "../../alert/outbox.ts";
import { now, wait } from "../../base/clock.ts";
import type { Settings } from "../../config/settings.ts";
import { catchStop, deathBy, exitLike } from "../../process/signals.ts";
import { isWorthWaiting, type Obstacle } from "../admit.ts";
import { Place, type Ticket } from "./queue.ts";

const POLL_SECONDS = 2;

export interface Waiter<Found> extends Pick<Ticket, "job" | "steps" | "deadline"> {
  /** Seeks admission, with any probe that is due. */
  look(): Promise<Found>;
  /** The seconds to rest first, whatever is in the way. */
  rest?: number;
  lastWords?(): Promise<unknown>;
}

/** A signal ends a waiter where it stands, even in a probe, once it has said its `lastWords`. */
function endingAtOnce(lastWords?: () => unknown): Disposable {
  const stop = catchStop();
  const end = (): Promise<unknown> =>
    Promise.try(() => lastWords?.()).finally(() => exitLike(deathBy(stop.signal.reason)));
  if (stop.signal.aborted) end();
  stop.signal.addEventListener("abort", end);
  return stop;
}

/**
 * Waits until nothing is in the way and it is this waiter's turn, or until the deadline, and gives
 * what it last found. It reads the wall clock each time round, since timers stand still in sleep.
 */
export async function waitOut<Found extends { obstacle?: Obstacle }>(
  settings: Settings,
  first: Found,
  { look, rest, lastWords, ...waiter }: Waiter<Found>,
): Promise<Found> {
  using _stop = endingAtOnce(lastWords);
  using place = new Place(settings);
  const since = now();
  await flushRaised(settings);
  let found = rest ? await wait(rest).then(look) : first;
  while (isWorthWaiting(found.obstacle, waiter.deadline)) {
    const { reason, until, circuit } = found.obstacle;
    place.show({ ...waiter, pid: Deno.pid, since, reason, until, awaits: circuit ?? reason });
    await wait(Math.min(POLL_SECONDS, waiter.deadline - now()));
    found = await look();
    await flushRaised(settings);
    if (found.obstacle) continue;
    await place.awaitTurn();
    // A waiter that went before may have met the limit again.
    found = await look();
    if (!found.obstacle) place.go();
  }
  return found;
}
