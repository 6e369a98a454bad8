// The gate: whether a call or a run may start now, by the circuits and the quota.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { credentialFor, runDueProbes } from "../circuit/probe.ts";
import {
  type Circuit,
  covers,
  incidentOf,
  isProbeDue,
  keyOf,
  openCircuits,
  QUOTA,
  type State,
  usableFallback,
  worthProbing,
} from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import type { Blocker } from "../db/schema.ts";
import type { QuotaPolicy } from "../quota/policy.ts";
import { holdBack } from "../quota/reserve.ts";
import { askToPay, type Payer } from "./paying.ts";

/** A call or a run that wants to start. */
export interface Starter {
  /** The credential that this process has. */
  account: Account;
  /** The accounts that the work uses, if not just that one. */
  uses?: string[];
  /** The model that a call names, or null. A job has none, so a limit on one model lets it start. */
  model?: string | null;
  /** The key of the circuit that cut this work short, which it would only meet again. */
  cutBy?: string;
  /** The model that it was started on then. A subagent or a skill may have chosen another. */
  cutOn?: string | null;
}

export interface GateFacts {
  state: State;
  now: number;
  rules: Pick<Settings, "probeSeconds" | "fallbackModel">;
  /** Whether the probes that were due have had their turn. */
  probed?: boolean;
}

export type CircuitDecision =
  | { action: "run" }
  | { action: "probe"; circuits: Circuit[] }
  | { action: "fall-back"; circuit: Circuit; model: string }
  /** `circuit` is the one of all `circuits` in the way that ends last. */
  | { action: "refuse"; circuit: Circuit; circuits: Circuit[] };

function stops(circuit: Circuit, { account, uses, model, cutBy }: Starter): boolean {
  if (keyOf(circuit) === cutBy) return true;
  if (model === undefined && circuit.model !== null) return false;
  return (uses ?? [account.id]).some((account) =>
    covers(circuit, { account, model: model ?? null })
  );
}

/** Pure. */
export function decideByCircuits(
  starter: Starter,
  { state, now, rules, probed }: GateFacts,
): CircuitDecision {
  const isDue = (circuit: Circuit): boolean => isProbeDue(circuit, now, rules.probeSeconds);
  // When only a job's own script has the credential, only a run can learn that it works again.
  const isForARunToTry = (circuit: Circuit): boolean =>
    circuit.reason !== QUOTA && !credentialFor(state, circuit, starter.account) && isDue(circuit);
  const circuits = openCircuits(state, now)
    .filter((circuit) => stops(circuit, starter) && !isForARunToTry(circuit));
  const [circuit] = circuits;
  if (!circuit) return { action: "run" };

  const due = worthProbing(circuits).filter(isDue);
  if (due.length > 0 && !probed) return { action: "probe", circuits: due };
  // Work that met this circuit on the fallback model would only meet it there again.
  const wasNoHelp = starter.cutOn === rules.fallbackModel &&
    circuits.some((circuit) => keyOf(circuit) === starter.cutBy);
  const stopsOnlyModels = circuits.every(({ model }) => model !== null);
  const model = !wasNoHelp && stopsOnlyModels &&
    usableFallback(state, { account: circuit.account, model: rules.fallbackModel }, now);
  return model ? { action: "fall-back", circuit, model } : { action: "refuse", circuit, circuits };
}

/** The exit status of a refused call, which is EX_TEMPFAIL. */
export const REFUSED = 75;

export interface GateDecision {
  blocker?: Blocker;
  /** The model to run on instead, and the limit that calls for it. */
  fallback?: { model: string; circuit: Circuit };
  /** The circuits that have refused it. */
  circuits?: Circuit[];
  /** It may go on with the key: now, or after other calls. In a `queue` it keeps its blocker. */
  overflow?: "pay" | "take-turns" | "queue";
}

async function passCircuits(settings: Settings, starter: Starter): Promise<GateDecision> {
  const decide = (state: State, probed = false): CircuitDecision =>
    decideByCircuits(starter, { state, now: now(), rules: settings, probed });
  const toProbe = (state: State): Circuit[] => {
    const decision = decide(state);
    return decision.action === "probe" ? decision.circuits : [];
  };
  let decision = decide(circuitStore(settings).read());
  if (decision.action === "probe") {
    decision = decide(await runDueProbes(settings, starter.account, toProbe), true);
  }
  if (decision.action === "fall-back") return { fallback: decision };
  if (decision.action !== "refuse") return {};
  return { blocker: blockerOf(decision.circuit), circuits: decision.circuits };
}

export async function askGate(
  settings: Settings,
  starter: Starter,
  policy?: QuotaPolicy,
): Promise<GateDecision> {
  const decision = await passCircuits(settings, starter);
  if (decision.blocker || !policy) return decision;
  const heldBack = await holdBack(settings, starter.account, policy);
  // The probe for a reading may have met the limit itself.
  const since = await passCircuits(settings, starter);
  return heldBack && !since.blocker ? { blocker: { ...heldBack, passes: true } } : since;
}

/** The gate's decision for work that may have --overflow. */
export function withOverflow(
  settings: Settings,
  decision: GateDecision,
  payer?: Payer,
): GateDecision {
  const { blocker, circuits } = decision;
  if (!payer || !circuits) return decision;
  const { action } = askToPay(settings, payer, circuits);
  if (action === "refuse") return decision;
  return { circuits, overflow: action, blocker: action === "queue" ? blocker : undefined };
}

export function blockerOf(circuit: Circuit): Blocker {
  const { reason, open_until: until, model } = circuit;
  return {
    reason,
    until,
    model,
    circuit: keyOf(circuit),
    incident: incidentOf(circuit),
    passes: true,
  };
}

/** The fields that a call's and a job's refusal lines share. */
export function refusalFields({ reason, until = 0, model }: Blocker): string {
  const remaining = Math.max(0, Math.ceil(until - now()));
  const fields = `reason=${reason} remaining=${remaining}s${model ? ` model=${model}` : ""}`;
  return fields.replaceAll("\n", " ");
}
