// The one way in which runs and calls wait: until the gate opens, then for their turn among the
// other waiters, and then for earlier runs in the same folder.

import { flushRaised, hasRaised } from "../alert/outbox.ts";
import { now, wait } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { isForQuota } from "../db/run_facts.ts";
import type { Blocker, Checkpoint } from "../db/schema.ts";
import { endAtOnceOnSignal } from "../process/signals.ts";
import { EarlierRuns, RESTING } from "./earlier_runs.ts";
import type { StoredRun } from "./stored_run.ts";
import { alertIfWaitIsUnsaved } from "./unsaved.ts";
import { lineFor, takeTurn, type Waiter } from "./waiters.ts";
import { checkTreesAtTurn, findChangedTrees, letNeighboursWork } from "./work_trees.ts";

const POLL_SECONDS = 2;

/** The gate's answer. With no blocker, work may start. */
interface Answer {
  blocker?: Blocker;
}

/** What `waitOut` needs to know of the run or call that waits. */
export interface Waiting<Decision extends Answer> {
  /** The id of that run or call. */
  id: string;
  run: StoredRun;
  /** When it stops waiting. */
  deadline: number;
  /** Asks the gate again, with any probe that is due. */
  askAgain(): Promise<Decision>;
  /** Stores what it waits for, so that `status` and the other waiters see it. */
  storeBlocker(blocker: Blocker): void;
  /** After a passing fault, such as an overloaded API: the seconds to rest before asking again. */
  rest?: number;
  /** For a call that an outage has cut short: what to alert of if its wait cannot be saved. */
  cutShort?: { job?: string; checkpoint: Checkpoint };
  /** What to do if a signal ends the wait, before the process dies by it. */
  beforeDying?(): Promise<void>;
}

/** Whether the blocker can end by itself and there is time left. With no deadline, nobody waits. */
export function isWorthWaiting(blocker: Blocker | undefined, deadline = 0): blocker is Blocker {
  return blocker?.passes === true && now() < deadline;
}

/** The same waiter, but it stores a blocker only when that changes, and sends the alerts it raises. */
function forPolling<Decision extends Answer>(
  settings: Settings,
  waiting: Waiting<Decision>,
): Waiting<Decision> {
  let lastStored: string | undefined;
  return {
    ...waiting,
    storeBlocker(blocker): void {
      // With --spare or --yield-at the end is an estimate, which changes at every poll.
      const until = isForQuota(blocker) ? undefined : blocker.until;
      const text = JSON.stringify({ ...blocker, until });
      if (text !== lastStored) waiting.storeBlocker(blocker);
      lastStored = text;
    },
    async askAgain(): Promise<Decision> {
      waiting.run.saveAgain();
      const decision = await waiting.askAgain();
      // A second outage has stopped the runs ahead of us in the same tree. It is checked now, with
      // their work allowed for, so that it can be marked anew for this wait.
      if (decision.blocker?.circuit && waiting.run.read()?.live?.left_trees?.shared) {
        await checkTreesAtTurn(settings, waiting.run);
      }
      // An alert that the outage is over must not promise that a run goes on in a changed work tree.
      if (hasRaised()) await findChangedTrees(settings);
      await flushRaised(settings);
      return decision;
    },
  };
}

interface GateWait<Decision> {
  decision: Decision;
  /** The last blocker that it waited for, if it had to wait. */
  lastBlocker?: Blocker;
  /** All who waited for that blocker, in the order in which they go on. */
  line: Waiter[];
}

/** Reads the clock each time round, since timers stand still while the machine sleeps. */
async function waitForGate<Decision extends Answer>(
  settings: Settings,
  { deadline, storeBlocker, askAgain }: Waiting<Decision>,
  first: Decision,
): Promise<GateWait<Decision>> {
  let latest: GateWait<Decision> = { decision: first, line: [] };
  while (isWorthWaiting(latest.decision.blocker, deadline)) {
    const { blocker } = latest.decision;
    storeBlocker(blocker);
    const line = lineFor(settings, blocker);
    await wait(Math.min(POLL_SECONDS, deadline - now()));
    latest = { decision: await askAgain(), lastBlocker: blocker, line };
  }
  return latest;
}

async function letEarlierRunsFinish(
  settings: Settings,
  { run, deadline, storeBlocker, askAgain }: Waiting<Answer>,
  cleared: Blocker | undefined,
): Promise<void> {
  const earlierRuns = new EarlierRuns(settings, cleared);
  while (true) {
    const own = run.read();
    // A call outside any job has no schedule, and so no order to keep.
    if (!own?.live || own.job === undefined) return;
    const earlier = earlierRuns.blockerFor(own);
    if (!earlier) return;
    storeBlocker(earlier);
    letNeighboursWork(settings, run);
    await wait(POLL_SECONDS);
    // A new outage stops the earlier run too. We then wait for the gate again, and afterwards give
    // that run the rest of its time.
    const { blocker } = await askAgain();
    if (isWorthWaiting(blocker, deadline) && blocker.circuit !== undefined) return;
  }
}

/**
 * Waits until nothing is in the way and it is this waiter's turn, or until the deadline. `first` is
 * the gate's decision so far, and the result is its last one.
 */
export async function waitOut<Decision extends Answer>(
  settings: Settings,
  first: Decision,
  given: Waiting<Decision>,
): Promise<Decision> {
  // No command is running, so a signal need not wait for one to end.
  using _signals = endAtOnceOnSignal(given.beforeDying);
  const waiting = forPolling(settings, given);
  const { id, run, deadline, rest, cutShort, storeBlocker, askAgain } = waiting;
  if (first.blocker) storeBlocker(first.blocker);
  else if (rest) storeBlocker({ reason: RESTING, passes: true });
  await flushRaised(settings);
  if (cutShort) await alertIfWaitIsUnsaved(settings, run, cutShort);

  let decision = first;
  if (rest) {
    await wait(rest);
    decision = await askAgain();
    // A rest holds up only this call, so there are no others to take turns with.
    if (!decision.blocker) return decision;
  }
  while (true) {
    const waited = await waitForGate(settings, waiting, decision);
    if (waited.decision.blocker) return waited.decision;
    await takeTurn(settings, id, waited.line);
    await letEarlierRunsFinish(settings, waiting, waited.lastBlocker);
    // A waiter that went on before us may have met the limit again.
    decision = await askAgain();
    // The line may have taken hours. A change that is found now is the next answer's blocker.
    if (!decision.blocker && await checkTreesAtTurn(settings, run)) decision = await askAgain();
    if (!isWorthWaiting(decision.blocker, deadline)) return decision;
  }
}
