// Questions to git. None of them changes the repository, or takes a lock in it.

import { home, realPath, statOf } from "../base/files.ts";
import { describeExit, runHelper } from "../process/child.ts";

const OUTPUT_BYTES = 64 * 1024 * 1024;

/** What git keeps in its folder while an operation waits to be finished or aborted. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase or am",
  "MERGE_HEAD": "merge",
  "CHERRY_PICK_HEAD": "cherry-pick",
  "REVERT_HEAD": "revert",
  "BISECT_LOG": "bisect",
};

async function git(folder: string, args: string[], input?: string): Promise<string> {
  const command = ["git", "--no-optional-locks", "-C", folder, ...args];
  const run = await runHelper(command, { input, keepBytes: OUTPUT_BYTES, timeoutSeconds: 120 });
  if (run.code !== 0) throw new Error(run.stderr.trim().split("\n")[0] || describeExit(run));
  return run.stdout;
}

/** The records of `git log`, which end in NUL. A revision that does not exist is passed over. */
export async function gitLog(root: string, args: string[], revisions: string[]): Promise<string[]> {
  const fixed = ["log", "-z", "--no-show-signature", "--ignore-missing"];
  const input = revisions.map((revision) => `${revision}\n`).join("");
  return (await git(root, [...fixed, ...args, "--stdin", "--"], input)).split("\0").filter(Boolean);
}

export async function rootOf(folder: string): Promise<string> {
  return (await git(folder, ["rev-parse", "--show-toplevel"])).replace(/\n$/, "");
}

export interface ChangedFile {
  path: string;
  /** As `git status --short` shows it. */
  status: string;
  /** The blob in the index, if it is neither the committed one nor the file's. */
  onlyStaged?: string;
}

export interface GitStatus {
  /** The branch that HEAD is on, if any. */
  branch?: string;
  /** The commit that HEAD is at, if there is one yet. */
  head?: string;
  changes: ChangedFile[];
}

/** One record of git-status(1)'s "Porcelain Format Version 2". */
function toChange(record: string): ChangedFile {
  if (record.startsWith("?")) return { path: record.slice(2), status: "??" };
  const fields = record.split(" ");
  const [kind, letters] = fields;
  return {
    path: fields.slice(kind === "u" ? 10 : 8).join(" "),
    status: letters.replace(".", ""),
    onlyStaged: kind === "u" || letters.includes(".") ? undefined : fields[7],
  };
}

export async function statusOf(root: string): Promise<GitStatus> {
  const format = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
  // In a home whose dotfiles are kept in git, every program writes untracked files, Claude too.
  const untracked = `--untracked-files=${realPath(root) === realPath(home()) ? "no" : "all"}`;
  const records = (await git(root, ["status", ...format, untracked])).split("\0");
  const header = (name: string, none: string): string | undefined => {
    const value = records.find((record) => record.startsWith(`# ${name} `))?.split(" ")[2];
    return value === none ? undefined : value;
  };
  return {
    branch: header("branch.head", "(detached)"),
    head: header("branch.oid", "(initial)"),
    changes: records.filter((record) => /^[1u?] /.test(record)).map(toChange),
  };
}

/** Each branch and tag by its full name, with the object that it points to. */
export async function refsOf(root: string): Promise<[name: string, object: string][]> {
  const args = ["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"];
  return (await git(root, args)).split("\n").filter(Boolean)
    .map((line) => line.split(" ") as [string, string]);
}

/** A reflog, newest first. The stash is one too. */
export async function reflogOf(
  root: string,
  ref: string,
): Promise<[commit: string, why: string][]> {
  return (await gitLog(root, ["--walk-reflogs", "--format=%H %gs"], [ref]))
    .map((entry) => [entry.slice(0, entry.indexOf(" ")), entry.slice(entry.indexOf(" ") + 1)]);
}

export async function unfinishedOperations(root: string): Promise<string[]> {
  const folder = (await git(root, ["rev-parse", "--absolute-git-dir"])).replace(/\n$/, "");
  return Object.entries(OPERATIONS).flatMap(([file, name]) =>
    statOf(`${folder}/${file}`) ? [name] : []
  );
}
