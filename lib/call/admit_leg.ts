// Lets one leg of a call in: at once, on another model, after a wait, or not at all.

import { flushRaised } from "../alert/outbox.ts";
import { now, zonedTime } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { callerOf } from "../claude/account.ts";
import { continuing, withBudget, withGrants, withModel } from "../claude/continuation.ts";
import { type Clearance, isWorthWaiting, type Obstacle, seekAdmission } from "./admit.ts";
import { type Allowance, allowanceUnder } from "./allowance.ts";
import type { Request } from "./request.ts";
import type { Leg } from "./waiting/next_leg.ts";
import { hasRepoChanged, pause } from "./waiting/pause.ts";

export interface Admitted {
  args: string[];
  model: string | null;
}

type Found = Clearance & Allowance;

async function look({ settings, account, model, terms }: Request, leg: Leg): Promise<Found> {
  const allowance = allowanceUnder(terms);
  if (allowance.obstacle) return allowance;
  const applicant = { account, model, cutBy: leg.cutBy, cutOn: leg.cutOn };
  return { ...allowance, ...await seekAdmission(settings, applicant, allowance.claim) };
}

export async function admitLeg(
  call: Request,
  leg: Leg,
): Promise<Admitted | { obstacle: Obstacle }> {
  const [{ settings, terms }, { progress }] = [call, leg];
  const request = progress?.grants?.model ? { ...call, model: progress.grants.model } : call;
  let found = await look(request, leg);
  const waits = Boolean(leg.rest) || isWorthWaiting(found.obstacle, terms.deadline);
  if (waits) {
    const { id } = request.account;
    found = await pause(request, leg, found, async () => {
      // The person may swap the login meanwhile, and what stopped the old one does not stop the new.
      call.account = request.account = (await callerOf(call.args)).account;
      return look(request, request.account.id === id ? leg : { ...leg, cutBy: undefined });
    });
  }
  // A probe may just have ended an outage, and what follows may take hours.
  await flushRaised(settings);
  const { obstacle, fallback, dollars } = found;
  if (obstacle) return { obstacle };
  if (terms.repo && (waits || terms.resume) && await hasRepoChanged(request)) {
    return {
      obstacle: { reason: "held", why: "its repository was changed while its run was paused" },
    };
  }

  let args = !progress ? request.args : continuing(withGrants(request.args, progress.grants), {
    ...progress,
    id: progress.conversation.id,
    waitedSeconds: now() - progress.at,
  });
  if (dollars !== undefined) args = withBudget(args, dollars);
  if (!fallback) return { args, model: request.model };
  const { circuit, model } = fallback;
  const how = progress ? "continuing" : "running";
  const until = zonedTime(circuit.open_until);
  warn(`${circuit.model} is at its limit until ${until}; ${how} on ${model} instead`);
  return { args: withModel(args, model), model };
}
