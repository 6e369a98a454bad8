// What may change while a call waits: the work trees of its run, and the scripts above it.

import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { shortPath, workingFolder } from "../base/files.ts";
import { openCalls } from "../db/run_facts.ts";
import type { Blocker, Checkpoint, LeftTrees, RunProcess, UnfinishedRun } from "../db/schema.ts";
import { isAlive } from "../process/reaper.ts";
import { type ShellScript, watchScripts } from "../process/shell_scripts.ts";
import { catchStop } from "../process/signals.ts";
import {
  changeBlocker,
  changeIn,
  checkNeighbours,
  checkTrees,
  ignoreOurOutputInTrees,
  markTrees,
  needsNewMarks,
  workTreesOf,
} from "../run/work_trees.ts";
import type { Call } from "./request.ts";

/** A job notices within a second that it must end its command, and kills it 5 s later. */
const ENDING_SECONDS = 30;
const LOOK_SECONDS = 0.1;
const DYING_SECONDS = 0.5;

/** Its job's run, unless it has no job or has outlived that run. */
function jobRunOf({ run }: Call): UnfinishedRun | undefined {
  const stored = run?.read();
  return stored?.live && stored.job !== undefined ? stored : undefined;
}

function rootsOf(call: Call, checkpoint: Checkpoint | undefined): string[] {
  const folders = [workingFolder(), checkpoint?.conversation.folder];
  // A job with --worktree never works in the person's checkout.
  return workTreesOf(jobRunOf(call), folders).filter((root) => root !== call.context.checkout);
}

/** Whether the job's command dies by the signal that has come to its call. */
async function isEndingToo({ group }: RunProcess): Promise<boolean> {
  await sleep(DYING_SECONDS);
  return group !== undefined && !isAlive(group);
}

class WaitWatch {
  readonly #call: Call;
  /** The marks of a call outside a job. It is refused at a change, since `resume` needs a job. */
  #ownTrees: LeftTrees | undefined;
  #hasWaited = false;
  /** Whether its last wait ended with the trees found unchanged, and not by giving up. */
  #hasPassed = false;
  #rewrittenScripts: (() => ShellScript[]) | undefined;

  constructor(call: Call) {
    this.#call = call;
  }

  /** Call it as a wait begins. `isOutage` is false for a short rest after a passing fault. */
  async begin(checkpoint: Checkpoint | undefined, isOutage: boolean): Promise<void> {
    const { settings } = this.#call;
    const run = jobRunOf(this.#call);
    this.#hasWaited = true;
    this.#hasPassed = false;
    if (run) {
      this.#rewrittenScripts ??= await watchScripts(run.live.process.pid);
      ignoreOurOutputInTrees(settings, [run]);
    }
    if (isOutage) await this.#mark(checkpoint);
  }

  /** Call it at each look that finds the gate shut. */
  async stillWaiting(checkpoint: Checkpoint | undefined): Promise<void> {
    this.#hasPassed = false;
    if (rootsOf(this.#call, checkpoint).length === 0) return;
    this.#handOverTrees();
    const run = jobRunOf(this.#call);
    if (!run || needsNewMarks(this.#call.settings, run)) await this.#mark(checkpoint);
  }

  /** A run that began while the database was unwritable gets its row late, and then keeps the marks. */
  #handOverTrees(): void {
    if (!this.#ownTrees) return;
    this.#call.run?.saveAgain();
    if (!jobRunOf(this.#call)) return;
    this.#call.run?.send({ type: "trees-left", trees: this.#ownTrees });
    this.#ownTrees = undefined;
  }

  async #mark(checkpoint: Checkpoint | undefined): Promise<void> {
    const call = this.#call;
    const run = jobRunOf(call);
    if (run && openCalls(run, "running").length > 0) return;
    const roots = rootsOf(call, checkpoint);
    if (roots.length === 0 || this.#ownTrees) return;
    const { ours = [call.settings.stateDir], isSingleCall } = call.context;
    // If the call has written nothing and no script follows it, only a switch of branch matters.
    const onlyBranch = (isSingleCall || call.job === undefined) && !checkpoint?.may_have_written;
    const trees = await markTrees(roots, { ours, onlyBranch });
    if (run) call.run?.send({ type: "trees-left", trees });
    else this.#ownTrees = trees;
  }

  /** The change that has been found already, for which the run waits until a person acts. */
  knownChange(): Blocker | undefined {
    const change = jobRunOf(this.#call)?.live.tree_change;
    return change && changeBlocker(change);
  }

  /** Call it when the gate is open, before any work. */
  async findChange(): Promise<Blocker | undefined> {
    const { settings } = this.#call;
    this.#handOverTrees();
    const run = jobRunOf(this.#call);
    if (!run) {
      const change = this.#ownTrees && await changeIn(settings, this.#ownTrees);
      this.#ownTrees = undefined;
      return change && { ...changeBlocker(change), passes: false };
    }
    const change = this.#call.run && await checkTrees(settings, this.#call.run);
    if (change) return changeBlocker(change);
    this.#hasPassed = true;
    if (this.#hasWaited) await checkNeighbours(settings, run);
  }

  /**
   * The call's last step. If the script that made the call must not go on, this has the job end its
   * command, and holds the script up until then. `isSignalled` is for a wait that a signal ends,
   * as the script's own `timeout` does.
   */
  async endRunIfUnsafe({ isSignalled = false } = {}): Promise<void> {
    const { settings, run, context } = this.#call;
    const live = this.#hasWaited && jobRunOf(this.#call)?.live;
    if (!live) return;
    const scripts = this.#rewrittenScripts?.() ?? [];
    const isUnchecked = isSignalled || !this.#hasPassed;
    const trees = context.sideBySide && isUnchecked ? live.left_trees : undefined;
    const change = trees && await changeIn(settings, trees);
    let what: string;
    if (scripts.length > 0) what = `${shortPath(scripts[0].path)} was rewritten`;
    else if (change) what = `${shortPath(change.root)} was changed`;
    else return;

    // After a shutdown nothing follows the call anyway, and the run must stay free to be parked.
    if (isSignalled && await isEndingToo(live.process)) return;
    // A shell that traps the job's SIGTERM would go on as soon as we had gone.
    using _signals = catchStop();
    const why = `${what} while the run waited, so what follows its call of claude was not run`;
    const isSaved = run?.send({ type: "unsafe", why }).saved;
    if (!isSaved) attempt(() => Deno.kill(live.process.pid, "SIGTERM"));
    const shells = [Deno.ppid, ...scripts.map(({ pid }) => pid)];
    for (let left = ENDING_SECONDS; left > 0 && shells.some(isAlive); left -= LOOK_SECONDS) {
      await sleep(LOOK_SECONDS);
    }
  }
}

const watches = new WeakMap<Call, WaitWatch>();

/** One watch lasts over all of a call's waits. */
export function waitWatchOf(call: Call): WaitWatch {
  const watch = watches.get(call) ?? new WaitWatch(call);
  watches.set(call, watch);
  return watch;
}
