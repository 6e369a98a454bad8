// The commits that are made in a work tree from some moment on. HEAD's reflog tells them from those
// that a pull or a checkout brings in. Nothing here throws, or starts git outside a repository.

import { safeLine } from "../base/redact.ts";
import { gitLog } from "./git.ts";
import { workTreeOf } from "./leftovers.ts";

const MOVES_READ = 1000;
const MOST_COMMITS = 100;
const SUBJECT_LENGTH = 160;
const MADE = /^(commit|cherry-pick|revert|am)\b/;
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

/** Oldest first, each as it was last amended or rebased. Those made during `idle` are a person's. */
export async function commitsSince(
  folder: string,
  mark: string | undefined,
  idle: [from: number, to: number][] = [],
): Promise<Commit[] | undefined> {
  const moves = mark === undefined ? [] : await movesOfHead(folder, MOVES_READ) ?? [];
  const marked = moves.findIndex((move) => move.mark === mark);
  // The marked entry may have expired, and its time then has to do.
  const fresh = marked >= 0
    ? moves.slice(0, marked)
    : moves.filter(({ at }) => at > Number(mark?.split(" ")[1] ?? 0));
  let [made, head]: [Move[], string?] = [[]];
  for (const move of fresh.reverse()) {
    if (move.why.startsWith("commit (amend)")) made = made.filter(({ hash }) => hash !== head);
    if (REBASED.test(move.why)) made = made.map((it) => it.identity === move.identity ? move : it);
    const isOurs = !idle.some(([from, to]) => from < move.at && move.at < to);
    if (MADE.test(move.why) && isOurs) made.push(move);
    head = move.hash;
  }
  if (made.length === 0) return undefined;
  return made.slice(-MOST_COMMITS)
    .map(({ hash, subject }) => ({ hash, subject: safeLine(subject, SUBJECT_LENGTH) }));
}
