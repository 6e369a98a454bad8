// The branches that keep work which was set aside or discarded.

import { DAY, localDay, now } from "../base/clock.ts";
import { git, tryGit } from "./git.ts";
import type { Worktree } from "./worktree.ts";

export const KEPT_DAYS = 30;

/** The author of a kept branch's last commit. Keeping must not fail for want of a name or a key. */
const KEEPER = "claude-quota-guard";
const SUBJECT_START = "Set aside: ";

function prefixOf({ name }: Worktree): string {
  return `guard-kept/${name}/`;
}

/** Makes a branch that ends in `tree`, and gives its name. It runs no hook. */
export async function keepOnBranch(
  worktree: Worktree,
  { tree, parents, why }: { tree: string; parents: string[]; why: string },
): Promise<string> {
  const env: Record<string, string> = {};
  for (const role of ["GIT_AUTHOR", "GIT_COMMITTER"]) {
    env[`${role}_NAME`] = KEEPER;
    env[`${role}_EMAIL`] = `${KEEPER}@localhost`;
    env[`${role}_DATE`] = `@${now()} +0000`;
  }
  const parentFlags = [...new Set(parents)].flatMap((parent) => ["-p", parent]);
  const args = ["commit-tree", "--no-gpg-sign", ...parentFlags, tree];
  const commit = await git(worktree.checkout, args, { env, input: `${SUBJECT_START}${why}\n` });
  const branch = `${prefixOf(worktree)}${localDay(now())}-${commit.slice(0, 7)}`;
  await git(worktree.checkout, ["update-ref", `refs/heads/${branch}`, commit]);
  return branch;
}

export interface KeptBranch {
  name: string;
  at: number;
  /** Why it was set aside, or the subject of a person's later commit. */
  why: string;
  /** Whether its last commit is still the one that we made. */
  isUntouched: boolean;
}

/** Oldest first. */
export async function keptBranches(worktree: Worktree): Promise<KeptBranch[]> {
  const fields = ["refname:lstrip=2", "committerdate:unix", "committername", "subject"];
  const format = `--format=${fields.map((field) => `%(${field})`).join("%00")}`;
  const args = ["for-each-ref", "--sort=committerdate", format, `refs/heads/${prefixOf(worktree)}`];
  return (await git(worktree.checkout, args)).split("\n").filter(Boolean).map((line) => {
    const [name, at, committer, subject] = line.split("\0");
    const why = subject.replace(SUBJECT_START, "");
    return { name, at: Number(at), why, isUntouched: committer === KEEPER };
  });
}

/** A branch that a person has committed on stays, and git spares one that is checked out. */
export async function removeOldKept(worktree: Worktree): Promise<void> {
  const old = (await keptBranches(worktree))
    .filter(({ at, isUntouched }) => isUntouched && now() - at > KEPT_DAYS * DAY);
  if (old.length === 0) return;
  await tryGit(worktree.checkout, ["branch", "-D", ...old.map(({ name }) => name)]);
}
