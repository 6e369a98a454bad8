// Whether a call is the same as one that was ended while it waited, and so continues that one.
// The same call has the same job, folder, arguments and input, and finds its work tree as it was.

import { now } from "../base/clock.ts";
import { statOf, workingFolder } from "../base/files.ts";
import { waitForLock } from "../base/lock.ts";
import { fingerprint } from "../base/text.ts";
import { isTakenFurther } from "../claude/taken_further.ts";
import { hasGap, transcriptLines } from "../claude/transcript.ts";
import type { Settings } from "../config/settings.ts";
import { TASK } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { checkpointsOf, deadlineOf } from "../db/run_facts.ts";
import { callLock, findRun, unfinishedRuns } from "../db/runs.ts";
import {
  ANY_TREE,
  type Blocker,
  type Checkpoint,
  NOT_THE_SAME,
  type Run,
  TAKEN_FURTHER,
} from "../db/schema.ts";
import { treeMark, workTreeOf } from "../git/leftovers.ts";
import { filesOpenIn, outputFiles } from "../process/output_files.ts";
import { noteIfGone } from "../run/standing.ts";
import { StoredRun } from "../run/stored_run.ts";
import type { Call } from "./request.ts";

function lineOf({ given }: Call): string {
  // An agent may read its task from there, and then every task has the same arguments.
  const task = Deno.env.get(TASK);
  return JSON.stringify([workingFolder(), given, ...task === undefined ? [] : [task]]);
}

function treeOf({ settings, context }: Call, outputs?: string[]): Promise<string | undefined> {
  return treeMark(workingFolder(), context.ours ?? [settings.stateDir], outputs);
}

/** The logs of the call and of its job may lie in the work tree, and a restart writes to them. */
function outputsOf({ context: { pid } }: Call): string[] | undefined {
  if (!workTreeOf(workingFolder())) return undefined;
  return [...outputFiles(), ...filesOpenIn(pid === undefined ? [] : [pid])];
}

/** The checkpoint, with what the same call will be known by. */
export async function withSameCallMarks(call: Call, checkpoint: Checkpoint): Promise<Checkpoint> {
  const line = await fingerprint(lineOf(call));
  const input = await call.input.mark();
  const outputs = outputsOf(call);
  return { ...checkpoint, same: { line, input, outputs, tree: await treeOf(call, outputs) } };
}

/**
 * Keeps a scheduled `-c` off a conversation that the person has gone on with since it was cut. Its
 * job looks only before it starts, and a limit that was met at the desk does not keep it from starting.
 */
export function takenFurther({ context }: Call, checkpoint?: Checkpoint): Blocker | undefined {
  if (!context.isInPersonsConversation || !checkpoint) return undefined;
  if (!isTakenFurther(checkpoint.transcript, checkpoint.size)) return undefined;
  return { reason: TAKEN_FURTHER, why: "you have taken its conversation further" };
}

/** Ends a parked run whose time to wait is over. `tick` does that too, but may not be installed. */
function endIfTooLate(settings: Settings, run: Run): Run {
  if (run.state !== "parked" || now() <= deadlineOf(run)) return run;
  return new StoredRun(settings, run.id).send({ type: "tick", canWork: false }).run ?? run;
}

/** The parked runs that this call might continue. */
function parkedRuns({ settings, context, jobRun }: Call): Run[] {
  if (jobRun !== undefined) {
    const run = context.parked && findRun(settings, context.parked.id);
    return run?.state === "parked" ? [run] : [];
  }
  return unfinishedRuns(settings)
    .filter(({ job }) => job === undefined)
    .map((run) => noteIfGone(settings, run))
    .map((run) => endIfTooLate(settings, run))
    .filter(({ state }) => state === "parked");
}

/** Takes the place of a call that was left, unless another process has just done so. */
async function takePlace(
  call: Call,
  run: StoredRun,
  { owner, id }: { owner: Run; id: string },
): Promise<Checkpoint | undefined> {
  const { settings } = call;
  const path = callLock(settings, id);
  const lock = await waitForLock(path, 1).catch(() => undefined);
  const { result: checkpoint } = database(settings).write(() => {
    run.takeOver(owner.id);
    const left = run.read()?.live?.calls[id];
    if (left?.state !== "left") return undefined;
    run.send({ type: "call", id, call: { ...left, state: "starting" } });
    return left.checkpoint;
  });
  if (!checkpoint) {
    lock?.[Symbol.dispose]();
    return undefined;
  }
  call.id = id;
  call.locks.set(path, lock);
  return checkpoint;
}

/** Gives the checkpoint to go on from, if there is one, or why this call must do no work. */
export async function findSameCall(
  call: Call,
): Promise<{ checkpoint?: Checkpoint; blocker?: Blocker }> {
  const { settings, run, context: { parked } } = call;
  if (!run || call.nested) return {};
  const owners = parkedRuns(call);
  const ownRun = run.reapCalls();
  if (ownRun) owners.push(ownRun);
  for (const owner of owners) {
    for (const [id, { state, checkpoint }] of Object.entries(owner.live?.calls ?? {})) {
      if (state !== "left" || !checkpoint?.same) continue;
      const { same, transcript, size } = checkpoint;
      // Format 1 kept the line itself.
      if (![lineOf(call), await fingerprint(lineOf(call))].includes(same.line)) continue;
      if (same.input !== await call.input.mark({ toEnd: true })) continue;
      const isAsLeft = statOf(transcript)?.size === size &&
        !hasGap(transcriptLines(transcript)) &&
        [ANY_TREE, await treeOf(call, same.outputs)].includes(same.tree);
      if (isAsLeft && await takePlace(call, run, { owner, id })) return { checkpoint };
      if (!isAsLeft && owner.id === run.id) run.send({ type: "call-dropped", id });
    }
  }
  // The parked run's row is gone once an earlier call of this run has continued it.
  const parkedRun = parked && findRun(settings, parked.id);
  if (!parkedRun) return {};
  const notTheSame = { reason: NOT_THE_SAME, why: "it is not the call that was to be continued" };
  // The job ends that run itself, once it has set its work aside.
  if (parked.only === "in-worktree") return { blocker: notTheSame };
  const taken = takenFurther(call, checkpointsOf(parkedRun).at(0));
  if (taken) {
    // As with a hold, the job itself alerts of why.
    new StoredRun(settings, parked.id).send({ type: "superseded", held: true });
    return { blocker: taken };
  }
  const restarted = parked.only === "restarted";
  const held = parked.only === "half-done";
  new StoredRun(settings, parked.id).send({ type: "superseded", restarted, held });
  if (held) return { blocker: { reason: "held", why: "its earlier run left work half applied" } };
  return restarted ? { blocker: notTheSame } : {};
}
