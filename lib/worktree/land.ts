// Putting a job's gathered work on its base, or dropping it. Nothing here is ever forced.

import { shortPath } from "../base/files.ts";
import { unfinishedOperations } from "../git/git.ts";
import { type Base, type BaseCommit, fetchBase } from "./base.ts";
import { complaintOf, git, tryGit, workTreesOf } from "./git.ts";
import { keepOnBranch } from "./kept.ts";
import { standingOf } from "./merge.ts";
import { begin, setAside, startFrom } from "./work.ts";
import { goodTip, readRefs, setRef, type Worktree } from "./worktree.ts";

/** Someone else may move the base between our fetch and our push. */
const TRIES = 3;

async function fastForwardCheckout(path: string, commit: string): Promise<void> {
  const [operation] = await unfinishedOperations(path);
  if (operation) throw new Error(`a ${operation} is under way in ${shortPath(path)}`);
  const flags = ["--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash"];
  const merged = await tryGit(path, ["merge", ...flags, commit]);
  if (merged.code === 0) return;
  throw new Error(`git cannot bring ${shortPath(path)} forward: ${complaintOf(merged)}`);
}

async function moveBase(worktree: Worktree, base: Base, commit: string): Promise<void> {
  const { checkout, path } = worktree;
  if (base.upstream) {
    const { remote, ref } = base.upstream;
    // From the worktree, so that a pre-push hook sees the files that are pushed.
    const args = ["push", "--quiet", "--no-follow-tags", "--", remote, `${commit}:${ref}`];
    const pushed = await tryGit(path, args);
    if (pushed.code === 0) return;
    throw new Error(`the push to ${base.name} failed: ${complaintOf(pushed)}`);
  }
  const holder = (await workTreesOf(checkout)).find(({ branch }) => branch === base.ref);
  if (holder) return await fastForwardCheckout(holder.path, commit);
  // A fetch only fast-forwards, and it refuses a branch that is being rebased.
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head"];
  await git(checkout, ["fetch", ...flags, ".", `${commit}:${base.ref}`]);
}

/** The work with the base merged in. `check` runs in the worktree, and throws if it is not right. */
async function checkedCommit(
  worktree: Worktree,
  base: BaseCommit,
  check: () => Promise<void>,
): Promise<string> {
  const commit = await begin(worktree, base);
  try {
    if (commit !== (await readRefs(worktree)).good) await check();
  } finally {
    await setAside(worktree, "the check left it before a landing");
  }
  await setRef(worktree, "good", commit);
  return commit;
}

/**
 * Lands the work of a worktree that has nothing to set aside, and says whether there was any.
 * What has not passed as it would land is checked first. If this throws, the work stays.
 */
export async function land(
  worktree: Worktree,
  base: BaseCommit,
  check: () => Promise<void>,
  triesLeft = TRIES,
): Promise<boolean> {
  const { kind } = await standingOf(worktree, await readRefs(worktree), base);
  if (kind === "nothing") return false;
  const commit = await checkedCommit(worktree, base, check);
  try {
    await moveBase(worktree, base, commit);
  } catch (error) {
    const moved = await fetchBase(worktree.checkout, base).catch(() => base);
    if (moved.commit === base.commit || triesLeft === 1) throw error;
    await land(worktree, moved, check, triesLeft - 1);
    return true;
  }
  // From here on, taking this work out of the base again is a rewriting of the base.
  await setRef(worktree, "base", commit);
  return true;
}

/** Has a worktree with nothing to set aside start afresh. Gives the branch that keeps its work. */
export async function discard(worktree: Worktree, base: BaseCommit): Promise<string | undefined> {
  const tip = goodTip(await readRefs(worktree));
  if (!tip) return undefined;
  const why = "it was discarded";
  const kept = await keepOnBranch(worktree, { tree: `${tip}^{tree}`, parents: [tip], why });
  await startFrom(worktree, base.commit, base);
  await setRef(worktree, "start");
  return kept;
}
