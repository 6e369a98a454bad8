// A week of readings for the pure rules. It begins on a Monday at 00:00 UTC.

import { newQuota } from "../../lib/quota/file.ts";
import { withSample } from "../../lib/quota/series.ts";
import { DAY, HOUR } from "../support/replies.ts";

export const START = 1799020800;
export const RESET = START + 7 * DAY;

/** A quota with these weekly readings, each as `[hours into the week, utilization]`. */
export function weekOf(...readings) {
  const quota = newQuota();
  for (const [hours, utilization] of readings) {
    const sample = { at: START + hours * HOUR, utilization, resets_at: RESET };
    quota.seven_day = withSample(quota.seven_day, sample);
  }
  return quota;
}
