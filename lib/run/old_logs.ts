// Lists a job's logs, and removes the old ones.

import { DAY, now } from "../base/clock.ts";
import { discard, namesIn, statOf } from "../base/files.ts";
import { LOG_BYTES } from "./log.ts";

export const MOST_LOGS = 20;
export const MOST_ALERTED_LOGS = 10;
const JOB_LOG_BYTES = 5 * 1024 * 1024;
const LOG_DAYS = 30;

/** When a log was begun, by the time in its name. */
function startOf(name: string): number {
  const iso = name.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\dZ).*/, "$1-$2-$3:$4:$5");
  return Date.parse(iso) / 1000;
}

/** Oldest first. No run names them all, since one that was restarted has a log for each start. */
export function logsIn(folder: string): string[] {
  return namesIn(folder).filter((name) => name.endsWith(".log")).map((name) => {
    const path = `${folder}/${name}`;
    return { path, at: startOf(name), written: Number(statOf(path)?.mtime) };
  }).sort((a, b) => a.at - b.at || a.written - b.written).map(({ path }) => path);
}

/**
 * Removes a job's logs past the caps on age, count and size. The `current` one stays, with room to
 * fill, and those that are `wanted` are the last to go.
 */
export function pruneLogs(folder: string, current?: string, wanted: string[] = []): void {
  const logs = namesIn(folder).filter((name) => name.endsWith(".log")).map((name) => {
    const path = `${folder}/${name}`;
    const file = statOf(path);
    const size = path === current ? LOG_BYTES : file?.size ?? 0;
    const rank = path === current ? 2 : Number(wanted.includes(path));
    return { path, rank, at: startOf(name), size, written: Number(file?.mtime) };
  }).sort((a, b) => b.rank - a.rank || b.at - a.at || b.written - a.written);
  let kept = 0;
  let bytes = 0;
  for (const { path, at, size } of logs) {
    const expired = now() - at > LOG_DAYS * DAY;
    if (!expired) {
      kept++;
      bytes += size;
    }
    const isPastACap = expired || kept > MOST_LOGS || bytes > JOB_LOG_BYTES;
    if (isPastACap && path !== current) discard(path);
  }
}

/** Whether a job has a log past the cap on age, by the names alone. */
export function hasExpiredLogs(folder: string): boolean {
  return now() - startOf(namesIn(folder)[0] ?? "") > LOG_DAYS * DAY;
}
