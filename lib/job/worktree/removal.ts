// Removing a job's worktree, for `unschedule` and `uninstall`. Work that has not landed stays.

import { raise } from "../../alert/outbox.ts";
import { messageOf } from "../../base/errors.ts";
import { shortPath } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import type { Job } from "../../db/schema.ts";
import { findBase, knownBase } from "../../worktree/base.ts";
import { moveOut, ownIgnoredFiles, removeFolder } from "../../worktree/folder.ts";
import { unlandedWork } from "../../worktree/gathered.ts";
import { keptBranches } from "../../worktree/kept.ts";
import { setAside } from "../../worktree/work.ts";
import { readRefs, REF_KINDS, setRef, type Worktree } from "../../worktree/worktree.ts";
import { ignoredFilesAlert } from "./alerts.ts";
import { storedWorktree, takeIfIdle } from "./state.ts";

export const WORKTREE_GOES = "with its ignored files. Work that has not landed stays on its branch";

/** True also if that cannot be found out, so that no work is deleted on a guess. */
async function hasUnlandedWork(worktree: Worktree, baseName?: string): Promise<boolean> {
  try {
    const base = await knownBase(worktree.checkout, await findBase(worktree.checkout, baseName));
    return await unlandedWork(worktree, base) !== undefined;
  } catch {
    return true;
  }
}

/** Gives the branches that stay. */
async function remove(worktree: Worktree, baseName?: string): Promise<string[]> {
  await setAside(worktree, "its job was removed");
  const kept = (await keptBranches(worktree)).map(({ name }) => name);
  if (!(await readRefs(worktree)).branch) return kept;
  await removeFolder(worktree);
  if (await hasUnlandedWork(worktree, baseName)) return [worktree.branch, ...kept];
  for (const kind of REF_KINDS) await setRef(worktree, kind);
  return kept;
}

/** Never throws. Gives what the person should be told, if anything. */
export async function removeWorktree(settings: Settings, job: Job): Promise<string | undefined> {
  try {
    const worktree = await storedWorktree(job);
    if (!worktree) return undefined;
    using lock = await takeIfIdle(settings, worktree);
    if (!lock) {
      return `${job.label} is at work, so its worktree stays: ${shortPath(worktree.path)}\n` +
        `Work that does not land will be on the branch ${worktree.branch}`;
    }
    const branches = await remove(worktree, job.worktree?.base);
    if (branches.length === 0) return undefined;
    const heading = `Work of ${job.label} that has not landed is kept in ${
      shortPath(worktree.checkout)
    }, on:`;
    return [heading, ...branches].join("\n  ");
  } catch (error) {
    return `The worktree and the branches of ${job.label} stay: ${messageOf(error)}`;
  }
}

/** For a job that is about to be removed unasked: its result may lie in an ignored file. */
export async function keepIgnoredFiles(settings: Settings, job: Job): Promise<void> {
  const worktree = await storedWorktree(job);
  if (!worktree) return;
  using lock = await takeIfIdle(settings, worktree);
  if (!lock) throw new Error(`${job.label} is at work`);
  const files = await ownIgnoredFiles(worktree);
  if (files.length === 0) return;
  raise(settings, ignoredFilesAlert(worktree, files, moveOut(worktree, files)));
}
