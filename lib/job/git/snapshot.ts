// A repository's state at one moment.

import * as is from "../../store/shape.ts";
import { attempt } from "../../base/errors.ts";
import { statOf } from "../../base/files.ts";
import { fingerprint } from "../../base/text.ts";
import { reflogOf, refsOf, rootOf, statusOf, unfinishedOperations } from "./git.ts";

/** Past these, a file is compared by its size and time, and not by its content. */
const HASHED_BYTES = 1024 * 1024;
const HASHED_FILES = 2000;

const pairs = is.array(is.tuple(is.string, is.string));

export const snapshotShape = is.object({
  /** Empty if there is no snapshot. */
  root: is.or(is.string, ""),
  /** Each changed or untracked file, with a mark of its content. */
  changes: pairs,
  /** The files with a version that only the index has, with its blob. */
  staged: pairs,
  /** The commits that HEAD, the branches and the stash were at. */
  tips: is.array(is.string),
  /** The branch that HEAD was on or, if it was on none, its commit. */
  branch: is.optional(is.string),
  detached: is.optional(is.string),
  /** Each branch and tag, with its object. */
  refs: pairs,
  /** Each stash's commit. */
  stashes: is.array(is.string),
  /** The merges and the like that were under way. */
  operations: is.array(is.string),
  /** The length of HEAD's reflog. */
  moves: is.optional(is.number),
});

export type Snapshot = ReturnType<typeof snapshotShape>;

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
export async function readSnapshot(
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
export function markOf({ moves: _, ...state }: Snapshot): Promise<string> {
  return fingerprint(JSON.stringify(state));
}
