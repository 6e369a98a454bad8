// What a run's budget leaves for its next call. Pure.

import { dollars } from "../base/text.ts";
import type { Blocker, Run } from "../db/schema.ts";

/** Sums of cents are not exact. */
const ROUNDING = 1e-9;

export interface SpendingRules {
  /** What the run's --budget allows, and the cost past which an attempt is a runaway. */
  budget?: number;
  runaway?: { dollars: number; over: string };
}

/** What a killed call had been given counts as spent, since nobody knows better. */
export function remainingBudget(run: Run | undefined, budget: number, unguarded = 0): number {
  return budget - (run?.cost ?? 0) - (run?.live?.spending.forfeited ?? 0) - unguarded;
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

/**
 * One call's share of what remains. Calls at work keep what they were given, and the rest is split
 * among those that want to start. Undefined if it must wait for one of them to give some back. An
 * agent's calls share only with each other: the agent is at rest, and would give nothing back.
 */
export function shareOf(
  run: Run | undefined,
  { id, below }: { id: string; below?: string },
  remaining: number,
): number | undefined {
  const others = Object.entries(run?.live?.calls ?? {})
    .flatMap(([other, call]) => other !== id && call.below === below ? [call] : []);
  const free = others.filter(({ state }) => state === "running")
    .reduce((left, { reserved = 0 }) => left - reserved, remaining);
  const rivals = others.filter(({ state }) => state === "starting" || state === "waiting");
  return isSpent(free) ? undefined : free / (rivals.length + 1);
}
