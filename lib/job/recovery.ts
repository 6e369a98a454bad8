// Runs that did not end by themselves: those that vanished, are parked, or are stopped by a person.

import { raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { isLocked, waitForLock } from "../base/lock.ts";
import { circuitStore } from "../circuit/file.ts";
import { keyOf, openCircuits } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { Stored } from "../db/database.ts";
import { forgetJob, isPaused, readJob, recentRuns, updateJob } from "../db/jobs.ts";
import { unfinishedRuns } from "../db/runs.ts";
import { type Job, jobKey, type Run } from "../db/schema.ts";
import { leftoversSince, type Snapshot } from "../git/leftovers.ts";
import { waitUntilReaped } from "../process/reaper.ts";
import type { RunContext } from "../run/context.ts";
import { advance, checkpointsOf, deadlineOf } from "../run/machine.ts";
import { asItStands, goneEvent, noteIfGone, StoredRun } from "../run/stored_run.ts";
import { heldAlert, leftoverList } from "./alerts.ts";
import { afterRelease, halfApplied } from "./policy.ts";
import { askAboutHold, isHoldTicked } from "./questions/questions.ts";
import { type Firing, type StoredJob, storedJob } from "./state.ts";

/** A run that is told to end is killed 5 s later. */
const STOP_SECONDS = 15;

/** With --repo, the repository as it was before the attempt that has not been judged yet. */
interface RepoBefore {
  snapshot?: Snapshot;
  ours: string[];
  ask_file: string;
}

export function repoBefore(settings: Settings, label: string): Stored<RepoBefore> {
  return new Stored<RepoBefore>(settings, `snapshot/${label}`, () => ({ ours: [], ask_file: "" }));
}

async function leftoversOf(settings: Settings, label: string): Promise<string[]> {
  const { snapshot, ours } = repoBefore(settings, label).read();
  return snapshot ? await leftoversSince(snapshot, ours) : [];
}

/** Holds a job whose run, now over, has left `leftovers`. */
async function holdForLeftovers(
  settings: Settings,
  { run, leftovers, quietly }: { run: Run; leftovers: string[]; quietly?: boolean },
): Promise<void> {
  const before = repoBefore(settings, run.job!);
  const hold = {
    at: now(),
    reason: halfApplied(run.reason),
    ask_file: before.read().ask_file,
    unwritten: true,
  };
  const { result: job } = updateJob(settings, run.job!, (job) => {
    before.remove();
    if (!quietly) raise(settings, heldAlert({ ...job, hold }, run, leftovers));
    return { ...job, hold };
  });
  await askAboutHold(settings, job, leftoverList(leftovers));
}

/** What a firing that holds its job's lock has found left by earlier ones. */
export interface Recovered {
  stored: StoredJob;
  /** The parked run that `tick` has started this firing for. */
  restarted?: Run;
  /** The parked run whose conversations this firing's calls may continue. */
  parked?: RunContext["parked"];
}

export async function recover({ settings, options, save }: Firing): Promise<Recovered> {
  const { label } = options;
  const known = readJob(settings, label);
  if (known.hold && isHoldTicked(settings, known)) save((job) => released(settings, job));
  if (known.hold?.unwritten) await askAboutHold(settings, known, "");
  const earlier = unfinishedRuns(settings).filter(({ job }) => job === label);
  for (const { state, live } of earlier) {
    if (state !== "parked" && live!.group) await waitUntilReaped(-live!.group);
  }
  const leftovers = await leftoversOf(settings, label);
  const isHalfDone = leftovers.length > 0;
  // A script would begin again on top of the work that is half applied.
  const canGoOn = (run: Run): boolean =>
    run.state === "parked" && checkpointsOf(run).length > 0 && now() <= deadlineOf(run) &&
    (!isHalfDone || run.live!.one_call);
  const kept = earlier.map((run) => advance(run, goneEvent(settings, run), now()).run).findLast(
    canGoOn,
  );
  const held = isHalfDone && !kept;
  for (const found of earlier) {
    const run = new StoredRun(settings, found);
    if (found.state !== "parked") run.send({ ...goneEvent(settings, found), held });
    const { state, began_at } = run.read()!;
    if (state !== "parked") continue;
    if (held && began_at !== undefined) run.send({ type: "superseded", held });
    else if (now() > deadlineOf(run.read()!)) run.send({ type: "tick", canWork: false });
  }
  if (held) {
    const run = recentRuns(settings, known).at(-1) ?? earlier[0];
    await holdForLeftovers(settings, { run: { ...run, job: label }, leftovers });
  } else if (!kept && repoBefore(settings, label).read().snapshot) {
    repoBefore(settings, label).remove();
  }
  const stored = storedJob(settings, label);
  const restarted = stored.parked.find(({ live }) => live!.restarted_at !== undefined);
  const mustBeSame = kept?.live?.restarted_at !== undefined && !options.retry;
  const only = isHalfDone ? "half-done" : mustBeSame ? "restarted" : undefined;
  return { stored, restarted, parked: kept && { id: kept.id, only } };
}

/** A firing that waits or runs takes the place of the parked runs that have no conversation. */
export function takePlaceOfParked(settings: Settings, run: StoredRun, before: Recovered): void {
  for (const { id, began_at, live } of before.stored.parked) {
    const parked = new StoredRun(settings, id);
    if (parked.read()?.state !== "parked") continue;
    const wasRestarted = live!.restarted_at !== undefined;
    if (id === before.parked?.id) {
      if (wasRestarted) parked.send({ type: "restart", succeeded: true });
      continue;
    }
    const repeatsNothing = checkpointsOf(parked.read()!).length === 0 &&
      (began_at === undefined ? wasRestarted : live!.one_call || live!.retry);
    if (repeatsNothing) run.takeOver(id);
    else parked.send({ type: "superseded" });
  }
}

/** The job once a person has dealt with its hold or its streak. Call it while updating the job. */
export function released(settings: Settings, job: Job): Job {
  forgetAlerted(settings, jobKey(job.label, "then"));
  return afterRelease(job);
}

/** Ends a job's pause, hold, streak and back-off. Says whether that was saved. */
export function resumeJob(settings: Settings, label: string): boolean {
  return updateJob(settings, label, (job) => ({ ...released(settings, job), paused: undefined }))
    .saved;
}

/** Says whether it was saved. */
export function pauseJob(settings: Settings, label: string, until?: number): boolean {
  return updateJob(settings, label, (job) => ({ ...job, paused: { at: now(), until } })).saved;
}

/** The watchdog's part. `start` has a job's scheduler start it, and says whether it did. */
export async function recoverRuns(
  settings: Settings,
  start: (label: string) => Promise<boolean>,
): Promise<void> {
  const runs = unfinishedRuns(settings);
  const open = openCircuits(circuitStore(settings).read(), now());
  const started = new Set<string>();
  for (const found of runs) {
    // A job that is firing sees to its own.
    if (isLocked(settings.paths.lock(found.live!.lock))) continue;
    const { job: label } = found;
    const { state, live } = noteIfGone(settings, found);
    if (state !== "parked") continue;
    const job = label === undefined ? undefined : readJob(settings, label);
    const canWork = !(job && (isPaused(job, now()) || job.hold)) &&
      !open.some((circuit) => circuit.manual || keyOf(circuit) === live!.blocker?.circuit);
    const run = new StoredRun(settings, found.id);
    const { effects, saved } = run.send({ type: "tick", canWork });
    if (!effects?.includes("restart") || !saved || started.has(label!)) continue;
    started.add(label!);
    if (!await start(label!)) run.send({ type: "restart", succeeded: false });
  }
}

/** Ends those of a job's runs that `which` picks, with their processes. Gives them as they were. */
export async function stopRuns(
  settings: Settings,
  label: string,
  which: (run: Run) => boolean = () => true,
): Promise<Run[]> {
  const runs = unfinishedRuns(settings).filter(({ job }) => job === label)
    .map((run) => asItStands(settings, run)).filter((run) => run.live && which(run));
  for (const run of runs) {
    if (!new StoredRun(settings, run.id).send({ type: "stop" }).saved) {
      throw new Error(`${label} is not stopped, since its state could not be saved`);
    }
    if (run.state === "parked") continue;
    attempt(() => Deno.kill(run.live!.pid, "SIGTERM"));
    using lock = await waitForLock(settings.paths.lock(run.live!.lock), STOP_SECONDS);
    if (!lock) attempt(() => Deno.kill(run.live!.pid, "SIGKILL"));
  }
  return runs;
}

/** After `stop`: holds the job if the run has left its repository half changed, and says how. */
export async function holdIfHalfDone(settings: Settings, run: Run): Promise<string[]> {
  const leftovers = await leftoversOf(settings, run.job!);
  const stopped = { ...run, reason: "it was stopped" };
  if (leftovers.length === 0) repoBefore(settings, run.job!).remove();
  else await holdForLeftovers(settings, { run: stopped, leftovers, quietly: true });
  return leftovers;
}

/** Forgets a job, and stops those of its runs that are not under way. */
export async function retire(settings: Settings, label: string): Promise<void> {
  await stopRuns(
    settings,
    label,
    ({ began_at, state }) => began_at === undefined || state === "parked",
  );
  if (!forgetJob(settings, label)) throw new Error(`The state of ${label} cannot be removed`);
}
