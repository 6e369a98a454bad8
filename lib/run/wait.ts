// The one way in which runs and calls wait, and the order in which they go on.

import { flushRaised } from "../alert/outbox.ts";
import { now, wait } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { findJob, isPaused } from "../db/jobs.ts";
import { isCallAlive, isRestartable, isRunAlive, unfinishedRuns } from "../db/runs.ts";
import { type Blocker, type Checkpoint, EARLIER_RUN, REPO_BUSY, type Run } from "../db/schema.ts";
import { workTreeOf } from "../git/leftovers.ts";
import { catchStop, deathBy, exitLike } from "../process/signals.ts";
import { isForQuota } from "./machine.ts";
import { asItStands, type StoredRun } from "./stored_run.ts";

const POLL_SECONDS = 2;
/** Starting together gets throttled, so waiters go this far apart, or all within the spread. */
const GAP_SECONDS = 10;
const SPREAD_SECONDS = 60;
/** One that is ahead and has not gone in this time has been stopped. */
const PATIENCE_SECONDS = 45;
const RESTING = "passing-fault";

/** A run that has not begun, or a call. */
export interface Waiter {
  id: string;
  run: Run;
  blocker: Blocker;
  checkpoint?: Checkpoint;
}

/** All who are waiting now, in the order in which they came. Writes nothing. */
export function waiters(settings: Settings): Waiter[] {
  return unfinishedRuns(settings).flatMap((run): Waiter[] => {
    const { blocker, calls } = run.live!;
    if (run.began_at === undefined) {
      return blocker && isRunAlive(settings, run) ? [{ id: run.id, run, blocker }] : [];
    }
    return Object.entries(calls).flatMap(([id, { state, blocker, checkpoint }]) =>
      state === "waiting" && isCallAlive(settings, id)
        ? [{ id, run, blocker: blocker!, checkpoint }]
        : []
    );
  });
}

/** Waiters for the same thing stand in one line. */
export function awaited({ circuit, reason }: Blocker): string {
  return circuit ?? reason;
}

export function isWorthWaiting(blocker: Blocker | undefined, deadline = 0): blocker is Blocker {
  return blocker?.passes === true && now() < deadline;
}

function gapBetween(earlier: Run, later: Run): number {
  return (later.live?.place ?? later.at) - (earlier.live?.place ?? earlier.at);
}

function placesOf({ live }: Run): string[] {
  return [live?.folder, live?.works_in, live?.repo].flatMap((path) =>
    path ? workTreeOf(path) ?? path : []
  );
}

/**
 * The run that a late one lets finish first: an earlier one in its folder or repository that is at
 * work or about to be, and whose time is not over.
 */
function earlierRun(
  run: Run,
  others: Run[],
  { cleared, until }: { cleared?: Blocker; until(other: Run): number },
): Run | undefined {
  const places = placesOf(run);
  const goesNext = [cleared && awaited(cleared), EARLIER_RUN, RESTING];
  // Once we have begun, one that waits for the repository is waiting for us.
  if (run.began_at === undefined) goesNext.push(REPO_BUSY);
  function isAtWork(other: Run): boolean {
    const { blocker, restarted_at } = other.live!;
    if (other.state === "running" || restarted_at !== undefined) return true;
    // A parked one goes on at the next tick.
    return (other.state !== "parked" || isRestartable(other)) &&
      goesNext.includes(awaited(blocker!));
  }
  return others.findLast((other) =>
    other.job !== undefined && other.job !== run.job && gapBetween(other, run) > 0 &&
    now() < until(other) &&
    isAtWork(other) && placesOf(other).some((place) => places.includes(place))
  );
}

export interface Waiting<Decision> {
  /** The id under which it stands in line. */
  id: string;
  run: StoredRun;
  deadline: number;
  /** Asks the gate again, with any probe that is due. */
  look(): Promise<Decision>;
  /** Stores what it waits for. */
  show(blocker: Blocker): void;
  /** The seconds to rest first, whatever is in the way. */
  rest?: number;
}

/** A signal ends a waiter where it stands, even in a probe. Its lock tells the others. */
function endingAtOnce(): Disposable {
  const stop = catchStop();
  const end = (): Promise<never> => exitLike(deathBy(stop.signal.reason));
  if (stop.signal.aborted) end();
  stop.signal.addEventListener("abort", end);
  return stop;
}

/** Leaves those who were ahead in the line their head start. */
async function takeTurn(settings: Settings, id: string, line: Waiter[]): Promise<void> {
  const ahead = line.slice(0, Math.max(0, line.findIndex((waiter) => waiter.id === id)));
  if (ahead.length === 0) return;
  await wait(ahead.length * Math.min(GAP_SECONDS, SPREAD_SECONDS / (line.length - 1)));
  const isStillAhead = ({ id, blocker }: Waiter): boolean =>
    ahead.some((was) => was.id === id && JSON.stringify(was.blocker) === JSON.stringify(blocker));
  const giveUp = now() + PATIENCE_SECONDS;
  while (now() < giveUp && waiters(settings).some(isStillAhead)) await wait(1);
}

/** No tick starts a job again while it is held or paused. */
function staysParked(settings: Settings, { state, job: label }: Run): boolean {
  const job = state === "parked" && label !== undefined && findJob(settings, label);
  return Boolean(job && (job.hold || isPaused(job, now())));
}

/** Each is given the gap that lay between their firings, from when its own turn has come. */
async function letEarlierRunsFinish(
  settings: Settings,
  { run, show, look, deadline }: Waiting<{ blocker?: Blocker }>,
  cleared: Blocker | undefined,
): Promise<void> {
  const turns = new Map<string, number>();
  // A new outage stops both, and must not use up the gap.
  const isNewOutage = ({ blocker }: { blocker?: Blocker }): boolean =>
    isWorthWaiting(blocker, deadline) && blocker.circuit !== undefined;
  do {
    const own = run.read();
    if (own?.job === undefined) return;
    const others = unfinishedRuns(settings).map((other) => asItStands(settings, other))
      .filter((other) => other.live && !staysParked(settings, other));
    for (const { id, state, live } of others) {
      const isInLine = state === "waiting" && live!.blocker?.reason === EARLIER_RUN;
      turns.set(id, isInLine ? live!.blocker!.until! : Math.min(turns.get(id) ?? now(), now()));
    }
    const until = (other: Run): number => turns.get(other.id)! + gapBetween(other, own);
    const earlier = earlierRun(own, others, { cleared, until });
    if (!earlier) return;
    show({ reason: EARLIER_RUN, why: `job ${earlier.job}`, until: until(earlier), passes: true });
    await wait(POLL_SECONDS);
  } while (!isNewOutage(await look()));
}

/**
 * Waits until nothing is in the way and it is this waiter's turn, or until the deadline, and gives
 * the gate's last decision. It reads the clock each time round, since timers stand still in sleep.
 */
export async function waitOut<Decision extends { blocker?: Blocker }>(
  settings: Settings,
  first: Decision,
  given: Waiting<Decision>,
): Promise<Decision> {
  using _stop = endingAtOnce();
  const { id, look, deadline, rest } = given;
  let shown: string | undefined;
  function show(blocker: Blocker): void {
    const text = JSON.stringify({ ...blocker, until: !isForQuota(blocker) && blocker.until });
    if (text !== shown) given.show(blocker);
    shown = text;
  }
  async function lookAgain(): Promise<Decision> {
    const decision = await look();
    await flushRaised(settings);
    return decision;
  }
  if (first.blocker || rest) show(first.blocker ?? { reason: RESTING, passes: true });
  await flushRaised(settings);
  let decision = rest ? await wait(rest).then(lookAgain) : first;
  if (rest && !decision.blocker) return decision;
  do {
    let line: Waiter[] = [];
    let cleared: Blocker | undefined;
    while (isWorthWaiting(decision.blocker, deadline)) {
      show(cleared = decision.blocker);
      line = waiters(settings).filter(({ blocker }) => awaited(blocker) === awaited(cleared!));
      await wait(Math.min(POLL_SECONDS, deadline - now()));
      decision = await lookAgain();
    }
    if (decision.blocker) break;
    await takeTurn(settings, id, line);
    await letEarlierRunsFinish(settings, { ...given, show, look: lookAgain }, cleared);
    // One that went before may have met the limit again.
    decision = await lookAgain();
  } while (isWorthWaiting(decision.blocker, deadline));
  return decision;
}
