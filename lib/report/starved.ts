// For how long a --spare job has wanted quota and found none.

import { EVERY_ACCOUNT } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { firstSkipFor } from "../db/history.ts";
import { waitOf } from "../db/run_facts.ts";
import type { IncidentRecord } from "../db/schema.ts";
import { incidentsSince } from "../db/totals.ts";
import type { StoredJob } from "../job/state.ts";

type Outage = Pick<IncidentRecord, "opened_at" | "until">;

/** The seconds from `from` to `to` that lie in none of the outages, which come oldest first. */
export function secondsOutside(outages: Outage[], from: number, to: number): number {
  let seconds = 0;
  let free = from;
  for (const { opened_at, until } of outages) {
    seconds += Math.max(0, Math.min(opened_at, to) - free);
    free = Math.max(free, until);
  }
  return seconds + Math.max(0, to - free);
}

/** Time in an outage does not count, since the job would not have run without --spare either. */
export function starvedSeconds(settings: Settings, stored: StoredJob, now: number): number {
  const { job: { label }, runs, skipped, current } = stored;
  const run = current ?? skipped;
  const reason = current ? waitOf(current)?.blocker.reason : skipped?.reason;
  if (!run || reason !== "no-spare") return 0;
  const firstSkip = current?.began_at === undefined
    ? firstSkipFor(settings, { label, reason, after: runs.at(-1)?.at ?? 0 })
    : undefined;
  const from = firstSkip ?? waitOf(current)?.since ?? now;
  const to = run.live ? now : run.ended_at ?? run.at;
  const outages = incidentsSince(settings, from, [])
    .filter(({ account }) => account === run.account || account === EVERY_ACCOUNT);
  return secondsOutside(outages, from, to);
}
