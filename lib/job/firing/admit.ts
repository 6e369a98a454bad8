// Whether a firing goes ahead: first by the job's own record, and then as a call is admitted.

import { now } from "../../base/clock.ts";
import { type Obstacle, seekAdmission } from "../../call/admit.ts";
import type { Applicant } from "../../call/admit_rules.ts";
import type { Claim } from "../../quota/reserve.ts";
import type { Firing } from "./context.ts";
import { usualCost } from "../ladder/outcome.ts";
import { decide } from "../ladder/policy.ts";
import type { Job } from "../state.ts";

export interface Entrance {
  job: Job;
  obstacle?: Obstacle;
  /** It has failed so often that it is diagnosed instead of run. */
  explains?: boolean;
}

/** What the job has learnt under one credential says nothing once it is given another. */
export function applicantOf({ account }: Firing, { accounts, cut_short }: Job): Applicant {
  return {
    account,
    uses: accounts?.under === account.id ? accounts.ids : undefined,
    cutBy: cut_short?.account === account.id ? cut_short.circuit : undefined,
  };
}

export function claimOf(
  { options: { label, yieldAt, spare } }: Firing,
  job: Job,
): Claim | undefined {
  if (!spare && yieldAt === undefined) return undefined;
  return { label, yieldAt, spare, usualCost: usualCost(job) };
}

export async function admitFiring(firing: Firing, job: Job): Promise<Entrance> {
  const decision = decide(job, firing.options, now());
  if (decision.action === "skip") return { job, obstacle: decision.skip };
  const { settings } = firing;
  const { obstacle } = await seekAdmission(
    settings,
    applicantOf(firing, job),
    claimOf(firing, job),
  );
  return { job, obstacle, explains: decision.action === "explain" };
}
