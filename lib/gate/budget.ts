// What a run's budget leaves for its next call. Pure.

import { dollars } from "../base/text.ts";
import type { Blocker, OpenCall, Run } from "../db/schema.ts";

/** Sums of cents are not exact. */
const ROUNDING = 1e-9;

export interface SpendingRules {
  /** What the run's --budget allows, and the cost past which an attempt is a runaway. */
  budget?: number;
  runaway?: { dollars: number; over: string };
}

/** A killed call's cost is not known, so all that it had been given counts as spent. */
export function spentBy(run: Run | undefined): number {
  return (run?.cost ?? 0) + (run?.live?.spending.forfeited ?? 0);
}

export function remainingBudget(run: Run | undefined, budget: number, unguarded = 0): number {
  return budget - spentBy(run) - unguarded;
}

export function isSpent(dollars: number): boolean {
  return dollars < ROUNDING;
}

/** Why the run may make no further call. `unguarded` is what calls around the guard have cost. */
export function spendingBlocker(
  run: Run | undefined,
  { budget, runaway }: SpendingRules,
  unguarded: number,
): Blocker | undefined {
  const hold = run?.live?.hold;
  const attemptCost = (run?.live?.spending.attempt_cost ?? 0) + unguarded;
  if (hold) return { reason: "held", why: hold };
  if (runaway && attemptCost > runaway.dollars) {
    return { reason: "held", why: `it cost ${dollars(attemptCost)}, ${runaway.over}` };
  }
  if (budget === undefined || !isSpent(remainingBudget(run, budget, unguarded))) return undefined;
  return { reason: "budget", why: "the run has spent its --budget" };
}

/** A call, and the call whose agent has made it, if one has. */
interface Spender {
  id: string;
  below?: string;
}

/** The calls that share with this one. An agent's calls share only with each other, while it waits. */
function othersBeside(run: Run | undefined, { id, below }: Spender): OpenCall[] {
  return Object.entries(run?.live?.calls ?? {})
    .filter(([other, call]) => other !== id && call.below === below)
    .map(([, call]) => call);
}

/** What remains once the calls at work have theirs. Undefined if one must first give some back. */
export function freeBudget(
  run: Run | undefined,
  spender: Spender,
  remaining: number,
): number | undefined {
  const atWork = othersBeside(run, spender).filter(({ state }) => state === "running");
  const free = atWork.reduce((left, { reserved = 0 }) => left - reserved, remaining);
  return isSpent(free) ? undefined : free;
}

/** One call's share of the free budget, which is split among the calls that want to start. */
export function shareOf(
  run: Run | undefined,
  spender: Spender,
  remaining: number,
): number | undefined {
  const free = freeBudget(run, spender, remaining);
  const rivals = othersBeside(run, spender)
    .filter(({ state }) => state === "starting" || state === "waiting");
  return free === undefined ? undefined : free / (rivals.length + 1);
}
