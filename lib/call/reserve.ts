// Notes on a call's run that an invocation starts, and sets aside what it may spend: its part of the
// run's --budget, and of the money for the overflow key.

import { MINUTE, now, sleep, wait } from "../base/clock.ts";
import { statOf, workingFolder } from "../base/files.ts";
import { tryLockOrDoWithout } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import type { Circuit } from "../circuit/state.ts";
import { here, userFolder } from "../claude/surroundings.ts";
import { findTranscript } from "../claude/transcript.ts";
import type { Settings } from "../config/settings.ts";
import { CALL } from "../config/variables.ts";
import { database, reopenDatabase } from "../db/database.ts";
import { findRun } from "../db/runs.ts";
import { type Blocker, type Checkpoint, IN_CHECKOUT, type Payment } from "../db/schema.ts";
import { freeBudget, remainingBudget, shareOf, spendingBlocker } from "../gate/budget.ts";
import { type PayingCall, reservePayment } from "../gate/paying.ts";
import { workTreeOf } from "../git/leftovers.ts";
import type { RunContext } from "../run/context.ts";
import type { RunEvent } from "../run/events.ts";
import type { Call } from "./request.ts";
import { unguardedCost } from "./unguarded.ts";

/** Calls that a script starts side by side show themselves within this time, and share a budget. */
const GATHER_SECONDS = 0.3;
/** How long a call with a budget waits for a database that cannot be written. */
const UNCOUNTED_SECONDS = 5 * MINUTE;
const UNCOUNTED: Blocker = {
  reason: "uncounted",
  why: "the run has a --budget, and state.db cannot be written to count its cost",
};

/** The invocation that is about to start. */
export interface Starting {
  checkpoint?: Checkpoint;
  /** The most that its own arguments allow it to spend. */
  ownCap: number;
}

export interface Reserved {
  outcome: "reserved";
  /** Absent if nothing limits it. */
  dollars?: number;
  /** Whether the run may have more to give once that is spent. */
  hasShare?: boolean;
}

interface Blocked {
  outcome: "blocked";
  blocker: Blocker;
}

/** Other calls hold all that is left. */
interface Taken {
  outcome: "taken";
}

interface Unsaved {
  outcome: "unsaved";
}

/** Why the run may make no further call, if it may not. */
export function runBlocker(settings: Settings, context: RunContext): Blocker | undefined {
  if (context.checkout && workTreeOf(workingFolder()) === context.checkout) {
    return { reason: IN_CHECKOUT, why: "it called claude in your checkout, not in its worktree" };
  }
  const run = context.run ? findRun(settings, context.run) : undefined;
  const isCapped = run && (context.budget !== undefined || context.runaway);
  return spendingBlocker(run, context, isCapped ? unguardedCost(settings, run.id) : 0);
}

function conversationIdOf(call: Call, checkpoint: Checkpoint | undefined): string | undefined {
  return checkpoint?.conversation.id ?? (call.unnamed ? call.id : call.conversationId);
}

/** Where the invocation will write, if its conversation is known. */
function placeInTranscript(call: Call, checkpoint?: Checkpoint): Payment["conversation"] {
  const id = conversationIdOf(call, checkpoint);
  if (id === undefined) return undefined;
  const place = { config_dir: userFolder(here()), folder: workingFolder(), id };
  const transcript = findTranscript(place.config_dir, place.folder, id);
  return { ...place, offset: transcript ? statOf(transcript)?.size ?? 0 : 0 };
}

interface CallState {
  state: "starting" | "running";
  checkpoint?: Checkpoint;
  reserved?: number;
}

function eventFor(call: Call, state: CallState): RunEvent {
  const conversation = conversationIdOf(call, state.checkpoint);
  return { type: "call", id: call.id, call: { ...state, conversation, below: Deno.env.get(CALL) } };
}

export function noteCallState(call: Call, state: CallState): void {
  call.run?.send(eventFor(call, state));
}

/** Marks the call as running, unless that cannot be saved. Says whether it was. */
function startOnRecord(call: Call, checkpoint?: Checkpoint, reserved?: number): boolean {
  return call.run?.sendOrDrop(eventFor(call, { state: "running", checkpoint, reserved })) ?? false;
}

/** Whether its run's row may say that it waits, in which case a restart would start it again. */
function isOnRecordAtRest({ run, id }: Call): boolean {
  const own = run?.read()?.live?.calls[id];
  return run?.hasRow === true && (own?.state === "waiting" || own?.checkpoint !== undefined);
}

/** A run that has ended keeps no shares, so the calls that outlive it spend one at a time. */
function takeWholeBudget({ settings, locks }: Call, run: string): boolean {
  const path = settings.paths.lock(`budget-${run}`);
  const lock = locks.get(path) ?? tryLockOrDoWithout(path);
  if (lock) locks.set(path, lock);
  return lock !== undefined;
}

/** What its last invocation spent must be stored before the next can be given what is left. */
function hasUncountedCost({ run }: Call): boolean {
  return run !== undefined && !run.saveAgain();
}

/** What the run's budget has for a call now. Call it in a transaction. */
function offerOfBudget(
  call: Call,
  partOf: typeof shareOf,
): Blocked | Taken | { outcome: "offered"; share: number; remaining: number } {
  const { settings, id, nested, context } = call;
  const run = call.run?.reapCalls();
  const blocker = runBlocker(settings, context);
  if (blocker) return { outcome: "blocked", blocker };
  const hasOutlivedRun = context.budget !== undefined && run && !run.live && !nested;
  if (hasOutlivedRun && !takeWholeBudget(call, run.id)) return { outcome: "taken" };
  const unguarded = run && unguardedCost(settings, run.id);
  const remaining = remainingBudget(run, context.budget ?? Infinity, unguarded);
  const share = partOf(run, { id, below: Deno.env.get(CALL) }, remaining);
  return share === undefined ? { outcome: "taken" } : { outcome: "offered", share, remaining };
}

function reserveShare(
  call: Call,
  { checkpoint, ownCap }: Starting,
): Reserved | Blocked | Taken | Unsaved {
  if (hasUncountedCost(call)) return { outcome: "unsaved" };
  const { result, saved } = database(call.settings).write((): ReturnType<typeof reserveShare> => {
    const offer = offerOfBudget(call, shareOf);
    if (offer.outcome !== "offered") return offer;
    const { share, remaining } = offer;
    const dollars = Math.min(share, ownCap);
    if (!startOnRecord(call, checkpoint, dollars)) return { outcome: "unsaved" };
    return { outcome: "reserved", dollars, hasShare: share <= ownCap && share < remaining };
  });
  return saved ? result : { outcome: "unsaved" };
}

/** With a budget, the call does not start until its share is stored. */
export async function reserveOnPlan(
  call: Call,
  starting: Starting,
): Promise<Reserved | Blocked | Unsaved> {
  const { nested, context: { budget, sideBySide } } = call;
  const { checkpoint } = starting;
  if (budget === undefined) {
    if (!isOnRecordAtRest(call)) noteCallState(call, { state: "running", checkpoint });
    else if (!startOnRecord(call, checkpoint)) return { outcome: "unsaved" };
    return { outcome: "reserved" };
  }
  if (sideBySide || nested) {
    noteCallState(call, { state: "starting", checkpoint });
    await sleep(GATHER_SECONDS);
  }
  let giveUpAt: number | undefined;
  while (true) {
    const reservation = reserveShare(call, starting);
    if (reservation.outcome === "taken") {
      await sleep(GATHER_SECONDS);
      continue;
    }
    if (reservation.outcome !== "unsaved") return reservation;
    giveUpAt ??= now() + UNCOUNTED_SECONDS;
    if (now() >= giveUpAt) return { outcome: "blocked", blocker: UNCOUNTED };
    warn(`This call is waiting: ${UNCOUNTED.why}`, "uncounted");
    await wait(1);
    reopenDatabase(call.settings);
  }
}

/** One call of a run pays at a time, so it may have all of the budget that is free. */
export function reserveOnKey(
  call: Call,
  { checkpoint, ownCap }: Starting,
  { payer, circuits }: { payer: PayingCall; circuits: Circuit[] },
): Reserved & { payment: Payment } | Blocked | Taken | Unsaved {
  if (hasUncountedCost(call)) return { outcome: "unsaved" };
  const { result, saved } = database(call.settings).write((): ReturnType<typeof reserveOnKey> => {
    const offer = offerOfBudget(call, freeBudget);
    if (offer.outcome !== "offered") return offer;
    const most = Math.min(offer.share, ownCap);
    const conversation = placeInTranscript(call, checkpoint);
    const payment = reservePayment(call.settings, payer, { circuits, most, conversation });
    if (!payment) return { outcome: "taken" };
    const { dollars } = payment;
    if (!startOnRecord(call, checkpoint, dollars)) return { outcome: "unsaved" };
    const hasShare = dollars < Math.min(offer.remaining, ownCap);
    return { outcome: "reserved", dollars, hasShare, payment };
  });
  return saved ? result : { outcome: "unsaved" };
}
