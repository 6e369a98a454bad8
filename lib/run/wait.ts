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
import { findChangedTrees } from "./work_trees.ts";

const POLL_SECONDS = 2;

/** The gate's answer. With no blocker, work may start. */
interface Answer {
  blocker?: Blocker;
}

/** What a run or a call brings to its wait. */
export interface Waiting<Decision extends Answer> {
  /** The id of that run or call. */
  id: string;
  run: StoredRun;
  /** When it stops waiting. */
  deadline: number;
  /** Asks the gate again, with any probe that is due. */
  look(): Promise<Decision>;
  /** Stores what it waits for, so that `status` and the other waiters see it. */
  show(blocker: Blocker): void;
  /** The seconds to rest first, even if nothing is in the way. */
  rest?: number;
  /** The conversation that it has begun, which a restart would lose if its wait is not saved. */
  cut?: { job?: string; checkpoint: Checkpoint };
}

export function isWorthWaiting(blocker: Blocker | undefined, deadline = 0): blocker is Blocker {
  return blocker?.passes === true && now() < deadline;
}

/** The same waiter, but it stores a blocker only when that changes, and sends the alerts it raises. */
function forPolling<Decision extends Answer>(
  settings: Settings,
  waiting: Waiting<Decision>,
): Waiting<Decision> {
  let shown: string | undefined;
  return {
    ...waiting,
    show(blocker): void {
      // The expected end of a lack of quota moves with every look, and is not worth a write.
      const until = isForQuota(blocker) ? undefined : blocker.until;
      const text = JSON.stringify({ ...blocker, until });
      if (text !== shown) waiting.show(blocker);
      shown = text;
    },
    async look(): Promise<Decision> {
      waiting.run.retry();
      const decision = await waiting.look();
      if (hasRaised()) await findChangedTrees(settings);
      await flushRaised(settings);
      return decision;
    },
  };
}

interface GateWait<Decision> {
  decision: Decision;
  /** The last blocker that it waited for, and all who waited for that with it. */
  cleared?: Blocker;
  line: Waiter[];
}

/** Reads the clock each time round, since timers stand still while the machine sleeps. */
async function waitForGate<Decision extends Answer>(
  settings: Settings,
  { deadline, show, look }: Waiting<Decision>,
  first: Decision,
): Promise<GateWait<Decision>> {
  let latest: GateWait<Decision> = { decision: first, line: [] };
  while (isWorthWaiting(latest.decision.blocker, deadline)) {
    const { blocker } = latest.decision;
    show(blocker);
    const line = lineFor(settings, blocker);
    await wait(Math.min(POLL_SECONDS, deadline - now()));
    latest = { decision: await look(), cleared: blocker, line };
  }
  return latest;
}

async function letEarlierRunsFinish(
  settings: Settings,
  { run, deadline, show, look }: Waiting<Answer>,
  cleared: Blocker | undefined,
): Promise<void> {
  const earlierRuns = new EarlierRuns(settings, cleared);
  while (true) {
    const own = run.read();
    // A call outside any job has no schedule, and so no order to keep.
    if (!own?.live || own.job === undefined) return;
    const earlier = earlierRuns.blockerFor(own);
    if (!earlier) return;
    show(earlier);
    await wait(POLL_SECONDS);
    // A new outage stops the earlier run too. Its time starts anew when that outage ends.
    const { blocker } = await look();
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
  using _signals = endAtOnceOnSignal();
  const waiting = forPolling(settings, given);
  const { id, deadline, rest, show, look } = waiting;
  if (first.blocker) show(first.blocker);
  else if (rest) show({ reason: RESTING, passes: true });
  await flushRaised(settings);
  if (waiting.cut) await alertIfWaitIsUnsaved(settings, waiting.run, waiting.cut);

  let decision = first;
  if (rest) {
    await wait(rest);
    decision = await look();
    if (!decision.blocker) return decision;
  }
  while (true) {
    const waited = await waitForGate(settings, waiting, decision);
    if (waited.decision.blocker) return waited.decision;
    await takeTurn(settings, id, waited.line);
    await letEarlierRunsFinish(settings, waiting, waited.cleared);
    // One that went before may have met the limit again.
    decision = await look();
    if (!isWorthWaiting(decision.blocker, deadline)) return decision;
  }
}
