// How a run left a work tree when it began to wait, and what has changed there since.

import { statOf } from "../base/files.ts";
import { fingerprint } from "../base/text.ts";
import { statusOf, unfinishedOperations } from "./git.ts";
import { contentMark, isNeitherOursNorOutput } from "./leftovers.ts";

/** A mark is stored with its run, so the files past these share one entry. */
const MOST_FILES = 200;
const OTHER_FILES = "other files";

export interface TreeMark {
  root: string;
  /** The branch that HEAD is on or, if it is on none, its commit. */
  branch: string;
  /** Absent if only the branch matters. */
  work?: TreeWork;
}

interface TreeWork {
  commit?: string;
  /** The merges and the like that are under way. */
  operations: string[];
  /** Each uncommitted file, with a mark of its content and of what is staged. */
  files: [path: string, mark: string][];
}

/** What the guard and its jobs' output write, which is nobody's change. */
export interface Unwatched {
  paths: string[];
  /** By `fileIdentity`. */
  outputs: string[];
}

function watches(root: string, { paths, outputs }: Unwatched): (path: string) => boolean {
  const counts = isNeitherOursNorOutput(paths, outputs);
  return (path) => counts(`${root}/${path}`);
}

function shortName(commit = "none"): string {
  return commit.slice(0, 10);
}

export async function markTree(root: string, unwatched: Unwatched): Promise<Required<TreeMark>> {
  const [status, operations] = await Promise.all([statusOf(root), unfinishedOperations(root)]);
  const isWatched = watches(root, unwatched);
  const files: TreeWork["files"] = [];
  for (const { path, status: letters, onlyStaged = "" } of status.changes) {
    if (!isWatched(path)) continue;
    const content = await contentMark(`${root}/${path}`, files.length);
    files.push([path, `${letters} ${onlyStaged} ${content}`]);
  }
  const others = files.splice(MOST_FILES);
  if (others.length > 0) files.push([OTHER_FILES, await fingerprint(JSON.stringify(others))]);
  const branch = status.branch ?? `the detached commit ${shortName(status.head)}`;
  return { root, branch, work: { commit: status.head, operations, files } };
}

function workChanges(was: TreeWork, now: TreeWork, isWatched: (path: string) => boolean): string[] {
  const changes: string[] = [];
  if (was.commit !== now.commit) {
    changes.push(`the commit was ${shortName(was.commit)}, and is now ${shortName(now.commit)}`);
  }
  if (String(was.operations) !== String(now.operations)) {
    changes.push(`a ${now.operations[0] ?? was.operations[0]} was begun or ended`);
  }
  const before = new Map(was.files);
  const after = new Map(now.files);
  for (const path of new Set([...after.keys(), ...before.keys()])) {
    if (before.get(path) === after.get(path) || !isWatched(path)) continue;
    changes.push(after.has(path) ? `changed: ${path}` : `no longer has the run's change: ${path}`);
  }
  return changes;
}

/**
 * Where other runs have worked, commits prove nothing. What counts is an uncommitted change that is
 * new, in a file that `isWatched`.
 */
function uncommittedChanges(
  was: TreeWork,
  now: TreeWork,
  isWatched: (path: string) => boolean,
): string[] {
  const stillChanged = new Set(now.files.map(([path]) => path));
  const mayBeCommitted = (path: string): boolean =>
    was.commit !== now.commit && !stillChanged.has(path);
  const files = was.files.filter(([path]) => !mayBeCommitted(path));
  return workChanges({ ...now, files }, now, isWatched);
}

/**
 * Each difference in a few words. It throws if the tree cannot be read. `isOtherRuns` is for a tree
 * in which other runs have worked, and says whether a file is their work.
 */
export async function changesSince(
  was: TreeMark,
  unwatched: Unwatched,
  isOtherRuns?: (path: string) => boolean,
): Promise<string[]> {
  const { root } = was;
  if (!statOf(`${root}/.git`)) throw new Error("it is gone");
  const now = await markTree(root, unwatched);
  const moved = `it was on ${was.branch}, and is now on ${now.branch}`;
  const ofBranch = was.branch === now.branch ? [] : [moved];
  if (!was.work) return ofBranch;
  const isWatched = watches(root, unwatched);
  const ofWork = isOtherRuns
    ? uncommittedChanges(was.work, now.work, (path) => isWatched(path) && !isOtherRuns(path))
    : workChanges(was.work, now.work, isWatched);
  return [...ofBranch, ...ofWork];
}
