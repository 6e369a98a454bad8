// Deals with runs whose process went before they ended: they have vanished, or are parked.

import { now } from "../../base/clock.ts";
import { isLocked } from "../../base/lock.ts";
import { circuitStore } from "../../circuit/file.ts";
import { keyOf, openCircuits } from "../../circuit/state.ts";
import type { Settings } from "../../config/settings.ts";
import { isPaused, readJob, recentRuns } from "../../db/jobs.ts";
import { checkpointsOf, deadlineOf, isScheduledAnew } from "../../db/run_facts.ts";
import { findRun, jobOf, unfinishedRuns } from "../../db/runs.ts";
import type { ParkedRun, Run, UnfinishedRun } from "../../db/schema.ts";
import { waitUntilReaped } from "../../process/reaper.ts";
import type { RunContext } from "../../run/context.ts";
import { advance } from "../../run/machine.ts";
import { asItStands, noteIfGone } from "../../run/standing.ts";
import { StoredRun } from "../../run/stored_run.ts";
import { noteCommitsIfParked } from "../changes.ts";
import { holdForLeftovers, leftoversOf, repoBefore } from "../half_applied.ts";
import { afterRelease } from "../policy.ts";
import { askAboutHold, isHoldTicked } from "../questions/holds.ts";
import { type FiredJob, type StoredJob, storedJob } from "../state.ts";
import { setAsideAfter } from "../worktree/state.ts";

/** What a firing that holds its job's lock has found left by earlier ones. */
export interface Recovered {
  /** The job and its runs, once those that had lost their process are recorded as such. */
  stored: StoredJob;
  /** The parked run that `tick` has started this firing for. */
  restarted?: ParkedRun;
  /** The parked run whose conversations this firing's calls may continue. */
  toContinue?: RunContext["parked"];
}

function wasRestarted({ restart }: ParkedRun): boolean {
  return restart.restarted_at !== undefined;
}

/** Lifts a hold that a person has ticked in ASK.md, or writes its entry if a crash prevented that. */
async function syncHold({ settings, options, save }: FiredJob): Promise<void> {
  const job = readJob(settings, options.label);
  if (job.hold && isHoldTicked(settings, job)) save(afterRelease);
  if (job.hold?.unwritten) await askAboutHold(settings, job, "");
}

/** Whether this firing may continue a run's conversations. */
function isContinuable(run: Run, isHalfApplied: boolean): run is ParkedRun {
  if (run.state !== "parked" || checkpointsOf(run).length === 0) return false;
  // A script would begin again from its top, over the changes that it has left.
  if (isHalfApplied && !run.live.command.one_call) return false;
  return now() <= deadlineOf(run);
}

/** Records that an earlier run's process has gone, and ends it if it cannot stay parked. */
async function recordGone(settings: Settings, found: UnfinishedRun, held: boolean): Promise<void> {
  const stored = new StoredRun(settings, found.id);
  if (found.state !== "parked") stored.send({ type: "gone", held });
  await noteCommitsIfParked(settings, found.id);
  const run = stored.read();
  if (run?.state !== "parked") return;
  if (held && run.began_at !== undefined) stored.send({ type: "superseded", held });
  else if (now() > deadlineOf(run)) stored.send({ type: "tick", canWork: false });
}

/** Why this firing may do no other work than to continue that run, if that is so. */
function onlyToContinue(
  { options }: FiredJob,
  run: ParkedRun,
  isHalfApplied: boolean,
): "half-done" | "restarted" | undefined {
  if (isHalfApplied) return "half-done";
  return wasRestarted(run) && !options.retry ? "restarted" : undefined;
}

/** A firing's first step. It holds the job's lock, so any other unfinished run has lost its process. */
export async function recover(firing: FiredJob): Promise<Recovered> {
  const { settings, options: { label } } = firing;
  await syncHold(firing);
  const earlier = unfinishedRuns(settings).filter(({ job }) => job === label);
  for (const { state, live: { process } } of earlier) {
    // The command of a guard that was killed runs on for a few seconds.
    if (state !== "parked" && process.group) await waitUntilReaped(-process.group);
  }

  const leftovers = await leftoversOf(settings, label);
  const isHalfApplied = leftovers.length > 0;
  const continuable = earlier
    .map((run) => advance(run, { type: "gone" }, now()).run)
    .findLast((run) => isContinuable(run, isHalfApplied));
  // Changes that nobody is going to finish need a person.
  const held = isHalfApplied && !continuable;
  for (const run of earlier) {
    if (!continuable) await setAsideAfter(settings, run, "its run had no end");
    await recordGone(settings, run, held);
  }
  if (held) {
    const run = recentRuns(settings, readJob(settings, label)).at(-1);
    await holdForLeftovers(settings, { label, leftovers, cause: run?.reason, alertOf: { run } });
  } else if (!continuable && repoBefore(settings, label).read().snapshot) {
    repoBefore(settings, label).remove();
  }

  const stored = storedJob(settings, label);
  const toContinue = continuable &&
    { id: continuable.id, only: onlyToContinue(firing, continuable, isHalfApplied) };
  return { stored, restarted: stored.parked.find(wasRestarted), toContinue };
}

/** Whether a new firing does all that a parked run was to do, with no conversation to continue. */
function isMadeUpFor(run: ParkedRun): boolean {
  if (checkpointsOf(run).length > 0) return false;
  if (run.began_at === undefined) return wasRestarted(run);
  return run.live.command.one_call || run.live.command.retry;
}

/**
 * Once a firing waits or runs, the job's parked runs become part of its run, or end. Only the one
 * whose conversation may be continued stays parked, until a call shows whether it is the same call.
 */
export function takePlaceOfParked(settings: Settings, run: StoredRun, recovered: Recovered): void {
  for (const { id } of recovered.stored.parked) {
    const parked = findRun(settings, id);
    if (parked?.state !== "parked") continue;
    const stored = new StoredRun(settings, id);
    if (id === recovered.toContinue?.id) {
      if (wasRestarted(parked)) stored.send({ type: "restart", succeeded: true });
    } else if (isMadeUpFor(parked)) {
      run.takeOver(id);
    } else {
      stored.send({ type: "superseded" });
    }
  }
}

/** Whether a parked run's outage is over, and its job is not paused, held or scheduled anew. */
function canWork(settings: Settings, run: ParkedRun): boolean {
  const job = jobOf(settings, run);
  if (job && (job.hold || isPaused(job, now()) || isScheduledAnew(run, job))) return false;
  return !openCircuits(circuitStore(settings).read(), now())
    .some((circuit) => circuit.manual || keyOf(circuit) === run.wait.blocker.circuit);
}

/** For `tick`: records vanished runs and restarts parked ones. `start` asks a job's scheduler. */
export async function recoverRuns(
  settings: Settings,
  start: (label: string) => Promise<boolean>,
): Promise<void> {
  const started = new Set<string>();
  for (const found of unfinishedRuns(settings)) {
    // While a job fires, that firing recovers its earlier runs.
    if (isLocked(settings.paths.lock(found.live.process.lock))) continue;
    const standing = asItStands(settings, found);
    const isOver = !standing.live || now() > deadlineOf(standing);
    if (isOver) await setAsideAfter(settings, found, "its run had no end");
    const run = noteIfGone(settings, found);
    if (run.state !== "parked") continue;
    if (isOver) await noteCommitsIfParked(settings, run.id);
    const stored = new StoredRun(settings, run.id);
    const { effects, saved } = stored.send({ type: "tick", canWork: canWork(settings, run) });
    // A restart that is not on record would be asked for again at every tick.
    if (!effects?.includes("restart") || !saved) continue;
    if (run.job === undefined || started.has(run.job)) continue;
    started.add(run.job);
    if (!await start(run.job)) stored.send({ type: "restart", succeeded: false });
  }
}
