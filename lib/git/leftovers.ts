// What a run left behind in a git repository and what it took away, by a snapshot from before it.

import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { basename, dirname, realPath, statOf } from "../base/files.ts";
import { fingerprint } from "../base/text.ts";
import { fileIdentity } from "../process/output_files.ts";
import {
  gitLog,
  type GitStatus,
  reflogOf,
  refsOf,
  rootOf,
  statusOf,
  unfinishedOperations,
} from "./git.ts";

/** Past these, a file is compared by its size and time, and not by its content. */
const HASHED_BYTES = 1024 * 1024;
const HASHED_FILES = 2000;

export interface Snapshot {
  root: string;
  /** Each changed or untracked file, with a mark of its content. */
  changes: [string, string][];
  /** The files with a version that only the index has, with its blob. */
  staged: [string, string][];
  /** The commits that HEAD, the branches and the stash were at. */
  tips: string[];
  /** The branch that HEAD was on or, if it was on none, its commit. */
  branch?: string;
  detached?: string;
  /** Each branch and tag, with its object. */
  refs: [string, string][];
  /** Each stash's commit. */
  stashes: string[];
  /** The merges and the like that were under way. */
  operations: string[];
  /** The length of HEAD's reflog. */
  moves?: number;
}

/** A mark of the content of the file that is at `index` in a snapshot's changes. */
export async function contentMark(path: string, index: number): Promise<string> {
  const info = attempt(() => Deno.lstatSync(path));
  if (!info) return "deleted";
  if (info.isSymlink) return Deno.readLinkSync(path);
  // git shows a submodule or a nested repository as one entry, whatever has changed inside it.
  if (statOf(`${path}/.git`) && await rootOf(path).catch(() => "") === path.replace(/\/$/, "")) {
    return await markOf(await readSnapshot(path));
  }
  const bytes = index < HASHED_FILES && info.isFile && info.size <= HASHED_BYTES &&
    attempt(() => Deno.readFileSync(path));
  return `${info.mode} ${info.size} ${bytes ? await fingerprint(bytes) : Number(info.mtime)}`;
}

/** `counts` is given each changed file's absolute path. */
async function readSnapshot(
  folder: string,
  counts: (file: string) => boolean = () => true,
): Promise<Snapshot> {
  const root = await rootOf(folder);
  const [status, refs, stash, operations] = await Promise.all([
    statusOf(root),
    refsOf(root),
    reflogOf(root, "refs/stash"),
    unfinishedOperations(root),
  ]);
  const { branch, head } = status;
  const changed = status.changes.filter(({ path }) => counts(`${root}/${path}`));
  const changes: Snapshot["changes"] = [];
  for (const [index, { path }] of changed.entries()) {
    changes.push([path, await contentMark(`${root}/${path}`, index)]);
  }
  const stashes = stash.map(([commit]) => commit);
  const branches = refs.filter(([name]) => name.startsWith("refs/heads/"));
  return {
    root,
    changes,
    staged: changed.flatMap(({ path, onlyStaged }) => onlyStaged ? [[path, onlyStaged]] : []),
    tips: [...head ? [head] : [], ...branches.map(([, commit]) => commit), ...stashes],
    branch,
    detached: branch ? undefined : head,
    refs,
    stashes,
    operations,
    moves: head ? (await reflogOf(root, "HEAD")).length : 0,
  };
}

/** Equal for equal states, by whatever way the repository came to them. */
function markOf({ moves: _, ...state }: Snapshot): Promise<string> {
  // A linked work tree shares its branches and stash with others, in which a person goes on working.
  const isLinked = statOf(`${state.root}/.git`)?.isFile;
  const own = { ...state, tips: state.tips.slice(0, 1), refs: [], stashes: [] };
  return fingerprint(JSON.stringify(isLinked ? own : state));
}

export function takeSnapshot(folder: string): Promise<Snapshot> {
  return readSnapshot(folder).catch((error) => {
    throw new UsageError(
      `Cannot use --repo ${folder}: ${messageOf(error)}. Give the folder of a git repository`,
    );
  });
}

/** A test for the files that are neither among `ours` nor under one of them. */
export function isNotAmong(ours: string[]): (file: string) => boolean {
  const paths = ours.flatMap((path) => [
    realPath(path) ?? path,
    `${realPath(dirname(path))}/${basename(path)}`,
  ]);
  return (file) => !paths.some((own) => file === own || file.startsWith(`${own}/`));
}

/** The root of the work tree that holds a folder, if any. Quicker than asking git. */
export function workTreeOf(folder: string): string | undefined {
  for (let at = realPath(folder) ?? folder;; at = dirname(at)) {
    if (statOf(`${at}/.git`)) return at;
    if (at === dirname(at)) return undefined;
  }
}

/** A test for the files that are neither among `ours` nor, by `fileIdentity`, among `outputs`. */
export function isNeitherOursNorOutput(
  ours: string[],
  outputs: string[],
): (file: string) => boolean {
  const isTheirs = isNotAmong(ours);
  return (file) => {
    const info = statOf(file);
    return isTheirs(file) && !(info && outputs.includes(fileIdentity(info)));
  };
}

/** A fingerprint of the state of a folder's work tree, if it has one, without `ours` and `outputs`. */
export async function treeMark(
  folder: string,
  ours: string[],
  outputs: string[] = [],
): Promise<string | undefined> {
  if (!workTreeOf(folder)) return undefined;
  const counts = isNeitherOursNorOutput(ours, outputs);
  return await readSnapshot(folder, counts).then(markOf).catch(() => "unreadable");
}

/** The files in the commits that were made here since `before`, as against those pulled in. */
async function committedSince(
  { root, moves }: Snapshot,
  { head }: GitStatus,
): Promise<Set<string>> {
  const reflog = head ? await reflogOf(root, "HEAD") : [];
  const commits = reflog.slice(0, Math.max(0, reflog.length - (moves ?? 0)))
    .filter(([, why]) => why.startsWith("commit")).map(([commit]) => commit);
  const names = ["--no-walk", "--format=", "--name-only", "--no-renames", "--root"];
  return new Set(commits.length > 0 ? await gitLog(root, names, commits) : []);
}

/** The files that were changed, and those whose earlier changes have gone without a commit. */
async function fileLeftovers(before: Snapshot, now: GitStatus, ours: string[]): Promise<string[]> {
  const { root } = before;
  const counts = isNotAmong(ours);
  const current = new Map(now.changes.map((change) => [change.path, change]));
  const [earlier, staged] = [new Map(before.changes), new Map(before.staged)];
  const committed = await committedSince(before, now);
  const found = now.changes.filter(({ path }) => !earlier.has(path) && counts(`${root}/${path}`))
    .map(({ status, path }) => `${status} ${path}`);
  for (const [index, [path, was]] of before.changes.entries()) {
    if (!counts(`${root}/${path}`)) continue;
    const [change, mark] = [current.get(path), await contentMark(`${root}/${path}`, index)];
    if (mark !== was && change) found.push(`${change.status} ${path}`);
    else if (committed.has(path)) continue;
    else if (mark !== was) found.push(`${mark === "deleted" ? "deleted" : "reverted"} ${path}`);
    else if (staged.has(path) && staged.get(path) !== change?.onlyStaged) {
      found.push(`lost the staged version of ${path}`);
    }
  }
  return found;
}

/** The branches, tags and stashes that have gone or have lost commits, and where to find those. */
async function lostCommits(before: Snapshot): Promise<string[]> {
  const { root, detached } = before;
  const refs = new Map(await refsOf(root));
  const stashes = new Set((await reflogOf(root, "refs/stash")).map(([commit]) => commit));
  const wasAt = (object: string): string => `(was ${object.slice(0, 10)})`;
  const lost = before.stashes.filter((commit) => !stashes.has(commit))
    .map((commit) => `dropped a stash ${wasAt(commit)}`);
  for (const [ref, was] of before.refs) {
    const name = ref.replace("refs/heads/", "branch ").replace("refs/tags/", "tag ");
    const now = refs.get(ref);
    if (now === was) continue;
    if (!now) lost.push(`deleted ${name} ${wasAt(was)}`);
    else if (await hasLost(root, was, now)) lost.push(`reset ${name} ${wasAt(was)}`);
  }
  const unreachable = ["-1", "--format=%H", "--not", "--all"];
  if (detached && (await gitLog(root, unreachable, [detached])).length > 0) {
    lost.push(`left the commits of a detached HEAD ${wasAt(detached)}`);
  }
  return lost;
}

/** Whether `was` has a commit that `now` lacks. One that was rebased is still there. */
async function hasLost(root: string, was: string, now: string): Promise<boolean> {
  const args = ["--format=%H", "--cherry-pick", "--left-only"];
  // Once an object has been pruned, the range would be passed over as missing.
  return (await gitLog(root, ["-1", "--format=%H"], [was])).length === 0 ||
    (await gitLog(root, args, [`${was}...${now}`])).length > 0;
}

function unpushedCommits({ root, tips }: Snapshot): Promise<string[]> {
  return gitLog(
    root,
    ["--format=commit %h %s", "--branches", "--not", "--remotes"],
    ["HEAD", "refs/stash", ...tips.map((tip) => `^${tip}`)],
  );
}

/** All that was changed, left unpushed or destroyed since `before`. `ours` do not count. */
export async function leftoversSince(before: Snapshot, ours: string[]): Promise<string[]> {
  const { root } = before;
  try {
    const begun = (await unfinishedOperations(root))
      .filter((name) => !before.operations.includes(name));
    return [
      ...begun.map((name) => `an unfinished ${name}`),
      ...await lostCommits(before),
      ...await unpushedCommits(before),
      ...await fileLeftovers(before, await statusOf(root), ours),
    ];
  } catch (error) {
    // What cannot be checked may be half applied.
    return [`${root} ${statOf(root) ? `cannot be checked: ${messageOf(error)}` : "is gone"}`];
  }
}
