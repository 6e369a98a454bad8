// Lets an invocation start on the overflow key: who asks, on which model, and with how much.

import { flushRaised } from "../alert/outbox.ts";
import { workingFolder } from "../base/files.ts";
import { warn } from "../base/output.ts";
import type { Circuit } from "../circuit/state.ts";
import { split, valueOf } from "../claude/arguments.ts";
import { connectorsNamedIn } from "../claude/connectors.ts";
import { budgetIn, pinConversation, withBudget, withModel } from "../claude/continuation.ts";
import { here, userFolder } from "../claude/surroundings.ts";
import { findTranscript, startOf } from "../claude/transcript.ts";
import { factsSince, type TranscriptFacts } from "../claude/transcript_facts.ts";
import type { Blocker, Checkpoint } from "../db/schema.ts";
import { PlaceInLine } from "../gate/key_line.ts";
import { alertOfPaying, type PayingCall } from "../gate/paying.ts";
import { modelOnPlan } from "./key_model.ts";
import {
  type Admitted,
  type Call,
  modelOf,
  type NextInvocation,
  payerOf,
  starterOf,
} from "./request.ts";
import { reserveOnKey } from "./reserve.ts";

/** A call that may use the key. Only one with work half done has a `place` in line. */
export interface KeyUser {
  payer: PayingCall;
  place?: PlaceInLine;
}

/** What has happened in the conversation that the call takes up: its own, or as by --continue. */
function conversationSoFar({ args }: Call, checkpoint?: Checkpoint): TranscriptFacts | undefined {
  const id = checkpoint?.conversation.id ?? valueOf(split(pinConversation(args)), "--resume");
  const transcript = id && findTranscript(userFolder(here()), workingFolder(), id);
  return transcript ? factsSince(startOf(transcript)) : undefined;
}

export function keyUserOf(call: Call, { checkpoint }: NextInvocation): KeyUser | undefined {
  const payer = payerOf(call);
  if (!payer) return undefined;
  const connector = connectorsNamedIn(split(call.args)).at(0) ?? checkpoint?.connector ??
    conversationSoFar(call, checkpoint)?.connector;
  const isCut = checkpoint !== undefined && checkpoint.conversation.steps > 0;
  return {
    payer: { ...payer, connector, isCut },
    place: isCut ? new PlaceInLine(call.settings, payer.run, payer.call) : undefined,
  };
}

/** Gives "taken" if another call was quicker, and "unsaved" if the payment cannot be stored. */
export async function admitOnKey(
  call: Call,
  next: NextInvocation,
  { args: given, circuits, payer }: { args: string[]; circuits: Circuit[]; payer: PayingCall },
): Promise<Admitted | { blocker: Blocker } | "taken" | "unsaved"> {
  const named = modelOf(call, next);
  const isNamed = named !== null && named !== "default";
  const { name: model, isOnlyDefault } = isNamed
    ? { name: named, isOnlyDefault: false }
    : await modelOnPlan(call, conversationSoFar(call, next.checkpoint));
  const starting = { checkpoint: next.checkpoint, ownCap: budgetIn(given) };
  const reservation = reserveOnKey(call, starting, { payer, circuits });
  if (reservation.outcome === "blocked") return { blocker: reservation.blocker };
  if (reservation.outcome !== "reserved") return reservation.outcome;

  const { payment, hasShare } = reservation;
  const [circuit] = circuits;
  warn(`The plan is at its limit; paying up to $${payment.dollars.toFixed(2)} on the overflow key`);
  alertOfPaying(call.settings, payer, { circuit, model, isOnlyDefault });
  await flushRaised(call.settings);
  const args = withBudget(given, payment.dollars);
  return {
    args: isNamed || isOnlyDefault || model === undefined ? args : withModel(args, model),
    model: named,
    hasShare,
    paying: {
      payment,
      circuit,
      starter: starterOf(call, next),
      env: isOnlyDefault && model ? { ANTHROPIC_DEFAULT_MODEL: model } : undefined,
    },
  };
}
