// Admission as calls and jobs meet it: with its probes run, and the quota that is kept for others.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Circuit, incidentOf, keyOf, type State } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { runDueProbes } from "../probe/recovery.ts";
import { type Claim, holdBack } from "../quota/reserve.ts";
import { type Admission, admit, type Applicant } from "./admit_rules.ts";

export const REFUSED = 75;

/** Why work cannot start. */
export interface Obstacle {
  reason: string;
  /** When it ends, if that is known. */
  until?: number;
  /** For a circuit: its key, its model, and the incident to count a skip against. */
  circuit?: string;
  model?: string | null;
  incident?: string;
  /** The figures behind it, in a line. */
  why?: string;
  /** Whether waiting for Claude can see it end. */
  passes?: boolean;
}

export interface Clearance {
  obstacle?: Obstacle;
  /** The model to run on instead, and the limit that calls for it. */
  fallback?: { model: string; circuit: Circuit };
}

async function passCircuits(settings: Settings, applicant: Applicant): Promise<Clearance> {
  const decide = (state: State, probed = false): Admission =>
    admit(applicant, { state, now: now(), rules: settings, probed });
  const toProbe = (state: State): Circuit[] => {
    const admission = decide(state);
    return admission.action === "probe" ? admission.circuits : [];
  };
  let admission = decide(circuitStore(settings).read());
  if (admission.action === "probe") {
    admission = decide(await runDueProbes(settings, applicant.account, toProbe), true);
  }
  if (admission.action === "fall-back") return { fallback: admission };
  if (admission.action !== "refuse") return {};
  const { circuit } = admission;
  const { reason, open_until: until, model } = circuit;
  const names = { circuit: keyOf(circuit), incident: incidentOf(circuit) };
  return { obstacle: { reason, until, model, ...names, passes: true } };
}

export async function seekAdmission(
  settings: Settings,
  applicant: Applicant,
  claim?: Claim,
): Promise<Clearance> {
  const clearance = await passCircuits(settings, applicant);
  if (clearance.obstacle || !claim) return clearance;
  const heldBack = await holdBack(settings, applicant.account, claim);
  // The probe for a reading may have met the limit itself.
  const since = await passCircuits(settings, applicant);
  return heldBack && !since.obstacle ? { obstacle: { ...heldBack, passes: true } } : since;
}

export function isWorthWaiting(obstacle: Obstacle | undefined, deadline = 0): obstacle is Obstacle {
  return obstacle?.passes === true && now() < deadline;
}

/** The fields that a call's and a job's refusal lines share. */
export function refusalFields({ reason, until = 0, model }: Obstacle): string {
  const remaining = Math.max(0, Math.ceil(until - now()));
  const fields = `reason=${reason} remaining=${remaining}s${model ? ` model=${model}` : ""}`;
  return fields.replaceAll("\n", " ");
}
