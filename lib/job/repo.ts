// What a run left behind in a git repository.

import * as is from "../store/shape.ts";
import { describeExit, runHelper } from "../process/child.ts";
import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { realPath, statOf } from "../base/files.ts";
import { basename, dirname } from "../base/paths.ts";
import { Store } from "../store/store.ts";
import { fingerprint } from "../base/text.ts";

const OUTPUT_BYTES = 64 * 1024 * 1024;
/** Past these, a file is compared by its size and time, and not by its content. */
const HASHED_BYTES = 1024 * 1024;
const HASHED_FILES = 2000;

const snapshotShape = is.object({
  /** Empty if there is no snapshot. */
  root: is.or(is.string, ""),
  /** Each changed or untracked file, with a mark of its content. */
  changes: is.array(is.tuple(is.string, is.string)),
  /** The commits that HEAD, the branches and the stash were at. */
  tips: is.array(is.string),
});

export type Snapshot = ReturnType<typeof snapshotShape>;

/** A snapshot is stored so that the next firing can judge a run that vanished. */
export function snapshotStore(path: string): Store<Snapshot> {
  return new Store(path, { decode: snapshotShape });
}

async function git(folder: string, args: string[], input?: string): Promise<string> {
  const command = ["git", "--no-optional-locks", "-C", folder, ...args];
  const run = await runHelper(command, { input, keepBytes: OUTPUT_BYTES, timeoutSeconds: 120 });
  if (run.code !== 0) throw new Error(run.stderr.trim().split("\n")[0] || describeExit(run));
  return run.stdout;
}

async function contentMark(path: string, hash: boolean): Promise<string> {
  const info = attempt(() => Deno.lstatSync(path));
  if (!info) return "deleted";
  if (info.isSymlink) return Deno.readLinkSync(path);
  const bytes = hash && info.isFile && info.size <= HASHED_BYTES &&
    attempt(() => Deno.readFileSync(path));
  return `${info.mode} ${info.size} ${bytes ? await fingerprint(bytes) : Number(info.mtime)}`;
}

/** The changed and untracked files, each as git's two status letters and its path. */
async function statusOf(root: string): Promise<[status: string, path: string][]> {
  const args = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"];
  return (await git(root, args)).split("\0").filter(Boolean)
    .map((entry) => [entry.slice(0, 2), entry.slice(3)]);
}

export async function takeSnapshot(folder: string): Promise<Snapshot> {
  try {
    const root = (await git(folder, ["rev-parse", "--show-toplevel"])).replace(/\n$/, "");
    const changes: Snapshot["changes"] = [];
    for (const [index, [, path]] of (await statusOf(root)).entries()) {
      changes.push([path, await contentMark(`${root}/${path}`, index < HASHED_FILES)]);
    }
    const tips = await git(root, [
      "rev-list",
      "--no-walk",
      "--ignore-missing",
      "--branches",
      "HEAD",
      "refs/stash",
    ]);
    return { root, changes, tips: tips.split("\n").filter(Boolean) };
  } catch (error) {
    throw new UsageError(
      `Cannot use --repo ${folder}: ${messageOf(error)}. Give the folder of a git repository`,
    );
  }
}

/** The changes and unpushed commits made since `before`. `ours` are paths that do not count. */
export async function leftoversSince(before: Snapshot, ours: string[]): Promise<string[]> {
  const { root } = before;
  const ignored = ours.flatMap((path) => [
    realPath(path) ?? path,
    `${realPath(dirname(path))}/${basename(path)}`,
  ]);
  const earlier = new Map(before.changes.map(([path, mark], index) => [path, { mark, index }]));
  const leftovers: string[] = [];
  try {
    for (const [status, path] of await statusOf(root)) {
      const file = `${root}/${path}`;
      if (ignored.some((own) => file === own || file.startsWith(`${own}/`))) continue;
      const was = earlier.get(path);
      if (was && was.mark === await contentMark(file, was.index < HASHED_FILES)) continue;
      leftovers.push(`${status.trim()} ${path}`);
    }
    const log = ["log", "--format=commit %h %s", "--no-show-signature", "--ignore-missing"];
    const commits = await git(
      root,
      [...log, "--stdin", "--branches", "HEAD", "refs/stash", "--not", "--remotes", "--"],
      before.tips.map((tip) => `^${tip}\n`).join(""),
    );
    return [...commits.split("\n").filter(Boolean), ...leftovers];
  } catch (error) {
    // What cannot be checked may be half applied.
    return [`${root} ${statOf(root) ? `cannot be checked: ${messageOf(error)}` : "is gone"}`];
  }
}
