// Which of a job's logs are the last to be pruned.

import type { Settings } from "../config/settings.ts";
import { alertedKeys, forgetAlerted } from "../db/alerted.ts";
import { lastWorkingRuns } from "../db/idle.ts";
import { lastRunWith } from "../db/jobs.ts";
import { MOST_ALERTED_LOGS } from "../run/old_logs.ts";

/** The logs of this many runs that called claude are kept, however many idle runs follow. */
const WORKING_LOGS = 5;

/** The logs that alerts point to, that of the last failure, and those that idle runs would push out. */
export function wantedLogs(settings: Settings, label: string, folder: string): string[] {
  const keys = alertedKeys(settings, `log ${folder}/`);
  forgetAlerted(settings, ...keys.slice(0, -MOST_ALERTED_LOGS));
  const failed = lastRunWith(settings, label, ["failed", "vanished"])?.log ?? [];
  const working = lastWorkingRuns(settings, label, WORKING_LOGS).flatMap(({ log }) => log ?? []);
  const alerted = keys.slice(-MOST_ALERTED_LOGS).map((key) => key.slice("log ".length));
  return alerted.concat(failed, working);
}
