// A run of a job with --worktree: ready the worktree, do the work, and land it or note it for review.

import { raise, raiseOnce } from "../../alert/outbox.ts";
import { formatDuration, HOUR, wait } from "../../base/clock.ts";
import { messageOf, UsageError } from "../../base/errors.ts";
import { waitForLock } from "../../base/lock.ts";
import { warn } from "../../base/output.ts";
import { findJob } from "../../db/jobs.ts";
import { jobKey, NOT_THE_SAME } from "../../db/schema.ts";
import { REFUSED } from "../../gate/gate.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { commandFor } from "../../run/alerts.ts";
import { StoredRun } from "../../run/stored_run.ts";
import {
  type Base,
  type BaseCommit,
  fetchBase,
  FetchFailed,
  findBase,
  knownBase,
} from "../../worktree/base.ts";
import { gatheredSince } from "../../worktree/gathered.ts";
import { commitAt } from "../../worktree/git.ts";
import { removeOldKept } from "../../worktree/kept.ts";
import { land } from "../../worktree/land.ts";
import { Conflict } from "../../worktree/merge.ts";
import { begin, isUnderWay, setAside } from "../../worktree/work.ts";
import { goodTip, readRefs, refName, type Worktree } from "../../worktree/worktree.ts";
import { runJobsCheck } from "../attempts/steps.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import type { Work } from "../tasks/run_tasks.ts";
import { cannotLandAlert, leftBehindAlert, setAsideAlert } from "./alerts.ts";
import { isOverOthersWork, willPark } from "./attempts.ts";
import { setAsideIn } from "./set_aside.ts";
import { noteCheck, noteUnlanded, worktreeLock } from "./state.ts";

/** `review --accept` may be running the check. */
const LOCK_SECONDS = HOUR;
/** A run's row keeps no more than these. */
const MOST_COMMITS = 100;

/**
 * Where the job's good work ends before a run. The run's commits come after that. With no work yet
 * it is "", since a run with no mark would take that of its restart.
 */
export async function markBranch(worktree: Worktree): Promise<string | undefined> {
  return await readRefs(worktree).then((refs) => goodTip(refs) ?? "", () => undefined);
}

/** Nothing has been done yet, so a job that may be late or repeated can try once more. */
async function fetchPatiently(job: RunningJob, checkout: string, base: Base): Promise<BaseCommit> {
  const { label, retry, catchUp, retryDelay } = job.options;
  try {
    return await fetchBase(checkout, base);
  } catch (error) {
    if (!(error instanceof FetchFailed) || !(retry || catchUp)) throw error;
    warn(`job ${label}: ${error.message}; trying once more in ${formatDuration(retryDelay)}`);
    await wait(retryDelay, job.stop);
    return await fetchBase(checkout, base);
  }
}

/** Does the work on top of what a parked run has left. Gives nothing if it must start afresh. */
async function continueParked(
  job: RunningJob,
  worktree: Worktree,
  { parked, doWork }: { parked: NonNullable<RunningJob["parked"]>; doWork(): Promise<Work> },
): Promise<Work | undefined> {
  job.parked = { id: parked.id, only: "in-worktree" };
  const work = await doWork();
  if (!isOverOthersWork(job)) return work;

  const earlier = new StoredRun(job.settings, parked.id);
  const branch = await setAside(worktree, "its run could not be continued");
  if (branch) earlier.send({ type: "set-aside", branch });
  const restarted = parked.only === "restarted";
  earlier.send({ type: "superseded", restarted });
  job.parked = undefined;
  // The command starts afresh only if its call was refused. Otherwise it might do its work twice.
  const wasRefused = job.tally.records.some(({ blocker }) => blocker?.reason === NOT_THE_SAME);
  if (restarted || !wasRefused || job.stop.aborted) return work;
  job.run.send({ type: "afresh" });
  job.tally = { ...job.tally, attempts: 0, records: [] };
}

async function continueOrBegin(
  job: RunningJob,
  worktree: Worktree,
  { base, doWork }: { base: Base; doWork(): Promise<Work> },
): Promise<Work> {
  const { parked } = job;
  if (parked && await isUnderWay(worktree)) {
    const work = await continueParked(job, worktree, { parked, doWork });
    if (work) return work;
  } else if (parked) {
    // Its conversation would go on without the work that it has done.
    const restarted = parked.only === "restarted";
    new StoredRun(job.settings, parked.id).send({ type: "superseded", restarted });
  }
  await setAsideIn(job, worktree, "it lay in the worktree as this run began");
  await begin(worktree, await fetchPatiently(job, worktree.checkout, base));
  return await doWork();
}

/** The run's result if the worktree cannot be readied, or the work cannot go on in it. */
function workAfter(error: unknown, label: string): Work {
  const cause = messageOf(error);
  warn(`job ${label}: ${cause}`);
  const nothing = { cause, leftovers: [], output: "", progressed: false, transient: false };
  if (error instanceof Conflict) {
    const hold = `${cause}; for what to do, run ${commandFor("review", label)}`;
    return { ...nothing, result: "deferred", hold, exit: { code: REFUSED, signal: null } };
  }
  return { ...nothing, result: "failed", exit: { code: 1, signal: null } };
}

async function checkBeforeLanding(job: RunningJob): Promise<void> {
  const { check } = job.options;
  if (!check) return;
  job.log.note("the work is checked with the base merged in");
  const { result } = await runJobsCheck(job, check, { env: {}, timeUsed: 0 });
  if (result.result !== "ok") throw new Error(`with the base merged in, ${result.cause}`);
}

/** Says whether the base now has all the work. */
async function landWork(job: RunningJob, worktree: Worktree, base: Base): Promise<boolean> {
  try {
    const current = await fetchPatiently(job, worktree.checkout, base);
    const hasLanded = await land(worktree, current, () => checkBeforeLanding(job));
    if (hasLanded) job.log.note(`landed on ${base.name}`);
    return true;
  } catch (error) {
    const cause = messageOf(error);
    job.log.note(`cannot land: ${cause}`);
    warn(`job ${worktree.label} cannot land: ${cause}`);
    if (job.stop.aborted) return false;
    raiseOnce(job.settings, jobKey(worktree.label, "land"), cannotLandAlert(worktree, cause));
    return false;
  }
}

async function afterWork(
  job: RunningJob,
  worktree: Worktree,
  base: Base,
  work: Work,
): Promise<Work> {
  const { settings, options, run, stop } = job;
  const parks = willPark(job, work);
  if (!parks && (await readRefs(worktree)).start) {
    await setAsideIn(job, worktree, `its run did not end well (${work.cause})`);
  }
  const { live, kept } = run.read();
  // A failure has an alert that names the branch, and so has the end of a job that fires once.
  const isRepeating = options.at === undefined;
  if (work.result === "deferred" && work.kept && live && !live.hold && isRepeating) {
    raise(settings, setAsideAlert(worktree, work.cause, kept));
  }
  const commits = await gatheredSince(worktree, live?.repository.reflog_mark);
  if (commits.length > 0) job.tally.commits = commits.slice(-MOST_COMMITS);
  // The tasks that are done land, though others have failed. Some may be from before a restart.
  const isGood = work.result === "ok" || work.progressed || commits.length > 0;
  const lands = options.land && isGood && !parks && !stop.aborted && !live?.hold;
  const cannotLand = lands && !await landWork(job, worktree, base);
  await noteUnlanded(settings, worktree, await knownBase(worktree.checkout, base));
  await removeOldKept(worktree);
  // What follows a run, such as a deployment, would expect the run's work to be there.
  const isSetAside = !options.tasks && work.kept !== undefined;
  const progressed = work.progressed && !cannotLand && !isSetAside;
  return { ...work, progressed };
}

/** A job has one worktree, so its move to another repository takes the earlier work out of sight. */
async function alertIfWorkIsLeftBehind(
  { settings }: RunningJob,
  worktree: Worktree,
): Promise<void> {
  const earlier = findJob(settings, worktree.label)?.worktree;
  const checkout = earlier?.to_review !== undefined && workTreeOf(earlier.folder);
  if (!checkout || checkout === worktree.checkout) return;
  const branch = refName(worktree, "branch");
  const there = await commitAt(checkout, branch).catch(() => undefined);
  // The work trees of one repository share their branches.
  if (there && there !== await commitAt(worktree.checkout, branch)) {
    raise(settings, leftBehindAlert(worktree, checkout));
  }
}

/** Readies the job's worktree, runs `doWork` there, and then lands the work or notes it for review. */
export async function workInWorktree(
  job: RunningJob,
  worktree: Worktree,
  doWork: () => Promise<Work>,
): Promise<Work> {
  const { settings, options: { label, folder } } = job;
  const failing = (error: unknown): Work => {
    if (error instanceof UsageError) throw error;
    return workAfter(error, label);
  };
  const base = await findBase(worktree.checkout, job.options.base);
  try {
    using lock = await waitForLock(worktreeLock(settings, worktree), LOCK_SECONDS);
    if (!lock) throw new Error("its worktree has been in use by a review for an hour");
    await alertIfWorkIsLeftBehind(job, worktree);
    job.save((was) => ({ ...was, worktree: { ...was.worktree, folder, base: job.options.base } }));
    await noteCheck(settings, worktree, job.options.check);
    const work = await continueOrBegin(job, worktree, { base, doWork }).catch(failing);
    return await afterWork(job, worktree, base, work);
  } catch (error) {
    return failing(error);
  }
}
