// The commits that are made in a work tree from some moment on. HEAD's reflog tells them from those
// that a pull or a checkout brings in. Nothing here throws, or starts git outside a repository.

import { safeLine } from "../base/redact.ts";
import { gitLog } from "./git.ts";
import { workTreeOf } from "./leftovers.ts";

const MOVES_READ = 1000;
const MOST_COMMITS = 100;
const SUBJECT_LENGTH = 160;
/** What the reflog says of a new commit. A pull's merge starts with "pull", and is not among them. */
const MADE = [
  /^(commit|cherry-pick|revert|am)\b/,
  /^merge [^:]*: Merge made/,
  /^[^:]*\((squash|fixup|reword)\):/,
];
const REBASED = /^[^:]*\((pick|continue)\):/;

export interface Commit {
  hash: string;
  subject: string;
}

/** One entry of the reflog. */
interface Move extends Commit {
  mark: string;
  at: number;
  why: string;
  /** What a rebase keeps of a commit. */
  identity: string;
}

/** Newest first. Undefined if there is no repository, or git cannot read it. */
async function movesOfHead(folder: string, most: number): Promise<Move[] | undefined> {
  if (!workTreeOf(folder)) return undefined;
  const args = ["--walk-reflogs", `-${most}`, "--date=unix", "--format=%H%n%gd%n%at%n%s%n%gs"];
  const entries = await gitLog(folder, args, ["HEAD"]).catch(() => undefined);
  return entries?.map((entry) => {
    const [hash, selector, authored, subject, why = ""] = entry.split("\n");
    const at = Number(/\d+/.exec(selector));
    const mark = `${hash} ${at} ${why.split(":")[0].length}`;
    return { hash, subject, why, at, mark, identity: `${authored} ${subject}` };
  });
}

/** Where the reflog ends now, for `commitsSince`. */
export async function markReflog(folder: string): Promise<string | undefined> {
  const moves = await movesOfHead(folder, 1);
  return moves && (moves[0]?.mark ?? "");
}

/** Without those that no branch, tag or HEAD leads to any more, as after a reset or a squash. */
async function surviving(folder: string, commits: Move[]): Promise<Move[]> {
  if (commits.length === 0) return [];
  const unreachable = ["--format=%H", "--not", "--exclude=refs/stash", "--all"];
  const hashes = commits.map(({ hash }) => hash);
  const lost = new Set(await gitLog(folder, unreachable, hashes).catch(() => []));
  return commits.filter(({ hash }) => !lost.has(hash));
}

/** Oldest first, each as it was last amended or rebased. Those made during `notOurs` are a person's. */
export async function commitsSince(
  folder: string,
  mark: string | undefined,
  notOurs: [from: number, to: number][] = [],
): Promise<Commit[] | undefined> {
  const moves = mark === undefined ? [] : await movesOfHead(folder, MOVES_READ) ?? [];
  const marked = moves.findIndex((move) => move.mark === mark);
  // The marked entry may have expired, and its time then has to do.
  const fresh = marked >= 0
    ? moves.slice(0, marked)
    : moves.filter(({ at }) => at > Number(mark?.split(" ")[1] ?? 0));
  let made: Move[] = [];
  let head: string | undefined;
  for (const move of fresh.reverse()) {
    if (move.why.startsWith("commit (amend)")) made = made.filter(({ hash }) => hash !== head);
    if (REBASED.test(move.why)) made = made.map((it) => it.identity === move.identity ? move : it);
    const isOurs = !notOurs.some(([from, to]) => from < move.at && move.at < to);
    if (isOurs && MADE.some((words) => words.test(move.why))) made.push(move);
    head = move.hash;
  }
  const kept = await surviving(folder, made);
  if (kept.length === 0) return undefined;
  return kept.slice(-MOST_COMMITS)
    .map(({ hash, subject }) => ({ hash, subject: safeLine(subject, SUBJECT_LENGTH) }));
}
