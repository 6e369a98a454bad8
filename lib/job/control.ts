// What a person does to a job: pause it, resume it, stop its runs, or remove it.

import { now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { waitForLock } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { forgetJob, updateJob } from "../db/jobs.ts";
import { type AlertedNeed, endNeed, lastingNeeds, saveNeed } from "../db/needs.ts";
import { runsStartedBy } from "../db/runs.ts";
import { jobKey, type UnfinishedRun } from "../db/schema.ts";
import { standingRuns } from "../run/standing.ts";
import { StoredRun } from "../run/stored_run.ts";
import { afterRelease } from "./policy.ts";

/** A run that is told to end kills its command 5 s later, and then needs time to record that. */
const STOP_SECONDS = 15;

/** Takes what has been alerted of a job off the list of what needs the person, and gives it. */
export function dismissNeeds(settings: Settings, label: string): AlertedNeed[] {
  const needs = lastingNeeds(settings, jobKey(label, ""));
  for (const need of needs) {
    // A failure is alerted again if it recurs. A warning stays dismissed, since it may be intended.
    if (need.kind === "failed" || need.kind === "unfinished") {
      endNeed(settings, need.key);
      forgetAlerted(settings, need.key);
    } else {
      saveNeed(settings, { ...need, dismissed: true });
    }
  }
  return needs;
}

/** The job's run that waits for a person, because its work tree was changed. */
export function changedRunOf(settings: Settings, label: string): UnfinishedRun | undefined {
  return standingRuns(settings).find(({ job, live }) => job === label && live.tree_change);
}

/**
 * Ends a job's pause, hold, streak and back-off, and lets its run go on in a work tree that has
 * changed. Says whether that was saved.
 */
export function resumeJob(settings: Settings, label: string): boolean {
  return updateJob(settings, label, (job) => {
    const changed = changedRunOf(settings, label);
    if (changed) new StoredRun(settings, changed.id).send({ type: "resume" });
    return { ...afterRelease(job), paused: undefined };
  }).saved;
}

/** Says whether it was saved. */
export function pauseJob(settings: Settings, label: string, until?: number): boolean {
  return updateJob(settings, label, (job) => ({ ...job, paused: { at: now(), until } })).saved;
}

async function endProcess(
  { paths }: Settings,
  { live: { process } }: UnfinishedRun,
): Promise<void> {
  attempt(() => Deno.kill(process.pid, "SIGTERM"));
  using lock = await waitForLock(paths.lock(process.lock), STOP_SECONDS);
  if (!lock) attempt(() => Deno.kill(process.pid, "SIGKILL"));
}

/** Ends those of a job's runs that `which` picks, with their processes. Gives them as they were. */
export async function stopRuns(
  settings: Settings,
  label: string,
  which: (run: UnfinishedRun) => boolean = () => true,
): Promise<UnfinishedRun[]> {
  const runs = standingRuns(settings).filter((run) => run.job === label && which(run));
  for (const run of runs) {
    const { saved } = new StoredRun(settings, run.id).send({ type: "stop" });
    if (!saved) throw new Error(`${label} is not stopped, since its state could not be saved`);
    // The jobs that it has started end with it, and `tick` must not restart them.
    for (const { id } of runsStartedBy(settings, run.id)) {
      new StoredRun(settings, id).send({ type: "stop" });
    }
    if (run.state !== "parked") await endProcess(settings, run);
  }
  return runs;
}

/** Forgets a job. A run of it that has begun, and still has its process, is left to finish. */
export async function retire(settings: Settings, label: string): Promise<void> {
  await stopRuns(settings, label, (run) => run.began_at === undefined || run.state === "parked");
  if (!forgetJob(settings, label)) throw new Error(`The state of ${label} cannot be removed`);
}
