// How a job's gathered work stands to its base. Nothing here touches a file or moves a ref.

import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import type { BaseCommit } from "./base.ts";
import { complaintOf, contains, git, gitOrNone, records, treeOf, tryGit } from "./git.ts";
import { goodTip, type Refs, type Worktree } from "./worktree.ts";

const FILES_NAMED = 5;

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
  /** Merging the work into the base would change nothing. */
  | { kind: "nothing" }
  /** `tree` is what the base would become. */
  | { kind: "work"; tip: string; tree: string; hasBase: boolean }
  | { kind: "conflict"; tip: string; conflict: Conflict };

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

  const flags = ["--write-tree", "--name-only", "--no-messages", "-z"];
  const merged = await tryGit(checkout, ["merge-tree", ...flags, tip, base.commit]);
  const [tree, ...files] = records(merged.stdout);
  if (!tree) throw new Error(`git cannot merge in ${shortPath(checkout)}: ${complaintOf(merged)}`);
  if (merged.code !== 0) {
    const named = files.slice(0, FILES_NAMED).join(", ") +
      (files.length > FILES_NAMED ? ", …" : "");
    const message = `${branch} conflicts with ${base.name} in ${safeLine(named, 200)}`;
    const fix = `merge ${shellWord(base.name)}`;
    return { kind: "conflict", tip, conflict: new Conflict(message, worktree, fix) };
  }
  if (tree === await treeOf(checkout, base.commit)) return { kind: "nothing" };
  return { kind: "work", tip, tree, hasBase: await contains(checkout, tip, base.commit) };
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
