// How a job's gathered work stands to its base. Nothing here touches a file or moves a ref.

import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import type { BaseCommit } from "./base.ts";
import { complaintOf, contains, git, gitOrNone, records, treeOf, tryGit } from "./git.ts";
import { goodTip, type Refs, type Worktree } from "./worktree.ts";

const FILES_NAMED = 5;
/** Bounds on the search for a squashed pull request. One that is missed is shown as a conflict. */
const MOST_PATHS = 500;
const MOST_CANDIDATES = 30;

/** The gathered work and the base cannot be put together without a person. */
export class Conflict extends Error {
  /** The shell command with which a person begins to mend it. */
  readonly fix: string;

  constructor(message: string, { path }: Worktree, gitArguments: string) {
    super(message);
    this.fix = `git -C ${shellWord(path)} ${gitArguments}`;
  }
}

export type Standing =
  /** The base has all the work, or once had it. */
  | { kind: "nothing" }
  /** `tree` is what the base would become. */
  | { kind: "work"; tip: string; tree: string; hasBase: boolean }
  | { kind: "conflict"; tip: string; conflict: Conflict };

/** The tree that merging would give, and the files that are in conflict in it. */
async function merge(
  checkout: string,
  ours: string,
  theirs: string,
): Promise<{ tree: string; isClean: boolean; files: string[] }> {
  const flags = ["--write-tree", "--name-only", "--no-messages", "-z"];
  const merged = await tryGit(checkout, ["merge-tree", ...flags, ours, theirs]);
  const [tree, ...files] = records(merged.stdout);
  if (!tree) throw new Error(`git cannot merge in ${shortPath(checkout)}: ${complaintOf(merged)}`);
  return { tree, isClean: merged.code === 0, files };
}

/**
 * Whether an earlier commit of the base had all the work, as a squashed pull request does. What the
 * base has changed or reverted since then is neither a conflict nor work to do again.
 */
async function wasOnceMerged(checkout: string, tip: string, base: string): Promise<boolean> {
  const diff = ["diff", "--name-only", "--no-renames", "-z", `${base}...${tip}`, "--"];
  const paths = records(await git(checkout, diff)).slice(0, MOST_PATHS)
    .map((file) => `:(literal)${file}`);
  const list = ["rev-list", "--first-parent", "--reverse", base, `^${tip}`, "--", ...paths];
  const candidates = (await git(checkout, list)).split("\n").filter(Boolean);
  for (const commit of candidates.slice(0, MOST_CANDIDATES)) {
    const { tree, isClean } = await merge(checkout, tip, commit);
    if (isClean && tree === await treeOf(checkout, commit)) return true;
  }
  return false;
}

export async function standingOf(
  worktree: Worktree,
  refs: Refs,
  base: BaseCommit,
): Promise<Standing> {
  const { checkout, branch } = worktree;
  const tip = goodTip(refs);
  if (!tip || await contains(checkout, base.commit, tip)) return { kind: "nothing" };

  // Merging would bring back the commits that were taken out of the base.
  const earlier = refs.base;
  const isRewritten = earlier && !await contains(checkout, base.commit, earlier) &&
    await contains(checkout, tip, earlier);
  if (isRewritten) {
    if (await treeOf(checkout, tip) === await treeOf(checkout, earlier)) return { kind: "nothing" };
    const message = `${branch} was built on commits that ${base.name} does not have`;
    const fix = `rebase --onto ${shellWord(base.name)} ${earlier.slice(0, 12)}`;
    return { kind: "conflict", tip, conflict: new Conflict(message, worktree, fix) };
  }

  const { tree, isClean, files } = await merge(checkout, tip, base.commit);
  if (isClean && tree === await treeOf(checkout, base.commit)) return { kind: "nothing" };
  const hasBase = await contains(checkout, tip, base.commit);
  if (!hasBase && await wasOnceMerged(checkout, tip, base.commit)) return { kind: "nothing" };
  if (!isClean) {
    const named = files.slice(0, FILES_NAMED).join(", ") +
      (files.length > FILES_NAMED ? ", …" : "");
    const message = `${branch} conflicts with ${base.name} in ${safeLine(named, 200)}`;
    const fix = `merge ${shellWord(base.name)}`;
    return { kind: "conflict", tip, conflict: new Conflict(message, worktree, fix) };
  }
  return { kind: "work", tip, tree, hasBase };
}

/** A commit that has both the gathered work and the base. Throws a Conflict if there can be none. */
export async function withBase(worktree: Worktree, refs: Refs, base: BaseCommit): Promise<string> {
  const standing = await standingOf(worktree, refs, base);
  if (standing.kind === "conflict") throw standing.conflict;
  if (standing.kind === "nothing") return base.commit;
  const { tip, tree, hasBase } = standing;
  if (hasBase) return tip;
  // Unlike `git commit`, this command does not read the setting itself.
  const signs = await gitOrNone(worktree.checkout, ["config", "--type=bool", "commit.gpgSign"]);
  const flags = [...signs === "true" ? ["-S"] : [], "-p", tip, "-p", base.commit];
  const input = `Merge ${base.name} into ${worktree.branch}\n`;
  return await git(worktree.checkout, ["commit-tree", ...flags, tree], { input });
}
