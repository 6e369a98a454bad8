// Whether a job's run may begin, and its wait until it may.

import { formatDuration, now } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { latestConversationHere } from "../../claude/continuation.ts";
import { database } from "../../db/database.ts";
import { readJob } from "../../db/jobs.ts";
import { deadlineOf } from "../../db/run_facts.ts";
import type { Blocker } from "../../db/schema.ts";
import { askGate, withOverflow } from "../../gate/gate.ts";
import type { OwnRun } from "../../run/stored_run.ts";
import { waitOut } from "../../run/wait.ts";
import { afterWait } from "../cadence.ts";
import { findProgram } from "../environment.ts";
import { whyNotContinued } from "../one_off.ts";
import type { JobOptions } from "../options.ts";
import { decideByPolicy, quotaPolicyFor, starterOf } from "../policy.ts";
import { accountOfJob, atTerminal, type FiredJob, type StoredJob } from "../state.ts";
import { hasOpenTask } from "../tasks/task_list.ts";
import { type Recovered, takePlaceOfParked } from "./recovery.ts";
import { isRepoTaken, repoBusy } from "./repo_lock.ts";

export interface JobDecision {
  blocker?: Blocker;
  /** It has failed so often that it is diagnosed instead of run. */
  diagnoses?: boolean;
}

/** The key of the circuit that stopped the job's last run, if that was on the same account. */
function lastCircuitMet({ parked, runs }: StoredJob, account: string): string | undefined {
  const last = parked.at(-1) ?? runs.at(-1);
  if (last?.account !== account) return undefined;
  return last.state === "parked" ? last.wait.blocker.circuit : last.circuit;
}

/** Whether a run waits for what the gate has put in its way, or is skipped. */
function waitsFor({ reason }: Blocker, { expectEvery, catchUp = 0 }: JobOptions): boolean {
  if (catchUp === 0) return false;
  if (reason !== "no-spare") return true;
  // Waiting for spare quota is pointless if the next firing would look again in that time.
  const firesAgainSoon = expectEvery !== undefined && expectEvery <= catchUp;
  return !firesAgainSoon && !atTerminal();
}

/** Asks the failure policy, then the gate, and then whether the job's --repo is free. */
export async function decideOnJob(
  firing: FiredJob,
  { stored }: Recovered,
  startBy = 0,
): Promise<JobDecision> {
  const { settings, options, account } = firing;
  const job = readJob(settings, options.label);
  const byPolicy = decideByPolicy(job, options, now());
  if (byPolicy.action === "skip") return { blocker: byPolicy.blocker };
  const takenFurther = whyNotContinued(firing, job);
  if (takenFurther) return { blocker: takenFurther };

  const starter = { ...starterOf(firing, job), cutBy: lastCircuitMet(stored, account.id) };
  const gate = await askGate(settings, starter, quotaPolicyFor(options, stored.runs));
  // A run starts in spite of the plan's limit if its calls can pay, which a diagnosis never does.
  const payer = options.overflow && byPolicy.action === "run"
    ? { job: job.label, dollars: options.overflow, deadline: options.catchUp && startBy }
    : undefined;
  const { blocker, overflow } = withOverflow(settings, gate, payer);
  // A list with nothing to do needs no quota, and must not look as if it were starved of it.
  const needsNoQuota = blocker?.reason === "no-spare" && options.tasks &&
    !await hasOpenTask(options.tasks);
  if (blocker && !overflow && !needsNoQuota) {
    return { blocker: { ...blocker, passes: waitsFor(blocker, options) } };
  }

  if (await isRepoTaken(firing)) return { blocker: repoBusy(firing) };
  return { diagnoses: byPolicy.action === "explain" };
}

/** `first` is the decision that has made it wait, and the result is the one that ends the wait. */
export async function waitToStart(
  firing: FiredJob,
  { run, recovered, first }: { run: OwnRun; recovered: Recovered; first: JobDecision },
): Promise<JobDecision> {
  const { settings, options } = firing;
  const deadline = deadlineOf(run.initial);
  // A `claude --continue` in this run means the conversation that is the latest now.
  const latest = latestConversationHere() ?? "";
  // This throws if the command does not exist, which is better learnt now than after the wait.
  findProgram(options.command[0]);
  if (first.blocker) {
    const { reason } = first.blocker;
    const longest = formatDuration(deadline - now());
    warn(`job ${options.label} is waiting (reason=${reason}), for ${longest} at most`);
  }
  const decision = await waitOut(settings, first, {
    id: run.id,
    run,
    deadline,
    storeBlocker(blocker): void {
      database(settings).write(() => {
        firing.noteFired();
        run.send({ type: "blocked", blocker, latest });
        takePlaceOfParked(settings, run, recovered);
      });
    },
    async askAgain(): Promise<JobDecision> {
      // The person may log in to another account while it waits.
      firing.account = await accountOfJob(options);
      return await decideOnJob(firing, recovered, deadline);
    },
  });
  firing.save((job) => afterWait(job, now()));
  return decision;
}
