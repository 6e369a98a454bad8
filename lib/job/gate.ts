// Whether a job may go ahead. Most skips end here, with none of the code that runs a job loaded.

import { circuitStore } from "../circuit/file.ts";
import { isProbeDue } from "../circuit/probe_timing.ts";
import {
  type Circuit,
  covers,
  incidentOf,
  keyOf,
  openCircuits,
  QUOTA,
  type State,
  usableFallback,
} from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { credentialFor, standing } from "../call/admit.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { type Firing, recordSkip } from "./firing.ts";
import type { JobOptions } from "./definition/options.ts";
import { decide, type Skip } from "./ladder/policy.ts";
import type { Job } from "./state.ts";

export interface Applicant {
  options: JobOptions;
  account: Account;
  job: Job;
}

export function circuitsInTheWay(
  settings: Settings,
  state: State,
  { account, job }: Applicant,
): Circuit[] {
  return openCircuits(state, now()).filter((circuit) => {
    if (circuit.model === null && covers(circuit, { account: account.id, model: null })) {
      return true;
    }
    if (keyOf(circuit) !== job.cut_short?.circuit || job.cut_short.account !== account.id) {
      return false;
    }
    const fallback = { account: circuit.account, model: settings.fallbackModel };
    if (circuit.model !== null && usableFallback(state, fallback, now())) return false;
    // When only the job's own script has the credential, only a run can learn that it works again.
    const onlyARunCanProbe = circuit.reason !== QUOTA && !credentialFor(state, circuit, account);
    return !(onlyARunCanProbe && isProbeDue(circuit, now(), settings.probeSeconds));
  });
}

export function skipFor(circuit: Circuit): Skip {
  const { reason, open_until, model } = circuit;
  return { reason, until: open_until, model, incident: incidentOf(circuit) };
}

/** Skips a firing if the stored state settles that, with nothing to probe, tell or wait for. */
export async function skipAtOnce(firing: Firing): Promise<boolean> {
  const { settings, options, account } = firing;
  const job = firing.peek();
  if (job.running) return false;
  const decision = decide(job, options, now());
  let skip = decision.action === "skip" ? decision.skip : undefined;
  if (!skip && options.catchUp === undefined) {
    const state = circuitStore(settings).read();
    const circuit = standing(
      circuitsInTheWay(settings, state, { options, account, job }),
      settings,
    );
    skip = circuit && skipFor(circuit);
  }
  if (!skip || skip.reason === "start-limit") return false;
  await recordSkip(firing, skip);
  return true;
}
