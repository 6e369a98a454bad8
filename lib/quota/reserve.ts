// Whether a job with --spare or --yield-at may take its next step.

import { raiseOnce } from "../alert/outbox.ts";
import { warn } from "../base/output.ts";
import type { Account } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { alertedAt } from "../db/alerted.ts";
import { noEffect } from "./alerts.ts";
import { updateQuota } from "./file.ts";
import {
  decideQuota,
  isUnreadable,
  lastReadAt,
  needsReading,
  type QuotaFacts,
  type QuotaPolicy,
} from "./policy.ts";
import { probeForReading, quotaFacts } from "./readings.ts";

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
  policy: QuotaPolicy,
): Promise<HeldBack | undefined> {
  if (!policy.spare && policy.yieldAt === undefined) return undefined;
  const look = (): QuotaFacts => quotaFacts(settings, account.id);
  let facts = look();
  if (needsReading(policy, facts)) {
    await probeForReading(settings, account, () => needsReading(policy, look()));
    facts = look();
  }
  const { quota } = facts;
  const unreadable = isUnreadable(facts) ||
    (settings.probeSeconds === 0 && lastReadAt(quota) === 0);
  const key = `no-effect ${account.id} ${policy.label}`;
  if (unreadable && alertedAt(settings, key) === undefined) {
    const { line, alert } = noEffect(policy, account);
    warn(line);
    raiseOnce(settings, key, alert);
  }
  const { hold, why } = decideQuota(policy, facts);
  // A job that waits asks every few seconds, and mostly gets the same answer.
  const last = quota.decided[policy.label];
  if (hold ? last?.why !== why : policy.spare || last?.held) {
    updateQuota(settings, account.id, ({ decided }) => {
      decided[policy.label] = { at: facts.now, why, held: hold !== undefined };
    });
  }
  return hold && { ...hold, why };
}
