// A job's worktree between its runs: finding it, taking a turn in it, and what is noted of it.

import { messageOf } from "../../base/errors.ts";
import { type Lock, tryLock } from "../../base/lock.ts";
import { warn } from "../../base/output.ts";
import { fingerprint } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { forgetAlerted } from "../../db/alerted.ts";
import { findJob, updateJob } from "../../db/jobs.ts";
import { unfinishedRuns } from "../../db/runs.ts";
import { type Job, jobKey, type Run } from "../../db/schema.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { waitUntilReaped } from "../../process/reaper.ts";
import { asItStands, standingRuns } from "../../run/standing.ts";
import { StoredRun } from "../../run/stored_run.ts";
import { type BaseCommit, findBase, knownBase } from "../../worktree/base.ts";
import { type Unlanded, unlandedWork } from "../../worktree/gathered.ts";
import { setAside } from "../../worktree/work.ts";
import { readRefs, setRef, type Worktree, worktreeFor } from "../../worktree/worktree.ts";
import { fileNameOf } from "../label.ts";

/** Throws if `folder` is in no repository. */
export async function worktreeOf(label: string, folder: string): Promise<Worktree> {
  // These are fine in a file's name, but git refuses them in a branch's.
  const reserved = /\.\.|\.$|\.lock$/.test(label) ? label : undefined;
  return worktreeFor(label, await fileNameOf(label, "scheduler", reserved), folder);
}

/** The worktree that a job has run in, if it has one. */
export async function storedWorktree({ label, worktree }: Job): Promise<Worktree | undefined> {
  return worktree && await worktreeOf(label, worktree.folder);
}

/** Whoever changes a worktree holds this. The job's own lock is also held by a run that waits. */
export function worktreeLock({ paths }: Settings, { name }: Worktree): string {
  return paths.lock(`worktree-${name}`);
}

/** The lock, unless it is taken or a run other than `over` has work in the worktree. */
export async function takeIfIdle(
  settings: Settings,
  worktree: Worktree,
  over?: Run,
): Promise<Lock | undefined> {
  for (const run of unfinishedRuns(settings).filter(({ job }) => job === worktree.label)) {
    // The command of a guard that was killed runs on for a few seconds.
    const { group } = run.live.process;
    if (group && !asItStands(settings, run).live) await waitUntilReaped(-group);
  }
  const lock = tryLock(worktreeLock(settings, worktree));
  const isInUse = standingRuns(settings).some(({ id, job, began_at }) =>
    job === worktree.label && began_at !== undefined && id !== over?.id
  );
  if (!isInUse) return lock;
  lock?.[Symbol.dispose]();
}

/** Whether the job's good work was judged by another --check than this one, or by none. */
export async function isNewCheck(
  settings: Settings,
  { label }: Worktree,
  check: string | undefined,
): Promise<boolean> {
  return check !== undefined &&
    findJob(settings, label)?.worktree?.check !== await fingerprint(check);
}

/** Call it before `check` judges any work. What has passed another check has to pass again. */
export async function noteCheck(
  settings: Settings,
  worktree: Worktree,
  check: string | undefined,
): Promise<void> {
  if (await isNewCheck(settings, worktree, check)) await setRef(worktree, "good");
  const noted = check && await fingerprint(check);
  if (findJob(settings, worktree.label)?.worktree?.check === noted) return;
  updateJob(settings, worktree.label, (job) => (
    { ...job, worktree: job.worktree && { ...job.worktree, check: noted } }
  ));
}

/** Looks at what waits for review, and notes that for `status`, which starts no git. */
export async function noteUnlanded(
  settings: Settings,
  worktree: Worktree,
  base: BaseCommit,
): Promise<Unlanded | undefined> {
  const { label } = worktree;
  const work = await unlandedWork(worktree, base);
  const noted = findJob(settings, label)?.worktree;
  const to_review = work?.commits.length;
  if (noted && noted.to_review !== to_review) {
    updateJob(settings, label, (job) => ({ ...job, worktree: { ...noted, to_review } }));
  }
  if (!work) forgetAlerted(settings, jobKey(label, "land"));
  return work;
}

/**
 * For a run that has lost its process and will not go on: sets its work aside, and notes the
 * branch on the run, for its alert. If that fails, the job's next run does it.
 */
export async function setAsideAfter(settings: Settings, run: Run, why: string): Promise<void> {
  const job = run.job === undefined ? undefined : findJob(settings, run.job);
  if (!job?.worktree || run.began_at === undefined) return;
  try {
    const worktree = await worktreeOf(job.label, job.worktree.folder);
    using lock = await takeIfIdle(settings, worktree, run);
    if (!lock) return;
    const branch = (await readRefs(worktree)).start && await setAside(worktree, why);
    const stored = new StoredRun(settings, run.id);
    if (branch) stored.send({ type: "set-aside", branch });
    // With --retry the run starts again, and first compares its trees with how it left them.
    stored.send({ type: "tree-reset", root: workTreeOf(worktree.path) ?? worktree.path });
    // The tasks that it had finished are ticked, and their work waits for review.
    const base = await findBase(worktree.checkout, job.worktree.base);
    await noteUnlanded(settings, worktree, await knownBase(worktree.checkout, base));
  } catch (error) {
    warn(`The work of job ${job.label} stays in its worktree for now: ${messageOf(error)}`);
  }
}

/** Sets aside work that no run will come back for, as after --worktree was taken off its job. */
export async function setAsideAbandoned(settings: Settings, worktree: Worktree): Promise<void> {
  using lock = tryLock(worktreeLock(settings, worktree));
  const hasRun = unfinishedRuns(settings).some(({ job }) => job === worktree.label);
  if (!lock || hasRun || !(await readRefs(worktree)).start) return;
  await setAside(worktree, "its run was not continued");
}
