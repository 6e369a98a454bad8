// The conversations that an outage has cut short, for the alerts of its start and its end.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import { database, reading } from "./database.ts";
import { willRestart } from "./run_facts.ts";
import { isCallAlive, jobOf, unfinishedRuns } from "./runs.ts";
import { type CallRecord, CALLS } from "./schema.ts";

/** A conversation that an outage stopped part of the way. */
export interface CutConversation {
  job?: string;
  steps: number;
  /** Empty if there is no transcript. */
  by_hand: string;
  /** Whether it goes on by itself, with the same call of a later firing, or only by hand. */
  fate: "continues" | "kept" | "left";
  /** Whether it goes on only if its work tree has not changed. */
  checksTree?: boolean;
  /** Whether its job has --worktree, where nobody can continue it by hand. */
  inWorktree?: boolean;
  /** For a call that went around the shim: what to change, so that it can wait. */
  advice?: string;
}

/** The conversations that a circuit has cut since a time, and how each stands now. */
export function cutConversations(
  settings: Settings,
  circuit: string,
  since: number,
): CutConversation[] {
  const db = reading(settings);
  const cuts = CALLS.where(db, "at >= ? AND circuit = ? AND kind != 'refused'", since, circuit);
  const latest = new Map(cuts.filter(({ cut }) => cut).map((row) => [row.call ?? row, row]));
  const runs = unfinishedRuns(settings);
  function fateOf({ call = "", run = "", model }: CallRecord): CutConversation["fate"] | undefined {
    // A call in the background may have outlived its run.
    if (call && isCallAlive(settings, call)) return "continues";
    const owner = runs.find(({ live }) => live.calls[call]);
    if (owner) return willRestart(owner, jobOf(settings, owner), now()) ? "continues" : "kept";
    const clause = "run = ? AND more ->> 'call' = ? ORDER BY rowid DESC LIMIT 1";
    const [last] = CALLS.where(db, clause, run, call);
    if (!last || last.circuit || last.kind === "refused") return "left";
    // One that has ended on the overflow key or the fallback model has nothing left to continue.
    const hasEndedElsewhere = last.paid !== undefined || last.model !== model;
    return hasEndedElsewhere ? undefined : "continues";
  }
  return [...latest.values()].flatMap((row) => {
    const fate = fateOf(row);
    const checksTree = runs.some(({ id, live }) => id === row.run && live.left_trees);
    const inWorktree = row.conversation && isInWorktree(row.conversation.folder);
    return row.cut && fate ? [{ job: row.job, ...row.cut, fate, checksTree, inWorktree }] : [];
  });
}

/** Forgets those conversations, once the alert of the circuit's end has named them. */
export function forgetCuts(settings: Settings, circuit: string, since: number): void {
  const sql = "UPDATE calls SET more = json_remove(more, '$.cut') WHERE at >= ? AND circuit = ?";
  database(settings).run(sql, since, circuit);
}
