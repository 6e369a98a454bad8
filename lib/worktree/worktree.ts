// A job's worktree: its names, and the refs that hold all its state. No step relies on anything
// else, so whatever a crash has left, the next run reads where things stand from git.

import { UsageError } from "../base/errors.ts";
import { realPath, shortPath, userPath } from "../base/files.ts";
import { REPOSITORY_VARIABLES } from "../config/variables.ts";
import { workTreeOf } from "../git/leftovers.ts";
import { git } from "./git.ts";

export interface Worktree {
  label: string;
  /** The label as it can stand in a branch's name. */
  name: string;
  /** The top of the person's checkout, and of the job's own. */
  checkout: string;
  path: string;
  /** Where the job's command runs. */
  folder: string;
  /** `guard/NAME`. */
  branch: string;
}

/** Claude refuses to write under ~/.claude and .git, so neither can hold a worktree. */
export function worktreesFolder(): string {
  return userPath("~/.local/share/claude-quota-guard/worktrees");
}

/** Whether a folder lies in the worktree of some job. */
export function isInWorktree(folder: string): boolean {
  const roots = [worktreesFolder(), realPath(worktreesFolder())];
  return roots.some((root) => root && folder.startsWith(`${root}/`));
}

/** The top of the person's checkout, for a job that is started in `jobFolder`. */
export function checkoutOf(jobFolder: string): string {
  // A git hook that starts us sets these, and they would send all of git to the person's index.
  for (const variable of REPOSITORY_VARIABLES) Deno.env.delete(variable);
  const checkout = workTreeOf(jobFolder);
  if (checkout) return checkout;
  throw new UsageError(
    `Cannot use --worktree in ${shortPath(jobFolder)}: it is not in a git repository. ` +
      "Start the job in one",
  );
}

/** It may not have been made yet. */
export function worktreeFor(label: string, name: string, jobFolder: string): Worktree {
  const checkout = checkoutOf(jobFolder);
  const path = `${worktreesFolder()}/${name}`;
  const subfolder = (realPath(jobFolder) ?? jobFolder).slice(checkout.length);
  return { label, name, checkout, path, folder: path + subfolder, branch: `guard/${name}` };
}

/** The commit that each of a job's refs is at. */
export interface Refs {
  /** The job's branch. */
  branch?: string;
  /** Where the work that has not been judged yet began. It exists only while there may be some. */
  start?: string;
  /** The last commit that passed as good. It also brings back a branch that was deleted. */
  good?: string;
  /** The base as it was last merged in, which shows when the base has been rewritten. */
  base?: string;
}

export const REF_KINDS = ["branch", "start", "good", "base"] as const;

export function refName({ name, branch }: Worktree, kind: keyof Refs): string {
  return kind === "branch" ? `refs/heads/${branch}` : `refs/guard/${name}/${kind}`;
}

export async function readRefs(worktree: Worktree): Promise<Refs> {
  const names = REF_KINDS.map((kind) => refName(worktree, kind));
  const args = ["for-each-ref", "--format=%(refname) %(objectname)", ...names];
  const lines = (await git(worktree.checkout, args)).split("\n");
  const refs: Refs = {};
  for (const kind of REF_KINDS) {
    refs[kind] = lines.find((line) => line.startsWith(`${refName(worktree, kind)} `))?.split(
      " ",
    )[1];
  }
  // Our own branch never comes without one of these.
  if (refs.branch && !refs.base && !refs.start) {
    const { branch } = worktree;
    throw new Error(
      `the branch ${branch} is not this job's; rename it: git branch -m ${branch} NAME`,
    );
  }
  return refs;
}

/** With no `commit`, the ref is removed. */
export async function setRef(worktree: Worktree, kind: keyof Refs, commit?: string): Promise<void> {
  const ref = refName(worktree, kind);
  await git(worktree.checkout, ["update-ref", ...commit ? [ref, commit] : ["-d", ref]]);
}

/** The end of the job's gathered work, without whatever has not been judged. */
export function goodTip({ start, branch, good }: Refs): string | undefined {
  return start ?? branch ?? good;
}
