// A firing that comes while a run of its job is under way, or just as one has ended.

import { now } from "../../base/clock.ts";
import { attempt } from "../../base/errors.ts";
import { type Lock, tryLockOrDoWithout, waitForLock } from "../../base/lock.ts";
import { storedCircuit } from "../../call/outage.ts";
import { readJob } from "../../db/jobs.ts";
import type { UnfinishedRun } from "../../db/schema.ts";
import { askGate } from "../../gate/gate.ts";
import { isAlive } from "../../process/reaper.ts";
import { modelOf } from "../environment.ts";
import type { JobOptions } from "../options.ts";
import { decideByPolicy, starterOf } from "../policy.ts";
import { atTerminal, type FiredJob, lineOf, type StoredJob } from "../state.ts";

/** A run that is told to end is killed within 5 s. */
const GIVE_WAY_SECONDS = 15;
/** Commands such as `status` hold a job's lock for an instant, to see whether it is free. */
const GLANCE_SECONDS = 0.3;
/** A scheduler starts a firing that it had held back within this time of the run's end. */
const HELD_BACK_SECONDS = 20;

/**
 * Takes the lock that lets one run of a job exist at a time, or gives undefined. A run that only
 * waits, for an outage that does not stop this firing, is ended to make way for it.
 */
export async function takeJobLock(
  firing: FiredJob,
  underWay: UnfinishedRun | undefined,
): Promise<Lock | undefined> {
  const path = firing.settings.paths.lock(firing.files.lock);
  const lock = tryLockOrDoWithout(path);
  if (lock) return lock;
  if (!underWay || !isAlive(underWay.live.process.pid)) {
    return await waitForLock(path, GLANCE_SECONDS);
  }
  if (!await canWorkInstead(firing, underWay)) return undefined;
  attempt(() => Deno.kill(underWay.live.process.pid, "SIGTERM"));
  return await waitForLock(path, GIVE_WAY_SECONDS);
}

/** Whether this firing is free of the outage that a run waits for, as with a new token or model. */
async function canWorkInstead(firing: FiredJob, waiter: UnfinishedRun): Promise<boolean> {
  const { settings, options, account } = firing;
  const circuit = waiter.state === "waiting" ? waiter.wait.blocker.circuit : undefined;
  const job = readJob(settings, options.label);
  if (!circuit || decideByPolicy(job, options, now()).action !== "run") return false;

  const model = modelOf(options.command);
  const hasSameAccount = (waiter.account ?? account.id) === account.id;
  const hasSameModel = (waiter.live.command.model ?? null) === model;
  // With the same account and model, what cut the waiter would cut this firing too.
  const cutBy = hasSameAccount && hasSameModel ? circuit : undefined;
  const decision = await askGate(settings, { ...starterOf(firing, job), model, cutBy });
  // Once the circuit has closed, the waiter goes on by itself.
  const isStillOpen = storedCircuit(settings, circuit) !== undefined;
  return isStillOpen && !decision.blocker && !decision.fallback;
}

function isStartedAsService(): boolean {
  return Deno.env.has("INVOCATION_ID") || Deno.env.has("XPC_SERVICE_NAME");
}

/** A script may fire a job once for each item, with another input or command line each time. */
function bringsOtherWork(options: JobOptions, { job }: StoredJob): boolean {
  const input = process.getBuiltinModule("node:fs").fstatSync(0);
  if (input.isFIFO() || input.isFile()) return true;
  return job.line !== undefined && String(job.line.words) !== String(lineOf(options).words);
}

/**
 * systemd, and perhaps launchd, hold back a firing that falls within a run, and start it as that run
 * ends. After a run that had waited, this would do the same work twice in a row. After `stop`, it
 * would undo the stop.
 */
export function wasHeldBack(options: JobOptions, stored: StoredJob): boolean {
  const last = stored.runs.at(-1);
  if (last?.ended_at === undefined || stored.skipped || atTerminal()) return false;
  // With --degrade-after 0, a start right after a failure is taken for the scheduler's own retry.
  const isRetry = last.state !== "ok" && options.degradeAfter === 0;
  const endedAfterWait = last.waited !== undefined && ["ok", "failed"].includes(last.state) &&
    !isRetry;
  if (!endedAfterWait && last.state !== "stopped") return false;

  const outlastedPeriod = last.ended_at - last.at >= (options.expectEvery ?? Infinity);
  const hasJustEnded = Math.abs(now() - last.ended_at) <= HELD_BACK_SECONDS;
  return hasJustEnded && (isStartedAsService() || outlastedPeriod) &&
    !bringsOtherWork(options, stored);
}
