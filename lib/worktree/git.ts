// Runs git for a job's worktree: with no prompt, with a time limit, and in one repository only.

import { messageOf } from "../base/errors.ts";
import { dirname } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { describeExit, type Finished, runHelper } from "../process/child.ts";

/** A commit's or a push's hook may run a whole test suite. */
const TIMEOUT_SECONDS = 15 * 60;
const OUTPUT_BYTES = 64 * 1024 * 1024;
const COMPLAINT_LINES = 4;
const COMPLAINT_LENGTH = 400;

/** A helper has no terminal, but git, ssh and credential managers could still open a window. */
const NO_PROMPT = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_EDITOR: ":",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS_REQUIRE: "never",
};

/**
 * The commands that may take long, or run hooks, and so are ended with all their children if we are.
 * That doubles the cost of a short one. A `merge` is left to finish: it writes the person's files.
 */
const ENDED_WITH_US = ["fetch", "push", "add", "commit", "reset"];

export interface GitOptions {
  input?: string;
  env?: Record<string, string>;
  timeoutSeconds?: number;
}

/** Runs git to its end, even if we are killed meanwhile. */
async function runUnwatched(
  args: string[],
  env: Record<string, string>,
  seconds: number,
): Promise<Finished> {
  const signal = AbortSignal.timeout(seconds * 1000);
  const command = new Deno.Command("git", { args, env, signal, stdin: "null", detached: true });
  try {
    const output = await command.output();
    const decoder = new TextDecoder();
    return {
      code: output.code,
      signal: output.signal,
      stdout: decoder.decode(output.stdout),
      stderr: decoder.decode(output.stderr),
      endedBy: signal.aborted ? "timeout" : undefined,
    };
  } catch (error) {
    return { code: 127, signal: null, stdout: "", stderr: messageOf(error) };
  }
}

/** `root` is the top of a work tree. Never throws. */
export function tryGit(root: string, args: string[], options: GitOptions = {}): Promise<Finished> {
  const { input, timeoutSeconds = TIMEOUT_SECONDS } = options;
  // If `root` has lost its .git, git must not work on a repository further up.
  const env = { ...NO_PROMPT, GIT_CEILING_DIRECTORIES: dirname(root), ...options.env };
  const words = ["-C", root, ...args];
  const isPlain = input === undefined && !ENDED_WITH_US.includes(args[0]);
  if (isPlain) return runUnwatched(words, env, timeoutSeconds);
  return runHelper(["git", ...words], { input, env, timeoutSeconds, keepBytes: OUTPUT_BYTES });
}

/** Why git failed, in one line of its own words. */
export function complaintOf(run: Finished): string {
  if (run.endedBy) return describeExit(run);
  const lines = (run.stderr.trim() || run.stdout).split("\n")
    .filter((line) => line.trim() !== "" && !line.startsWith("hint:"));
  const words = lines.slice(0, COMPLAINT_LINES).join(" ").replace(/\.$/, "");
  return safeLine(words, COMPLAINT_LENGTH) || describeExit(run);
}

function failure(args: string[], run: Finished): Error {
  return new Error(`git ${args[0]} failed: ${complaintOf(run)}`);
}

/** Gives git's output without its last newline, or throws. */
export async function git(root: string, args: string[], options?: GitOptions): Promise<string> {
  const run = await tryGit(root, args, options);
  if (run.code !== 0) throw failure(args, run);
  return run.stdout.replace(/\n$/, "");
}

/** For the commands that say "no" or "none" with exit 1. Any other failure throws. */
export async function gitOrNone(
  root: string,
  args: string[],
  options?: GitOptions,
): Promise<string | undefined> {
  const run = await tryGit(root, args, options);
  if (run.code > 1) throw failure(args, run);
  return run.code === 0 ? run.stdout.replace(/\n$/, "") : undefined;
}

/** The records of output that was asked for with -z. */
export function records(output = ""): string[] {
  return output.split("\0").filter(Boolean);
}

export function commitAt(root: string, ref: string): Promise<string | undefined> {
  return gitOrNone(root, ["rev-parse", "--verify", "--quiet", `${ref}^{commit}`]);
}

export function treeOf(root: string, commit: string): Promise<string> {
  return git(root, ["rev-parse", `${commit}^{tree}`]);
}

/** Whether `commit` has `earlier` in its history. */
export async function contains(root: string, commit: string, earlier: string): Promise<boolean> {
  if (commit === earlier) return true;
  return await gitOrNone(root, ["merge-base", "--is-ancestor", earlier, commit]) !== undefined;
}

export interface WorkTreeEntry {
  path: string;
  head?: string;
  /** The full name of the branch that it has checked out. */
  branch?: string;
}

/** All the work trees of a repository, even those whose folder is gone. */
export async function workTreesOf(root: string): Promise<WorkTreeEntry[]> {
  const listing = await git(root, ["worktree", "list", "--porcelain", "-z"]);
  return listing.split("\0\0").filter(Boolean).map((entry) => {
    const lines = records(entry);
    const field = (name: string): string | undefined =>
      lines.find((line) => line.startsWith(`${name} `))?.slice(name.length + 1);
    const head = field("HEAD");
    // A branch with no commit shows as zeros.
    const hasHead = head !== undefined && /[^0]/.test(head);
    return {
      path: field("worktree") ?? "",
      head: hasHead ? head : undefined,
      branch: field("branch"),
    };
  });
}
