// What has been alerted, so that it is not alerted again.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { endNeed } from "./needs.ts";

export function alertedAt(settings: Settings, key: string): number | undefined {
  return reading(settings).all<{ at: number }>("SELECT at FROM alerted WHERE key = ?", key)[0]?.at;
}

export function noteAlerted(settings: Settings, key: string, at = now()): void {
  database(settings).run("REPLACE INTO alerted VALUES (?, ?)", key, at);
}

/** The keys that start with `prefix`, the one that was noted last at the end. */
export function alertedKeys(settings: Settings, prefix: string): string[] {
  const sql = "SELECT key FROM alerted WHERE key >= ?1 AND key < ?1 || x'ff' ORDER BY rowid";
  return reading(settings).all<{ key: string }>(sql, prefix).map(({ key }) => key);
}

/** For alerts whose cause is over: they leave "Needs you", and are sent again if it comes back. */
export function forgetAlerted(settings: Settings, ...keys: string[]): void {
  for (const key of keys.filter((key) => alertedAt(settings, key) !== undefined)) {
    database(settings).run("DELETE FROM alerted WHERE key = ?", key);
    endNeed(settings, key);
  }
}

export function forgetAlertedBefore(settings: Settings, time: number): void {
  database(settings).run("DELETE FROM alerted WHERE at < ?", time);
}
