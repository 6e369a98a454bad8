// With --retry and --catch-up, an attempt that an outage has cut, and whose calls could not wait,
// is made again once Claude works. It stays in the same run, and so has the same budget.

import { formatDuration, now, stopwatch } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { isPaused, readJob } from "../../db/jobs.ts";
import { deadlineOf, openCalls } from "../../db/run_facts.ts";
import type { UnfinishedRun } from "../../db/schema.ts";
import { askGate, type GateDecision } from "../../gate/gate.ts";
import { waitUntilWritable } from "../../run/unsaved.ts";
import { isWorthWaiting, waitOut } from "../../run/wait.ts";
import {
  changeBlocker,
  checkNeighbours,
  checkTrees,
  markTrees,
  needsNewMarks,
  workTreesOf,
} from "../../run/work_trees.ts";
import { repoBefore } from "../half_applied.ts";
import { ourFiles } from "../options.ts";
import { quotaPolicyFor, starterOf } from "../policy.ts";
import { accountOfJob } from "../state.ts";
import type { AttemptResult } from "./result.ts";
import type { RunningJob } from "./supervise.ts";

type Ended = AttemptResult & { leftovers: string[] };

function isToBeRepeated(
  { options, stop }: RunningJob,
  stored: UnfinishedRun,
  attempt: Ended,
): boolean {
  const wasCutByOutage = attempt.result === "deferred" && attempt.circuit !== undefined;
  const mayWait = Boolean(options.catchUp) && now() < deadlineOf(stored) && !stop.aborted;
  const willBeHeld = attempt.leftovers.length > 0 || stored.live.hold !== undefined;
  // A call that was ended while it waited keeps its conversation, for the same call to continue.
  const willBeParked = openCalls(stored, "left").length > 0;
  return wasCutByOutage && options.retry && mayWait && !willBeHeld && !willBeParked;
}

async function askToRepeat(
  running: RunningJob,
  circuit: string | undefined,
): Promise<GateDecision> {
  const { settings, options, runs } = running;
  const job = readJob(settings, options.label);
  if (isPaused(job, now())) return { blocker: { reason: "paused" } };
  // The person may log in to another account while it waits, which that circuit does not stop.
  const account = await accountOfJob(options);
  const cutBy = account.id === running.account.id ? circuit : undefined;
  const starter = { ...starterOf({ ...running, account }, job), cutBy };
  return await askGate(settings, starter, quotaPolicyFor(options, runs));
}

async function leaveTrees(job: RunningJob, stored: UnfinishedRun): Promise<void> {
  const { settings, options, run, tally } = job;
  const roots = workTreesOf(stored, tally.records.map(({ conversation }) => conversation?.folder));
  if (roots.length === 0) return;
  const trees = await markTrees(roots, { ours: ourFiles(settings, options) });
  run.send({ type: "trees-left", trees });
}

/** Like a call that has waited, it goes on only in the work trees that it left. */
async function lookAgain(job: RunningJob, circuit: string | undefined): Promise<GateDecision> {
  const { settings, run } = job;
  const stored = run.read();
  if (stored.live?.tree_change) return { blocker: changeBlocker(stored.live.tree_change) };
  const decision = await askToRepeat(job, circuit);
  if (!stored.live) return decision;
  if (decision.blocker) {
    if (needsNewMarks(settings, stored)) await leaveTrees(job, stored);
    return decision;
  }
  const change = await checkTrees(settings, run);
  if (change) return { blocker: changeBlocker(change) };
  await checkNeighbours(settings, stored);
  return decision;
}

/** Says whether the attempt is to be made again, once any wait for that is over. */
export async function waitToRepeat(job: RunningJob, attempt: Ended): Promise<boolean> {
  const { settings, options, run, log, tally } = job;
  const stored = run.read();
  if (!stored.live || !isToBeRepeated(job, stored, attempt)) return false;
  const deadline = deadlineOf(stored);
  const first = await askToRepeat(job, attempt.circuit);
  if (!isWorthWaiting(first.blocker, deadline)) return first.blocker === undefined;

  // The attempt has left the repository whole, and what changes there from now on is not its work.
  if (options.repo) repoBefore(settings, options.label).remove();
  const longest = formatDuration(deadline - now());
  const note = `is waiting to start again (reason=${first.blocker.reason}), for ${longest} at most`;
  warn(`job ${options.label} ${note}`);
  log.note(`the run ${note}`);
  await leaveTrees(job, stored);
  const elapsed = stopwatch();
  const { blocker } = await waitOut(settings, first, {
    id: run.id,
    run,
    deadline,
    askAgain: () => lookAgain(job, attempt.circuit),
    storeBlocker: (blocker) => run.send({ type: "blocked", blocker }),
  });
  if (!blocker) await waitUntilWritable(settings, run);
  tally.waited += elapsed();
  return blocker === undefined;
}
