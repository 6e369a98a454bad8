// One piece of work, which is all or nothing: it begins, and is then gathered or set aside.
// Each step saves before it removes, and the `start` ref goes last. So a step that was cut off at
// any point is made good by `setAside`, with which the next piece of work begins.

import { shortPath, statOf } from "../base/files.ts";
import type { BaseCommit } from "./base.ts";
import {
  type Contents,
  contentsOf,
  copyIncluded,
  makeFolder,
  moveOut,
  removeStaleLocks,
  requireBranchFree,
} from "./folder.ts";
import { contains, git, records, tryGit } from "./git.ts";
import { keepOnBranch } from "./kept.ts";
import { withBase } from "./merge.ts";
import { goodTip, readRefs, refName, setRef, type Worktree } from "./worktree.ts";

/** Stages every file that is not ignored. A repository inside this one cannot be staged. */
async function stageAll({ path }: Worktree, { untracked }: Contents): Promise<void> {
  const repositories = untracked.filter((file) => file.endsWith("/"));
  await git(path, [
    "add",
    "--all",
    "--",
    ".",
    ...repositories.map((it) => `:(exclude,literal)${it}`),
  ]);
}

/** Puts the worktree on the job's branch, and both at `commit`. All else must have been saved. */
async function resetTo(worktree: Worktree, commit: string): Promise<void> {
  await git(worktree.path, ["symbolic-ref", "HEAD", refName(worktree, "branch")]);
  await git(worktree.path, ["reset", "--quiet", "--hard", "--no-recurse-submodules", commit]);
  // Repositories, and the files that only the .gitignore which has just gone was hiding.
  const left = records(
    await git(worktree.path, ["ls-files", "-z", "--others", "--exclude-standard"]),
  );
  if (left.length > 0) moveOut(worktree, left);
}

/** Keeps on a branch all that `tip` lacks, if there is any. `heads` may have commits that it lacks. */
async function keepRest(
  worktree: Worktree,
  found: { tip: string; heads: (string | undefined)[]; contents?: Contents; why: string },
): Promise<string | undefined> {
  const { tip, heads, contents, why } = found;
  const parents: string[] = [];
  for (const head of heads) {
    if (head && !await contains(worktree.checkout, tip, head)) parents.push(head);
  }
  if (!contents?.isFilled || contents.isClean) {
    if (parents.length === 0) return undefined;
    return await keepOnBranch(worktree, { tree: `${parents[0]}^{tree}`, parents, why });
  }
  await stageAll(worktree, contents);
  const tree = await git(worktree.path, ["write-tree"]);
  return await keepOnBranch(worktree, { tree, parents: [contents.head ?? tip, ...parents], why });
}

/**
 * Brings the worktree and its branch back to the last good work, and makes them if they are gone.
 * Gives the name of the branch that keeps the rest, if there was any.
 */
export async function setAside(worktree: Worktree, why: string): Promise<string | undefined> {
  await removeStaleLocks(worktree);
  const lastHead = await requireBranchFree(worktree);
  const refs = await readRefs(worktree);
  const tip = goodTip(refs) ?? lastHead;
  if (!tip) return undefined;
  // With its branch gone, every file in the worktree would look new.
  if (!refs.branch) await setRef(worktree, "branch", tip);
  const contents = await contentsOf(worktree);
  const kept = await keepRest(worktree, { tip, heads: [lastHead, refs.branch], contents, why });

  if (!contents) await makeFolder(worktree, tip);
  for (const { quit } of contents?.operations ?? []) await tryGit(worktree.path, quit);
  const isInPlace = contents?.isFilled && contents.isClean && contents.head === tip &&
    contents.branch === worktree.branch;
  if (!isInPlace) await resetTo(worktree, tip);
  if (refs.start) await setRef(worktree, "start");
  return kept;
}

/** Moves a worktree that has nothing to set aside, and its branch, to `commit`. */
export async function startFrom(
  worktree: Worktree,
  commit: string,
  base: BaseCommit,
): Promise<void> {
  const refs = await readRefs(worktree);
  await setRef(worktree, "start", commit);
  if (refs.base !== base.commit) await setRef(worktree, "base", base.commit);
  if (refs.good && commit === base.commit) await setRef(worktree, "good");
  if (!refs.branch) await makeFolder(worktree, commit);
  if (refs.branch !== commit) await resetTo(worktree, commit);
}

/**
 * Readies a worktree that has nothing to set aside: the good work so far, with the base merged in.
 * Gives the commit that it is then at.
 */
export async function begin(worktree: Worktree, base: BaseCommit): Promise<string> {
  const start = await withBase(worktree, await readRefs(worktree), base);
  await startFrom(worktree, start, base);
  if (!statOf(worktree.folder)) {
    const subfolder = worktree.folder.slice(worktree.path.length + 1);
    throw new Error(
      `${base.name} has no folder ${subfolder}; commit it, or start the job elsewhere`,
    );
  }
  await copyIncluded(worktree);
  return start;
}

/** Like `begin`, for a run's later work, which stays with the base that the run began on. */
export function beginAgain(worktree: Worktree): Promise<void> {
  return setRef(worktree, "start", refName(worktree, "branch"));
}

/** Whether work that was begun still lies in the worktree. */
export async function isUnderWay(worktree: Worktree): Promise<boolean> {
  const { start } = await readRefs(worktree);
  return start !== undefined && statOf(worktree.folder) !== undefined;
}

/** Why this is not simply more work on the job's branch, if it is not. */
function whyNotWhole(worktree: Worktree, contents: Contents): string | undefined {
  const [operation] = contents.operations;
  if (operation) return `it left an unfinished ${operation.name}`;
  if (contents.branch !== worktree.branch) return `it left the branch ${worktree.branch}`;
  const repository = contents.untracked.find((file) => file.endsWith("/"));
  return repository && `it left a repository of its own in ${repository}, which is not ignored`;
}

/**
 * Adds the work that was begun to the job's good work, and commits what it left uncommitted, with
 * the person's hooks and signature. If this throws, the work is still to be set aside.
 */
export async function gather(worktree: Worktree, message: string): Promise<void> {
  const contents = await contentsOf(worktree);
  if (!contents) throw new Error(`its worktree ${shortPath(worktree.path)} was removed or broken`);
  const why = whyNotWhole(worktree, contents);
  if (why) throw new Error(why);
  const { start } = await readRefs(worktree);
  if (!start || !contents.head || !await contains(worktree.checkout, contents.head, start)) {
    throw new Error(`it rewrote commits that ${worktree.branch} had before it began`);
  }
  if (!contents.isClean) {
    await stageAll(worktree, contents);
    const { code } = await tryGit(worktree.path, ["diff", "--cached", "--quiet"]);
    if (code !== 0) await git(worktree.path, ["commit", "--quiet", "--file=-"], { input: message });
  }
  await setRef(worktree, "good", refName(worktree, "branch"));
  await setRef(worktree, "start");
}
