// What a job asks of the quota, the answer that it gets, and when a reading is worth a probe. Pure.

import { DAY, HOUR } from "../base/clock.ts";
import { WINDOWS } from "../claude/usage.ts";
import type { Quota } from "./file.ts";
import { currentSamples, isFresh } from "./series.ts";
import { decideSpare, decideYield, type Decision, estimate, type Spend } from "./spare.ts";

/** How far back an account's calls are looked at. */
export const RECENT_SECONDS = 3 * DAY;
/** An account is in use for this long after a call. */
export const IN_USE_SECONDS = HOUR;

/** Plain JSON, so that a run can hand it to its calls. */
export interface QuotaPolicy {
  label: string;
  yieldAt?: number;
  spare: boolean;
  /** The dollars that the step being asked for usually costs. By default, one of the job's calls. */
  usualCost?: number;
}

export interface QuotaFacts {
  quota: Quota;
  /** The account's recent calls that reached Claude, oldest first. */
  calls: Spend[];
  now: number;
}

/** When a window was last read, or 0. */
export function lastReadAt(quota: Quota): number {
  return Math.max(...WINDOWS.map((window) => quota[window].at(-1)?.at ?? 0));
}

/** Whether there is no reading to be had. A probe that merely failed does not show that. */
export function isUnreadable({ quota, now }: QuotaFacts): boolean {
  return quota.unreadable_at > 0 &&
    WINDOWS.every((window) => currentSamples(quota[window], now).length === 0);
}

export function decideQuota(policy: QuotaPolicy, facts: QuotaFacts): Decision {
  const { quota, calls, now } = facts;
  if (policy.spare && quota.extra_until > now) {
    const hold = { reason: "no-spare", until: quota.extra_until } as const;
    return { hold, why: "calls are billed as extra usage" };
  }
  const estimates = isUnreadable(facts) ? [] : estimate(quota, calls, { ...policy, now });
  // --yield-at does not go by an old reading that a probe has just failed to confirm.
  const unconfirmed = isFresh(quota.asked_at, now) && !isFresh(lastReadAt(quota), now);
  const yielded = policy.yieldAt === undefined || unconfirmed
    ? undefined
    : decideYield(estimates, policy.yieldAt);
  return yielded ?? (policy.spare ? decideSpare(estimates, now) : { why: "under its mark" });
}

function mayAsk({ quota, now }: QuotaFacts): boolean {
  return !isFresh(lastReadAt(quota), now) && !isFresh(quota.asked_at, now);
}

/** Whether the account has just been used, in a 5-hour window that is not known to have ended. */
function isInUse({ quota, calls, now }: QuotaFacts): boolean {
  const usedAt = Math.max(quota.used_at, calls.at(-1)?.at ?? 0);
  const reset = quota.five_hour.at(-1)?.resets_at ?? 0;
  return now - usedAt <= IN_USE_SECONDS && !(usedAt < reset && reset <= now);
}

/** Whether to probe with no job waiting on the answer: our calls have outdated the last reading. */
export function isReadingDue(facts: QuotaFacts): boolean {
  const { quota, calls, now } = facts;
  const outdated = (calls.at(-1)?.at ?? 0) > Math.max(lastReadAt(quota), quota.asked_at);
  const givesNone = Math.abs(now - quota.unreadable_at) < DAY;
  return mayAsk(facts) && outdated && isInUse(facts) && !givesNone;
}

/**
 * Whether to probe before deciding on a policy. A probe of an idle account would start the person's
 * 5-hour window, so there the last reading has to do. With none at all the job would run unchecked,
 * and start the window itself.
 */
export function needsReading(policy: QuotaPolicy, facts: QuotaFacts): boolean {
  const { quota, now } = facts;
  if (!mayAsk(facts)) return false;
  if (lastReadAt(quota) === 0 || isInUse(facts)) return true;
  const windowIsOpen = (quota.five_hour.at(-1)?.resets_at ?? 0) > now;
  return windowIsOpen && decideQuota(policy, facts).hold?.reason !== "no-spare";
}
