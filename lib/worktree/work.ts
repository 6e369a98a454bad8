// One piece of work, which is all or nothing: it begins, and is then gathered or set aside.
// Each step saves before it removes, and the `start` ref goes last. So a step that was cut off at
// any point is made good by `setAside`, with which the next piece of work begins.

import { discard, shortPath, statOf } from "../base/files.ts";
import type { BaseCommit } from "./base.ts";
import {
  copyIncluded,
  copyIndex,
  hasChanges,
  includedFiles,
  isRepository,
  makeFolder,
  moveOut,
  positionOf,
  removeStaleLocks,
  requireBranchFree,
  untrackedFiles,
} from "./folder.ts";
import { contains, git, type GitOptions, gitOrNone, tryGit } from "./git.ts";
import { keepOnBranch } from "./kept.ts";
import { withBase } from "./merge.ts";
import { whyNotWhole } from "./whole.ts";
import { goodTip, readRefs, refName, setRef, type Worktree } from "./worktree.ts";

/** Without --sparse, git refuses a file that lies outside a sparse checkout. */
const ADD_ALL = ["add", "--all", "--sparse"];

/** Stages every file that is not ignored, and gives their tree. */
async function treeOfFiles(worktree: Worktree, options?: GitOptions): Promise<string> {
  const included = new Set(await includedFiles(worktree));
  const without = (await untrackedFiles(worktree))
    .filter((file) => isRepository(file) || included.has(file))
    .map((file) => `:(exclude,literal)${file}`);
  await git(worktree.path, [...ADD_ALL, "--", ".", ...without], options);
  return await git(worktree.path, ["write-tree"], options);
}

/** The tree of the files as they are now. Nothing is staged, since a check may look at the index. */
export async function snapshot(worktree: Worktree): Promise<string> {
  const index = copyIndex(worktree);
  try {
    return await treeOfFiles(worktree, { env: { GIT_INDEX_FILE: index } });
  } finally {
    discard(index);
  }
}

/** Puts the worktree on the job's branch, and both at `commit`. All else must have been saved. */
async function resetTo(worktree: Worktree, commit: string): Promise<void> {
  await git(worktree.path, ["symbolic-ref", "HEAD", refName(worktree, "branch")]);
  await git(worktree.path, ["reset", "--quiet", "--hard", "--no-recurse-submodules", commit]);
  // Repositories, and the files that only the .gitignore which has just gone was hiding.
  const left = await untrackedFiles(worktree);
  if (left.length > 0) moveOut(worktree, left);
}

/** Those of `heads` that have commits which `tip` lacks. */
async function aheadOf(
  { checkout }: Worktree,
  tip: string,
  heads: (string | undefined)[],
): Promise<string[]> {
  const ahead: string[] = [];
  for (const head of heads) if (head && !await contains(checkout, tip, head)) ahead.push(head);
  return ahead;
}

/**
 * Brings the worktree and its branch back to the last good work, and makes them if they are gone.
 * Gives the name of the branch that keeps the rest, if there was any.
 */
export async function setAside(worktree: Worktree, why: string): Promise<string | undefined> {
  await removeStaleLocks(worktree);
  const [lastHead, refs] = await Promise.all([requireBranchFree(worktree), readRefs(worktree)]);
  const tip = goodTip(refs) ?? lastHead;
  if (!tip) return undefined;
  // With its branch gone, every file in the worktree would look new.
  if (!refs.branch) await setRef(worktree, "branch", tip);
  const position = await positionOf(worktree);
  const isChanged = position?.isFilled && await hasChanges(worktree);

  const ahead = await aheadOf(worktree, tip, [lastHead, refs.branch]);
  let kept: string | undefined;
  if (isChanged) {
    const parents = [position.head ?? tip, ...ahead];
    kept = await keepOnBranch(worktree, { tree: await treeOfFiles(worktree), parents, why });
  } else if (ahead.length > 0) {
    kept = await keepOnBranch(worktree, { tree: `${ahead[0]}^{tree}`, parents: ahead, why });
  }

  if (!position) await makeFolder(worktree, tip);
  for (const { quit } of position?.operations ?? []) await tryGit(worktree.path, quit);
  const isAtTip = position?.isFilled && position.head === tip &&
    position.branch === worktree.branch;
  if (isChanged || !isAtTip) await resetTo(worktree, tip);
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
export async function beginAgain(worktree: Worktree): Promise<void> {
  await setRef(worktree, "start", refName(worktree, "branch"));
  await copyIncluded(worktree);
}

/** Whether work that was begun still lies in the worktree. */
export async function isUnderWay(worktree: Worktree): Promise<boolean> {
  const { start } = await readRefs(worktree);
  return start !== undefined && statOf(worktree.folder) !== undefined;
}

/** Takes the staged files back to `checkedTree`. Gives the branch that keeps the rest, if any. */
async function setAsideChecksOutput(
  worktree: Worktree,
  checkedTree: string,
): Promise<string | undefined> {
  const tree = await git(worktree.path, ["write-tree"]);
  if (tree === checkedTree) return undefined;
  const parents = [refName(worktree, "branch")];
  const kept = await keepOnBranch(worktree, { tree, parents, why: "its --check wrote it" });
  await git(worktree.path, ["read-tree", "--reset", "-u", checkedTree]);
  return kept;
}

/**
 * Adds the work that was begun to the job's good work, and commits what it left uncommitted, with
 * the person's hooks and signature. If this throws, the work is still to be set aside.
 * `checkedTree` is what its check was given. Gives the branch that keeps what the check wrote.
 */
export async function gather(
  worktree: Worktree,
  message: string,
  checkedTree?: string,
): Promise<string | undefined> {
  const { path } = worktree;
  const position = await positionOf(worktree);
  if (!position) throw new Error(`its worktree ${shortPath(path)} was removed or broken`);
  const why = await whyNotWhole(worktree, position);
  if (why) throw new Error(why);
  await git(path, ADD_ALL);
  const kept = checkedTree && await setAsideChecksOutput(worktree, checkedTree);
  const isCommitted = await gitOrNone(path, ["diff-index", "--cached", "--quiet", "HEAD"]) === "";
  if (!isCommitted) await git(path, ["commit", "--quiet", "--file=-"], { input: message });
  await setRef(worktree, "good", refName(worktree, "branch"));
  await setRef(worktree, "start");
  return kept;
}
