// The good work that has gathered on a job's branch, as a person or a report sees it.

import { safeLine } from "../base/redact.ts";
import type { Commit } from "../git/commits.ts";
import type { BaseCommit } from "./base.ts";
import { git, records } from "./git.ts";
import { type Standing, standingOf } from "./merge.ts";
import { goodTip, readRefs, type Worktree } from "./worktree.ts";

const SUBJECT_LENGTH = 160;

/** The commits of `tip` that none of `earlier` has, oldest first and without merges. */
async function commitsOf(
  { checkout }: Worktree,
  tip: string,
  earlier: (string | undefined)[],
): Promise<Commit[]> {
  const flags = ["-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%H %s"];
  const without = earlier.flatMap((commit) => commit ? [`^${commit}`] : []);
  return records(await git(checkout, ["log", ...flags, tip, ...without, "--"])).map((entry) => {
    const space = entry.indexOf(" ");
    return { hash: entry.slice(0, space), subject: safeLine(entry.slice(space), SUBJECT_LENGTH) };
  });
}

/** The job's own commits since its good work ended at `mark`. Ask before they are landed. */
export async function gatheredSince(worktree: Worktree, mark?: string): Promise<Commit[]> {
  const refs = await readRefs(worktree);
  const tip = goodTip(refs);
  return tip ? await commitsOf(worktree, tip, [mark, refs.base]) : [];
}

export type Unlanded = Exclude<Standing, { kind: "nothing" }> & {
  commits: Commit[];
  /** Whether it would land exactly as it passed. */
  hasPassed: boolean;
};

/** The work that the base lacks, if there is any. */
export async function unlandedWork(
  worktree: Worktree,
  base: BaseCommit,
): Promise<Unlanded | undefined> {
  const refs = await readRefs(worktree);
  const standing = await standingOf(worktree, refs, base);
  if (standing.kind === "nothing") return undefined;
  const commits = await commitsOf(worktree, standing.tip, [base.commit]);
  const hasPassed = standing.kind === "work" && standing.hasBase && standing.tip === refs.good;
  return { ...standing, commits, hasPassed };
}
