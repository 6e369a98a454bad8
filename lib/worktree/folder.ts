// The worktree's folder: making it, mending it, and looking at what is in it.

import { localDay, now, sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import {
  dirname,
  discard,
  makePrivateFolder,
  namesIn,
  readText,
  realPath,
  shortPath,
  statOf,
} from "../base/files.ts";
import { warn } from "../base/output.ts";
import { runHelper } from "../process/child.ts";
import { commitAt, git, gitOrNone, records, workTreesOf } from "./git.ts";
import { REF_KINDS, refName, type Worktree } from "./worktree.ts";

/** A git that is still at work lets go of its lock within this time. */
const LOCK_SECONDS = 1;

/** The files by which git knows of an unfinished operation, and what ends it where it stands. */
const OPERATIONS = [
  { file: "rebase-apply/applying", name: "git am", quit: ["am", "--quit"] },
  { file: "rebase-apply/rebasing", name: "rebase", quit: ["rebase", "--quit"] },
  { file: "rebase-merge", name: "rebase", quit: ["rebase", "--quit"] },
  { file: "MERGE_HEAD", name: "merge", quit: ["merge", "--quit"] },
  { file: "CHERRY_PICK_HEAD", name: "cherry-pick", quit: ["cherry-pick", "--quit"] },
  { file: "REVERT_HEAD", name: "revert", quit: ["revert", "--quit"] },
  { file: "sequencer", name: "cherry-pick", quit: ["cherry-pick", "--quit"] },
  { file: "BISECT_LOG", name: "bisect", quit: ["bisect", "reset", "HEAD"] },
];

interface GitFolders {
  /** That of this work tree alone, and the one that the whole repository shares. */
  own: string;
  common: string;
}

/** The folder that a file names after `prefix`, counted from `from`. See gitrepository-layout(5). */
function folderNamedIn(file: string, from: string, prefix = ""): string | undefined {
  const named = attempt(() => readText(file))?.replace(/\r?\n$/, "").slice(prefix.length);
  return named && realPath(named.startsWith("/") ? named : `${from}/${named}`);
}

function gitFoldersOf(root: string): GitFolders | undefined {
  const dotGit = `${root}/.git`;
  const own = statOf(dotGit)?.isDirectory
    ? realPath(dotGit)
    : folderNamedIn(dotGit, root, "gitdir: ");
  return own ? { own, common: folderNamedIn(`${own}/commondir`, own) ?? own } : undefined;
}

/** git's folders for the worktree, if it is there and belongs to the job's repository. */
function intactFolders({ checkout, path }: Worktree): GitFolders | undefined {
  const ours = gitFoldersOf(path);
  const isIntact = ours && ours.common === gitFoldersOf(checkout)?.common &&
    statOf(`${ours.own}/HEAD`) !== undefined;
  return isIntact ? ours : undefined;
}

export interface Position {
  /** False for a worktree that has been made, but whose files were never all written. */
  isFilled: boolean;
  head?: string;
  /** The branch that it is on, or "" for none. */
  branch: string;
  operations: typeof OPERATIONS;
}

/** Undefined if the worktree is gone or broken. */
export async function positionOf(worktree: Worktree): Promise<Position | undefined> {
  const folders = intactFolders(worktree);
  if (!folders) return undefined;
  const [head, branch] = await Promise.all([
    commitAt(worktree.path, "HEAD"),
    git(worktree.path, ["branch", "--show-current"]),
  ]);
  const has = (file: string): boolean => statOf(`${folders.own}/${file}`) !== undefined;
  const operations = OPERATIONS.filter(({ file }) => has(file));
  return { isFilled: has("index"), head, branch, operations };
}

export async function hasChanges({ path }: Worktree): Promise<boolean> {
  return await git(path, ["status", "--porcelain", "--untracked-files=normal"]) !== "";
}

/** The files that git neither tracks nor ignores. */
export async function untrackedFiles({ path }: Worktree): Promise<string[]> {
  return records(await git(path, ["ls-files", "-z", "--others", "--exclude-standard"]));
}

/** git would stage such an untracked file as a mere pointer, or not at all. */
export function isRepository(untracked: string): boolean {
  return untracked.endsWith("/");
}

/** A git that is killed leaves its locks. Only those of the job's own worktree and refs are ours. */
export async function removeStaleLocks(worktree: Worktree): Promise<void> {
  const folders = intactFolders(worktree);
  const common = (folders ?? gitFoldersOf(worktree.checkout))?.common;
  const own = folders ? namesIn(folders.own).map((name) => `${folders.own}/${name}`) : [];
  const ofRefs = REF_KINDS.map((kind) => `${common}/${refName(worktree, kind)}.lock`);
  const locks = [...own, ...ofRefs].filter((path) => path.endsWith(".lock") && statOf(path));
  if (locks.length === 0) return;
  await sleep(LOCK_SECONDS);
  // This process has no permission to write in the person's repository.
  await runHelper(["/bin/rm", "-f", ...locks]);
}

/** Moves what git cannot keep out of the worktree. With no `files`, that is the whole folder. */
export function moveOut({ path }: Worktree, files: string[] = [""]): string {
  const kept = `${path}~kept/${localDay(now())}-${crypto.randomUUID().slice(0, 8)}`;
  for (const file of files) {
    const within = `/${file}`.replace(/\/$/, "");
    makePrivateFolder(dirname(kept + within));
    Deno.renameSync(path + within, kept + within);
  }
  warn(`What git could not keep of ${shortPath(path)} has been moved to ${shortPath(kept)}`);
  return kept;
}

/** The ignored files and folders that runs have made. The copies of the person's are left out. */
export async function ownIgnoredFiles(worktree: Worktree): Promise<string[]> {
  if (!intactFolders(worktree)) return [];
  const included = new Set(await includedFiles(worktree));
  const status = await git(worktree.path, ["status", "--porcelain", "-z", "--ignored=matching"]);
  return records(status).filter((entry) => entry.startsWith("!! "))
    .map((entry) => entry.slice("!! ".length))
    .filter((file) => !included.has(file));
}

/** Gives a copy of the worktree's index, in which files can be staged unseen. */
export function copyIndex(worktree: Worktree): string {
  const index = `${intactFolders(worktree)?.own}/index`;
  const copy = `${worktree.path}~index`;
  const { mtime } = Deno.statSync(index);
  Deno.copyFileSync(index, copy);
  // git reads anew the files that are as young as the index, so the copy must be no younger.
  if (mtime) Deno.utimeSync(copy, mtime, mtime);
  discard(`${copy}.lock`);
  return copy;
}

/** The path as git lists it, though the folder may be gone. */
function listedPath({ path, name }: Worktree): string {
  return `${realPath(dirname(path)) ?? dirname(path)}/${name}`;
}

/** Gives the commit that git last saw the worktree at. Throws if someone else has its branch. */
export async function requireBranchFree(worktree: Worktree): Promise<string | undefined> {
  const all = await workTreesOf(worktree.checkout);
  const ours = all.find(({ path }) => path === listedPath(worktree));
  const other = all.find((it) => it !== ours && it.branch === refName(worktree, "branch"));
  if (!other) return ours?.head;
  throw new Error(
    `${worktree.branch} is checked out in ${shortPath(other.path)}; switch to another branch there`,
  );
}

/** Makes a worktree with no files yet, in the place of whatever is there. */
export async function makeFolder(worktree: Worktree, commit: string): Promise<void> {
  const { checkout, path } = worktree;
  if (namesIn(path).length > 0) moveOut(worktree);
  makePrivateFolder(dirname(path));
  // Twice, for a worktree that git still lists, and that was locked while it was being made.
  const flags = ["--quiet", "--force", "--force", "--detach", "--no-checkout"];
  await git(checkout, ["worktree", "add", ...flags, path, commit]);
}

/** Its ignored files go with it. git refuses if anything else would be lost. */
export async function removeFolder({ checkout, path }: Worktree): Promise<void> {
  await git(checkout, ["worktree", "remove", path]);
}

/** The person's untracked files that `.worktreeinclude` names. They often hold secrets. */
export async function includedFiles({ checkout }: Worktree): Promise<string[]> {
  const list = `${checkout}/.worktreeinclude`;
  if (!statOf(list)) return [];
  const others = ["ls-files", "-z", "--others", "--ignored", `--exclude-from=${list}`];
  return records(await git(checkout, others));
}

/** Copies the ignored files that `.worktreeinclude` names, where they are new or have changed. */
export async function copyIncluded(worktree: Worktree): Promise<void> {
  const { checkout, path } = worktree;
  const named = await includedFiles(worktree);
  if (named.length === 0) return;
  const input = named.map((file) => `${file}\0`).join("");
  // By the worktree's own rules, since a file that is not ignored there would be committed.
  const ignored = await gitOrNone(path, ["check-ignore", "-z", "--stdin"], { input });
  for (const file of records(ignored)) {
    const source = statOf(`${checkout}/${file}`);
    const copiedAt = Number(statOf(`${path}/${file}`)?.mtime ?? 0);
    if (!source?.isFile || Number(source.mtime) <= copiedAt) continue;
    makePrivateFolder(dirname(`${path}/${file}`));
    Deno.copyFileSync(`${checkout}/${file}`, `${path}/${file}`);
  }
}
