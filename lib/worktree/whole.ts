// Whether what a run has left in its worktree is simply more work on the job's branch.

import { safeLine } from "../base/redact.ts";
import { includedFiles, isRepository, type Position, untrackedFiles } from "./folder.ts";
import { contains, git, records } from "./git.ts";
import { readRefs, type Worktree } from "./worktree.ts";

const NAME_LENGTH = 200;

/** The line of `git diff-index` for a repository that was staged: it holds none of its files. */
const ADDED_REPOSITORY = /^:\d+ 160000 .*\t(.*)$/m;

/** A squashed merge or a popped stash leaves conflicts with no operation under way. */
async function fileInConflict({ path }: Worktree): Promise<string | undefined> {
  const [entry] = records(await git(path, ["ls-files", "-z", "--unmerged"]));
  return entry?.slice(entry.indexOf("\t") + 1);
}

async function stagedRepository({ path }: Worktree, start: string): Promise<string | undefined> {
  const added = await git(path, ["diff-index", "--cached", "--diff-filter=A", start, "--"]);
  return ADDED_REPOSITORY.exec(added)?.[1];
}

/** A file of the person's that would be pushed with this work, even if only in its history. */
async function exposedFile(
  worktree: Worktree,
  start: string,
  untracked: string[],
): Promise<string | undefined> {
  const included = new Set(await includedFiles(worktree));
  if (included.size === 0) return undefined;
  const added = ["-z", "--name-only", "--no-renames", "--diff-filter=A"];
  const log = ["log", "--format=", "--no-show-signature", ...added, `${start}..HEAD`, "--"];
  const committed = await git(worktree.path, log);
  const staged = await git(worktree.path, ["diff-index", "--cached", ...added, start, "--"]);
  return [...untracked, ...records(staged), ...records(committed)]
    .find((file) => included.has(file));
}

/** Why the work cannot be gathered, if it cannot. */
export async function whyNotWhole(
  worktree: Worktree,
  position: Position,
): Promise<string | undefined> {
  const { checkout, branch } = worktree;
  const [operation] = position.operations;
  if (operation) return `it left an unfinished ${operation.name}`;
  if (position.branch !== branch) return `it left the branch ${branch}`;
  const { start } = await readRefs(worktree);
  if (!start || !position.head || !await contains(checkout, position.head, start)) {
    return `it rewrote commits that ${branch} had before it began`;
  }

  const [untracked, conflicted, staged] = await Promise.all([
    untrackedFiles(worktree),
    fileInConflict(worktree),
    stagedRepository(worktree, start),
  ]);
  if (conflicted) return `it left a conflict in ${safeLine(conflicted, NAME_LENGTH)}`;
  const nested = untracked.find(isRepository) ?? staged;
  if (nested) {
    const where = safeLine(nested, NAME_LENGTH);
    return `it left a repository of its own in ${where}, which is not ignored`;
  }
  const exposed = await exposedFile(worktree, start, untracked);
  return exposed &&
    `it would commit your ${safeLine(exposed, NAME_LENGTH)}, which .worktreeinclude names`;
}
