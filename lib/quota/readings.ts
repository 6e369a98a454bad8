// Taking readings: from a call that brought some, or by probe.

import { raise } from "../alert/outbox.ts";
import { MINUTE, now } from "../base/clock.ts";
import type { Account } from "../claude/account.ts";
import { type Reading, WINDOW_SECONDS } from "../claude/usage.ts";
import { JOB } from "../config/variables.ts";
import type { Settings } from "../config/settings.ts";
import { callsSince } from "../history/read.ts";
import { inquire } from "../probe/inquiry.ts";
import { newsOf } from "../probe/probe.ts";
import { extraUsageAlert } from "./alerts.ts";
import { type Facts, RECENT_SECONDS } from "./claim.ts";
import { type Quota, readQuota, storedQuota, updateQuota } from "./file.ts";
import { foretell } from "./foretell.ts";
import { sampleOf, withSample } from "./series.ts";

/** The windows are shared by all models, so the cheapest will do. */
export const GAUGE_MODEL = "haiku";

export function gatherFacts(settings: Settings, id: string, seconds = RECENT_SECONDS): Facts {
  const calls = callsSince(settings, id, now() - seconds)
    .filter(({ kind, cost }) => kind === "ok" || cost);
  return { quota: readQuota(settings, id), calls, now: now() };
}

/** Until when these readings show that calls are billed as extra usage, or 0. */
function extraUntil(quota: Quota, readings: Reading[]): number {
  const extra = readings.find((reading) => reading.extra)?.extra;
  if (extra) {
    const guess = quota.extra_until > now() ? quota.extra_until : now() + WINDOW_SECONDS.five_hour;
    return extra.until && extra.until > now() ? extra.until : guess;
  }
  // A limit on one model shows in neither window, so only a full window's fall ends it early.
  const eased = readings.some(({ window, utilization }) =>
    utilization < 1 && (quota[window].findLast(({ at }) => at < now())?.utilization ?? 0) >= 1
  );
  return eased ? 0 : quota.extra_until;
}

/** Adds a call's readings to the account's series, and tells of extra usage and an early end. */
export async function noteReadings(
  settings: Settings,
  id: string,
  readings: Reading[],
): Promise<void> {
  if (readings.length === 0) return;
  const stored = storedQuota(settings, id);
  const isKnown = ({ window, utilization, resetsAt }: Reading): boolean => {
    const last = stored[window].at(-1);
    return last?.utilization === utilization && last.resets_at === resetsAt &&
      Math.abs(now() - last.at) < 5 * MINUTE;
  };
  if (readings.every(isKnown) && extraUntil(stored, readings) === stored.extra_until) return;

  await updateQuota(settings, id, async (quota, canSave) => {
    const until = extraUntil(quota, readings);
    if (until > now() && quota.extra_until <= now()) {
      const alert = extraUsageAlert({ id, name: quota.name }, until, Deno.env.get(JOB));
      await raise(settings, alert, { remembered: canSave });
    }
    Object.assign(quota, { extra_until: until, unreadable_at: 0, told_no_effect: [] });
    for (const reading of readings) {
      const { window } = reading;
      quota[window] = withSample(quota[window], window, sampleOf(reading, now()));
    }
    await foretell(settings, { id, quota, canSave });
  });
}

/** Takes a reading by probe, if it is still `wanted` once it is our turn. */
export async function probeForReading(
  settings: Settings,
  account: Account,
  wanted: () => boolean,
): Promise<void> {
  if (settings.probeSeconds === 0) return;
  const { probe } = await inquire(settings, {
    topic: `${account.id}/usage`,
    account,
    wait: true,
    models: (_, waited) => !waited && wanted() ? [GAUGE_MODEL] : [],
    conclude: (found) => newsOf(account, found),
  });
  if (!probe) return;
  const { result, observed } = probe;
  const readings = observed.flatMap((event) => event.type === "usage" ? event.readings : []);
  await noteReadings(settings, account.id, readings);
  await updateQuota(settings, account.id, (quota) => {
    quota.asked_at = now();
    if (result === "answered" && readings.length === 0) quota.unreadable_at = now();
  });
}
