// Records what a finished call means for the circuits, and puts its doubt to a probe.

import { now } from "../base/clock.ts";
import { safeLine } from "../base/redact.ts";
import type { Event } from "../circuit/events.ts";
import { blocking, type Circuit, type CutShort, keyOf } from "../circuit/state.ts";
import { isCallersOwn, type Kind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { record, tryRecord } from "../probe/record.ts";
import { type Call, decide, type Decision, trueCaller } from "./settle_rules.ts";
import { askAbout } from "./doubts.ts";

export type { Call, CutShort };

export interface Settled {
  /** The verdict's kind, unless a probe has shown it to be wrong about a limit. */
  kind: Kind;
  /** The open circuit that its failure belongs to. */
  circuit?: Circuit;
  /** The login works for others, and fails only for this call's job. */
  loginIsJobs?: boolean;
}

export async function settle(settings: Settings, call: Call): Promise<Settled> {
  let decision: Decision = { events: [] };
  // Deciding under the state's lock lets calls that fail together count each other.
  let state = await record(settings, (state, now) => {
    decision = decide(call, { state, now, rules: settings });
    return decision.doubt ? decision.events : [...decision.events, ...cutShortOf(call)];
  });
  const { doubt, loginIsJobs } = decision;
  if (doubt) state = await askAbout(settings, call, doubt, cutShortOf(call));

  const { kind, interrupted } = call.verdict;
  const [circuit] = blocking(state, trueCaller(call), now());
  if (doubt && circuit) return { kind: kind === "ok" ? "quota" : kind, circuit };
  if (interrupted && !circuit) return { kind: "killed" };
  return kind === "ok" || isCallersOwn(kind) ? { kind } : { kind, circuit, loginIsJobs };
}

/** Comes after the events that may open a circuit, and with them, so that the alert has it. */
function cutShortOf(call: Call): Event[] {
  const { cutShort, verdict: { kind, unplaced } } = call;
  if (!cutShort || kind === "ok" || (isCallersOwn(kind) && !unplaced)) return [];
  return [{ type: "cut-short", caller: trueCaller(call), item: fitToStore(cutShort) }];
}

function fitToStore(item: CutShort): CutShort {
  return { ...item, command: safeLine(item.command, 2000) };
}

/**
 * Changes what the closing alert will say of a conversation. False if there will be no such alert,
 * so that the caller must tell of it.
 */
export async function noteCutShort(
  settings: Settings,
  key: string,
  cutShort: CutShort,
): Promise<boolean> {
  const item = { ...fitToStore(cutShort), waiter: undefined };
  const { result, saved } = await tryRecord(settings, [{ type: "gave-up", key, item }]);
  return saved && result.circuits.some((circuit) => keyOf(circuit) === key);
}

/** Has the closing alert say that a conversation went on, whatever becomes of its process. */
export async function noteContinued(settings: Settings, id: string): Promise<void> {
  await record(settings, [{ type: "went-on", id }]);
}
