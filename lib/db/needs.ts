// What has been alerted and still needs a person. It stands under "Needs you" while its cause lasts.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";

/** Each is a row of `documents`, whose name is this and then the key of its alert. */
const PREFIX = "need ";

/** How an alert is listed, where the defaults do not suit it. */
export interface Listing {
  /** The default is `warning`. Only `failed` makes `health` RED. */
  kind?: "warning" | "failed" | "unfinished" | "account";
  /** The default is `logs LABEL` for a job's, and `health` for any other. */
  command?: string;
  /** When its cause ends by itself. */
  until?: number;
}

export interface AlertedNeed extends Listing {
  key: string;
  /** When its cause was last met. */
  at: number;
  /** The alert's headline, and what it said to do next. */
  headline: string;
  next?: string;
  /** The person has run `resume`, and so knows of it. */
  dismissed?: boolean;
}

/** Whether `jobKey` has made it. */
export function isJobKey(key: string): boolean {
  return key.startsWith("job ") && key.includes("\n");
}

/** Those whose key starts with `prefix`, oldest first, even if they are dismissed or over. */
export function storedNeeds(settings: Settings, prefix = ""): AlertedNeed[] {
  const db = reading(settings);
  const sql = "SELECT json FROM documents WHERE name >= ?1 AND name < ?1 || x'ff' ORDER BY rowid";
  return db.all<{ json: string }>(sql, PREFIX + prefix)
    .flatMap(({ json }) => db.parse(json) as AlertedNeed | undefined ?? []);
}

export function lastingNeeds(settings: Settings, prefix = ""): AlertedNeed[] {
  return storedNeeds(settings, prefix)
    .filter(({ dismissed, until = Infinity }) => !dismissed && now() < until);
}

function findNeed(settings: Settings, key: string): AlertedNeed | undefined {
  return storedNeeds(settings, key).find((need) => need.key === key);
}

/** One that the person has dismissed stays so, until it is ended. */
export function saveNeed(settings: Settings, need: AlertedNeed): void {
  const known = findNeed(settings, need.key);
  const isRepeat = need.until !== undefined && need.until === known?.until && !need.dismissed;
  if (known?.dismissed || isRepeat) return;
  const sql = "REPLACE INTO documents VALUES (?, ?)";
  database(settings).run(sql, PREFIX + need.key, JSON.stringify(need));
}

export function endNeed(settings: Settings, key: string): void {
  if (!findNeed(settings, key)) return;
  database(settings).run("DELETE FROM documents WHERE name = ?", PREFIX + key);
}

export function pruneNeeds(settings: Settings): void {
  for (const { key, until = Infinity } of storedNeeds(settings)) {
    if (until <= now()) endNeed(settings, key);
  }
}
