// What an answer, or a probe, means for the circuits that are open.

import { familyOf, isFamily } from "../claude/usage.ts";
import { keepCutShort } from "./cut_short.ts";
import type { Event, Proof } from "./events.ts";
import { clearFailures, endStreak } from "./failures.ts";
import { loginWorked } from "./logins.ts";
import { incidentFor, openOrRenew } from "./opening.ts";
import { type Circuit, covers, incidentOf, isOpen, keyOf } from "./state.ts";
import { accountIn, close, type Turn } from "./turn.ts";

export function learnFromAnswer(turn: Turn, proof: Proof): void {
  const account = accountIn(turn, proof.caller.account);
  clearFailures(turn, proof.caller);
  if (!proof.ours) turn.state.last_success = turn.now;
  if (!proof.ours && !proof.inJob) endStreak(account);
  loginWorked(account, proof.job);
  close(turn, "recovered", (circuit) => isEndedBy(circuit, proof, turn.now));
}

function isEndedBy(circuit: Circuit, proof: Proof, now: number): boolean {
  if (!isAbout(circuit, proof)) return false;
  const follows = proof.after === incidentOf(circuit);
  if (!isOpen(circuit, now)) return follows || proof.startedAt >= circuit.opened_at;
  // It went past the circuit, as a later turn or a call around the shim does.
  return !circuit.manual && !proof.ours && (follows || proof.startedAt > circuit.probed_at);
}

/** A success on another model, or on one that we are not sure of, says nothing of a model's limit. */
function isAbout(circuit: Circuit, { caller, ranOn, modelIsSure = true }: Proof): boolean {
  const family = familyOf(ranOn);
  if (family && isFamily(circuit.model)) {
    return family === circuit.model && covers(circuit, { ...caller, model: family });
  }
  return (modelIsSure || circuit.model === null) && covers(circuit, caller) ||
    Boolean(ranOn) && covers(circuit, { ...caller, model: ranOn! });
}

export function learnFromProbe(
  turn: Turn,
  { caller, key, result }: Event & { type: "probed" },
): void {
  const circuit = turn.state.circuits.find((circuit) => keyOf(circuit) === key);
  if (!circuit || circuit.manual) return;
  if (result === "answered") {
    clearFailures(turn, caller);
    loginWorked(accountIn(turn, caller.account), undefined);
    return close(turn, "recovered", (other) => other === circuit);
  }
  // After the clock has gone back, an end keeps its length and not its date.
  const wentBack = Math.max(0, circuit.opened_at - turn.now);
  for (const time of ["opened_at", "open_until", "told_until"] as const) circuit[time] -= wentBack;
  if (wentBack > 0) circuit.resets_at = null;
  circuit.probed_at = turn.now;
  circuit.failed_probes++;
  if (result === "unclear") return;
  const narrowed = circuit.model === null && result.model !== null;
  if (narrowed) close(turn, "narrowed", (other) => other === circuit);
  openOrRenew(turn, caller, result);
  const heir = narrowed && incidentFor(turn, caller, result);
  if (heir) { for (const item of circuit.cut_short) keepCutShort(heir, item); }
}
