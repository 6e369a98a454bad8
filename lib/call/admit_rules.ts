// Whether a call or a job may go ahead. Pure.

import { isProbeDue, worthProbing } from "../circuit/probe_timing.ts";
import {
  type Circuit,
  covers,
  keyOf,
  openCircuits,
  QUOTA,
  type State,
  usableFallback,
} from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { credentialFor } from "../probe/credential.ts";

export interface Applicant {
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

export interface Situation {
  state: State;
  now: number;
  rules: Pick<Settings, "probeSeconds" | "fallbackModel">;
  /** Whether the probes that were due have had their turn. */
  probed?: boolean;
}

export type Admission =
  | { action: "run" }
  | { action: "probe"; circuits: Circuit[] }
  | { action: "fall-back"; circuit: Circuit; model: string }
  | { action: "refuse"; circuit: Circuit };

function stops(circuit: Circuit, { account, uses, model, cutBy }: Applicant): boolean {
  if (keyOf(circuit) === cutBy) return true;
  if (model === undefined && circuit.model !== null) return false;
  return (uses ?? [account.id]).some((account) =>
    covers(circuit, { account, model: model ?? null })
  );
}

export function admit(applicant: Applicant, { state, now, rules, probed }: Situation): Admission {
  const isDue = (circuit: Circuit): boolean => isProbeDue(circuit, now, rules.probeSeconds);
  // When only a job's own script has the credential, only a run can learn that it works again.
  const isForARunToTry = (circuit: Circuit): boolean =>
    circuit.reason !== QUOTA && !credentialFor(state, circuit, applicant.account) && isDue(circuit);
  const circuits = openCircuits(state, now)
    .filter((circuit) => stops(circuit, applicant) && !isForARunToTry(circuit));
  const [circuit] = circuits;
  if (!circuit) return { action: "run" };

  const due = worthProbing(circuits).filter(isDue);
  if (due.length > 0 && !probed) return { action: "probe", circuits: due };
  const wasNoHelp = applicant.cutOn === rules.fallbackModel &&
    circuits.some((circuit) => keyOf(circuit) === applicant.cutBy);
  const model = !wasNoHelp && circuits.every(({ model }) => model !== null) &&
    usableFallback(state, { account: circuit.account, model: rules.fallbackModel }, now);
  return model ? { action: "fall-back", circuit, model } : { action: "refuse", circuit };
}
