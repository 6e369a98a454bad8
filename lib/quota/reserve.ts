// Whether a job with --spare or --yield-at may take its next step.

import { raise } from "../alert/outbox.ts";
import { warn } from "../base/output.ts";
import type { Account } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { noEffect } from "./alerts.ts";
import { type Claim, decide, type Facts, isUnreadable, lastReadAt, needsReading } from "./claim.ts";
import { updateQuota } from "./file.ts";
import { gatherFacts, probeForReading } from "./readings.ts";

export type { Claim };

export interface HeldBack {
  reason: "yield" | "no-spare";
  /** The earliest time at which the answer may change. */
  until: number;
  /** One line for a person. */
  why: string;
}

/** Undefined if the work may go ahead. Takes a reading if one is due. The caller flushes alerts. */
export async function holdBack(
  settings: Settings,
  account: Account,
  claim: Claim,
): Promise<HeldBack | undefined> {
  if (!claim.spare && claim.yieldAt === undefined) return undefined;
  const look = (): Facts => gatherFacts(settings, account.id);
  let facts = look();
  if (needsReading(claim, facts)) {
    await probeForReading(settings, account, () => needsReading(claim, look()));
    facts = look();
  }
  const { quota } = facts;
  const unreadable = isUnreadable(facts) ||
    (settings.probeSeconds === 0 && lastReadAt(quota) === 0);
  if (unreadable && !quota.told_no_effect.includes(claim.label)) {
    await tellNoEffect(settings, account, claim);
  }
  const { hold, why } = decide(claim, facts);
  // A job that waits asks every few seconds, and mostly gets the same answer.
  const last = quota.decided[claim.label];
  if (hold ? last?.why !== why : claim.spare || last?.held) {
    await updateQuota(settings, account.id, ({ decided }) => {
      decided[claim.label] = { at: facts.now, why, held: hold !== undefined };
    });
  }
  return hold && { ...hold, why };
}

function tellNoEffect(settings: Settings, account: Account, claim: Claim): Promise<void> {
  return updateQuota(settings, account.id, async ({ told_no_effect }, canSave) => {
    if (told_no_effect.includes(claim.label)) return;
    told_no_effect.push(claim.label);
    const { line, alert } = noEffect(claim, account);
    warn(line);
    await raise(settings, alert, { remembered: canSave });
  });
}
