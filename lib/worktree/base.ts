// The base: the branch that a job's work starts from and lands on.

import { sleep } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import { commitAt, complaintOf, git, gitOrNone, tryGit } from "./git.ts";

/** The first with `merge-tree --write-tree`, which merges without touching a file. */
const OLDEST_GIT = { major: 2, minor: 38 };
const FETCH_SECONDS = 5 * 60;

export interface Base {
  /** As a person names it, such as `main` or `origin/main`. */
  name: string;
  /** The full name of the ref that it is read from. */
  ref: string;
  upstream?: { remote: string; ref: string };
}

/** The base at one moment. */
export interface BaseCommit extends Base {
  commit: string;
}

/** A fault that may pass by itself. */
export class FetchFailed extends Error {}

function unusable(checkout: string, why: string): UsageError {
  return new UsageError(`Cannot use --worktree in ${shortPath(checkout)}: ${why}`);
}

async function requireGit(checkout: string): Promise<void> {
  const { stdout } = await tryGit(checkout, ["--version"]);
  const [major = 0, minor = 0] = stdout.match(/\d+/g)?.map(Number) ?? [];
  if (major > OLDEST_GIT.major || (major === OLDEST_GIT.major && minor >= OLDEST_GIT.minor)) return;
  const found = stdout.trim() || "no git";
  const wanted = `${OLDEST_GIT.major}.${OLDEST_GIT.minor}`;
  throw unusable(checkout, `it needs git ${wanted} or later, and PATH has ${found}`);
}

/** A local branch stands for its upstream, so that commits which were not pushed stay out. */
async function branchNamed(checkout: string, name: string): Promise<Base | undefined> {
  const local = `refs/heads/${name}`;
  const atOrigin = `refs/remotes/origin/${name}`;
  const format = "--format=%(refname) %(upstream) %(upstream:remoteref) %(upstream:remotename)";
  const rows = (await git(checkout, ["for-each-ref", format, local, atOrigin])).split("\n")
    .map((line) => line.split(" "));
  const [, tracking, ref, remote] = rows.find(([found]) => found === local) ?? [];
  if (tracking && remote !== ".") {
    return {
      name: tracking.replace("refs/remotes/", ""),
      ref: tracking,
      upstream: { remote, ref },
    };
  }
  if (rows.some(([found]) => found === local)) return { name, ref: local };
  if (!rows.some(([found]) => found === atOrigin)) return undefined;
  return { name: `origin/${name}`, ref: atOrigin, upstream: { remote: "origin", ref: local } };
}

/** git has no default branch of its own: a clone notes its origin's, and the rest is custom. */
async function defaultBranch(checkout: string): Promise<Base | undefined> {
  const origins = await gitOrNone(checkout, [
    "symbolic-ref",
    "--quiet",
    "refs/remotes/origin/HEAD",
  ]);
  const configured = await gitOrNone(checkout, ["config", "init.defaultBranch"]);
  const names = [origins?.replace("refs/remotes/origin/", ""), configured, "main", "master"];
  for (const name of names) {
    const base = name && await branchNamed(checkout, name);
    if (base) return base;
  }
}

/** A branch that was made from origin/main follows that until it is first pushed with -u. */
function requireOwnUpstream(checkout: string, given: string, { name, upstream }: Base): void {
  if (upstream?.remote !== "origin" || upstream.ref === `refs/heads/${given}`) return;
  const followed = upstream.ref.replace("refs/heads/", "");
  throw unusable(
    checkout,
    `${given} follows ${name}, so work would land there. Give --base ${shellWord(followed)}, ` +
      `or run: git push -u origin ${shellWord(given)}`,
  );
}

/** Finds the base, which is `given` or the default, and throws if no job could work on it. */
export async function findBase(checkout: string, given?: string): Promise<Base> {
  await requireGit(checkout);
  if (given?.startsWith("guard/")) {
    throw unusable(checkout, `${safeLine(given, 60)} is a job's branch. Give another --base`);
  }
  const base = given ? await branchNamed(checkout, given) : await defaultBranch(checkout);
  if (!base) {
    if (!await git(checkout, ["rev-list", "-1", "--all"])) {
      throw unusable(checkout, "the repository has no commit. Make one first");
    }
    const missing = given
      ? `it has no branch "${safeLine(given, 60)}"`
      : "it has no default branch";
    throw unusable(checkout, `${missing}. Name a branch, as in --base main`);
  }
  if (given) requireOwnUpstream(checkout, given, base);
  const submodules = await tryGit(checkout, ["cat-file", "blob", `${base.ref}:.gitmodules`]);
  if (submodules.stdout.includes("[submodule")) {
    throw unusable(
      checkout,
      "submodules are not supported. Use --repo in a clone of the job's own",
    );
  }
  if ((await tryGit(checkout, ["var", "GIT_COMMITTER_IDENT"])).code !== 0) {
    throw unusable(checkout, "git has no name to commit under. Set user.name and user.email");
  }
  return base;
}

/** The base as it was when it was last fetched. */
export async function knownBase(checkout: string, base: Base): Promise<BaseCommit> {
  const commit = await commitAt(checkout, base.ref);
  if (!commit) throw new Error(`${base.name} is gone`);
  return { ...base, commit };
}

/** The base as it is now. */
export async function fetchBase(
  checkout: string,
  base: Base,
  timeoutSeconds = FETCH_SECONDS,
): Promise<BaseCommit> {
  if (!base.upstream) return await knownBase(checkout, base);
  const { remote, ref } = base.upstream;
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
  const args = ["fetch", ...flags, "--", remote, `+${ref}:${base.ref}`];
  const options = { timeoutSeconds };
  let fetched = await tryGit(checkout, args, options);
  // Jobs that fire together fetch together, and only one of them gets to move the ref.
  if (fetched.code !== 0 && fetched.stderr.includes(base.ref)) {
    await sleep(1);
    fetched = await tryGit(checkout, args, options);
  }
  if (fetched.code !== 0) {
    throw new FetchFailed(`${base.name} could not be fetched: ${complaintOf(fetched)}`);
  }
  return await knownBase(checkout, base);
}
