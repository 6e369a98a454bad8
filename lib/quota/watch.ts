// Keeping the readings fresh, and telling what they foretell.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import type { Event } from "../circuit/machine.ts";
import { blocking } from "../circuit/state.ts";
import { type Account, storedLogin } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { record } from "../probe/record.ts";
import { IN_USE_SECONDS, isReadingDue } from "./claim.ts";
import { type Quota, readQuotas, updateQuota } from "./file.ts";
import { gaugesOf } from "./forecast.ts";
import { foretell, isForecastDue } from "./foretell.ts";
import { gatherFacts, GAUGE_MODEL, probeForReading } from "./readings.ts";

/** Takes a reading if the account has just been used, and its last reading is stale. */
export async function refreshReading(settings: Settings, account: Account): Promise<void> {
  const caller = { account: account.id, model: GAUGE_MODEL };
  const isDue = (): boolean =>
    blocking(circuitStore(settings).read(), caller, now()).length === 0 &&
    isReadingDue(gatherFacts(settings, account.id, IN_USE_SECONDS));
  if (isDue()) await probeForReading(settings, account, isDue);
}

/** The circuit file warns of a window that is nearly full, and a status line does not write to it. */
async function passOnReadings(settings: Settings, id: string, quota: Quota): Promise<void> {
  const known = circuitStore(settings).read().accounts[id];
  const events = gaugesOf(quota, now())
    .filter(({ window, utilization, read_at }) => {
      const gauge = known?.usage[window];
      return utilization < 1 && read_at >= (gauge?.read_at ?? 0) &&
        utilization !== gauge?.utilization;
    })
    .map(({ window, utilization, resets_at, read_at }): Event => {
      const readings = [{ window, utilization, resetsAt: resets_at }];
      return { type: "usage", account: id, readings, limited: false, readAt: read_at };
    });
  if (events.length === 0) return;
  const seen: Event[] = known ? [] : [{ type: "seen", account: id, name: quota.name }];
  await record(settings, [...seen, ...events]);
}

/** The watchdog's part. `own` is the account of this process. The caller flushes alerts. */
export async function watchQuota(settings: Settings, own: Account): Promise<void> {
  for (const [id, stored] of Object.entries(circuitStore(settings).read().accounts)) {
    if (now() - stored.seen_at > IN_USE_SECONDS) continue;
    const account = id === own.id ? own : storedLogin(id, stored.name, stored.config_dir);
    if (account) await refreshReading(settings, account);
  }
  for (const [id, quota] of Object.entries(readQuotas(settings))) {
    await passOnReadings(settings, id, quota);
    if (!isForecastDue(quota)) continue;
    await updateQuota(settings, id, (quota, canSave) => foretell(settings, { id, quota, canSave }));
  }
}
