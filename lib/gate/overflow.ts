// Whether work that a circuit stops may go on with the paid key, and with how much. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { type Circuit, QUOTA, type State } from "../circuit/state.ts";
import { isLoginName } from "../claude/account.ts";
import { namesAPlanLimit } from "../claude/usage.ts";

/** A reset that is nearer than this is waited for. */
const NEAR_SECONDS = 15 * MINUTE;
/** Claude takes no smaller budget, and a request would pass it in any case. */
const LEAST_DOLLARS = 0.0001;

/** A cap, what has been spent of it for good, and what calls under way have reserved. */
export interface Cap {
  dollars: number;
  spent: number;
  reserved: number;
}

export interface OverflowFacts {
  now: number;
  state: State;
  /** All the open circuits in the way, the one that ends last first. */
  circuits: Circuit[];
  /** Until when the work may wait. */
  deadline?: number;
  /** Whether its job is held or paused. */
  isJobStopped: boolean;
  /** When the key last failed, if it has not worked since. */
  keyFailedAt?: number;
  /** Absent if the payments cannot be read, or none could be recorded. */
  caps?: { run: Cap; month: Cap };
  /** The claude.ai connector that the work uses, if it uses one. A key has none. */
  connector?: string;
  /** Whether it is a run that has yet to begin, and would call claude around the shim. */
  goesAroundShim: boolean;
  /** Whether another call of its run is on the key, or is to go first. */
  mustLetAnotherPay: boolean;
}

export type WhyNotPaid =
  | "not-set"
  | "not-the-plan"
  | "job-stopped"
  | "reset-near"
  | "connector"
  | "around-shim"
  | "unrecorded"
  | "key-failed"
  | CapName;

export type OverflowDecision =
  | { action: "pay"; dollars: number }
  /** Its run pays for one call at a time, so that a cap is passed by one request at most. */
  | { action: "take-turns" }
  /** What is left of the month is reserved, by other runs that may give some back. */
  | { action: "queue" }
  | { action: "refuse"; why: WhyNotPaid };

export type CapName = "run" | "month";

/** A key that has failed is left alone for an hour. */
export function isKeyAtRest(failedAt: number | undefined, now: number): boolean {
  return failedAt !== undefined && Math.abs(now - failedAt) < HOUR;
}

/** A subscription's 5-hour, weekly or model's limit, as Claude itself has stated it. */
function isPlansLimit(circuit: Circuit, state: State): boolean {
  return circuit.reason === QUOTA && !circuit.manual && circuit.resets_at !== null &&
    isLoginName(state.accounts[circuit.account]?.name) && namesAPlanLimit(circuit.detail);
}

export function isCapReached({ dollars, spent }: Cap): boolean {
  return dollars - spent < LEAST_DOLLARS;
}

function freeOf({ dollars, spent, reserved }: Cap): number {
  return dollars - spent - reserved;
}

function refuse(why: WhyNotPaid): OverflowDecision {
  return { action: "refuse", why };
}

export function decideOnOverflow(facts: OverflowFacts): OverflowDecision {
  const { now, state, circuits, deadline = 0, keyFailedAt, caps } = facts;
  if (circuits.length === 0 || !circuits.every((circuit) => isPlansLimit(circuit, state))) {
    return refuse("not-the-plan");
  }
  if (facts.isJobStopped) return refuse("job-stopped");
  const isNear = circuits.every(({ resets_at }) =>
    resets_at !== null && resets_at - now < NEAR_SECONDS
  );
  if (isNear && deadline > circuits[0].open_until) return refuse("reset-near");
  if (facts.connector) return refuse("connector");
  if (facts.goesAroundShim) return refuse("around-shim");
  if (!caps) return refuse("unrecorded");
  if (isCapReached(caps.month)) return refuse("month");
  if (isCapReached(caps.run)) return refuse("run");
  if (isKeyAtRest(keyFailedAt, now)) return refuse("key-failed");
  if (facts.mustLetAnotherPay) return { action: "take-turns" };
  const dollars = Math.min(freeOf(caps.run), freeOf(caps.month));
  return dollars < LEAST_DOLLARS ? { action: "queue" } : { action: "pay", dollars };
}
