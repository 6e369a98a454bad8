// Imports the small files of format 1, such as the outbox, into the table of documents.

import * as v from "valibot";
import { now } from "../base/clock.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Connection } from "./connection.ts";
import { copyQuestions } from "./holds.ts";

/** Fields that a file may lack. */
export const zero = v.nullish(v.number(), 0);
export const strings = v.optional(v.array(v.string()), []);

export function saveAlerted(db: Connection, key: string, at = now()): void {
  db.run("REPLACE INTO alerted VALUES (?, ?)", key, at);
}

export function saveDocument(db: Connection, name: string, value: object): void {
  db.run("REPLACE INTO documents VALUES (?, ?)", name, JSON.stringify(value));
}

/** What an earlier import has stored. A process of the earlier version may write its file again. */
export function storedDocument<T>(db: Connection, name: string): Partial<T> | undefined {
  const [row] = db.all<{ json: string }>("SELECT json FROM documents WHERE name = ?", name);
  return row && db.parse(row.json);
}

const TOLD = v.looseObject({ told: v.optional(v.record(v.string(), v.number()), {}) });

/** An alert had no headline, and named the host in its first line. */
const OLD_ALERT = v.pipe(
  v.looseObject({ title: v.string(), lines: v.array(v.string()) }),
  v.transform((alert) => {
    const lines = alert.lines.filter((line) => !line.startsWith("Host: "));
    return { ...alert, headline: alert.title, lines };
  }),
);

/** The files beside `history/` and `jobs/`. Each is given its object, without the version. */
export const FILES: Record<string, (db: Connection, json: object, paths: StatePaths) => void> = {
  "outbox.json"(db, json) {
    const entries = v.optional(v.array(v.looseObject({ id: v.string(), alert: OLD_ALERT })), []);
    const outbox = v.parse(v.looseObject({ waiting: entries }), json);
    const ours = storedDocument<typeof outbox>(db, "outbox");
    const waiting = [...ours?.waiting ?? [], ...outbox.waiting];
    const once = new Map(waiting.map((entry) => [entry.id, { folded: 0, attempts: 0, ...entry }]));
    saveDocument(db, "outbox", { ...outbox, ...ours, waiting: [...once.values()] });
  },
  "watchdog.json"(db, json) {
    const { told, ...watch } = v.parse(TOLD, json);
    for (const [key, at] of Object.entries(told)) saveAlerted(db, `health ${key}`, at);
    saveDocument(db, "watchdog", storedDocument(db, "watchdog") ?? watch);
  },
  "faults.json"(db, json) {
    for (const [key, at] of Object.entries(v.parse(TOLD, json).told)) {
      saveAlerted(db, `fault ${key}`, at);
    }
  },
  "readings.json"(db, json) {
    const quota = v.looseObject({ told_forecast: zero, told_no_effect: strings });
    const file = v.parse(v.object({ accounts: v.optional(v.record(v.string(), quota), {}) }), json);
    const accounts = Object.entries(file.accounts).map(([id, account]) => {
      const { told_forecast, told_no_effect, ...rest } = account;
      if (told_forecast) saveAlerted(db, `forecast ${id}`, told_forecast);
      for (const label of told_no_effect) saveAlerted(db, `no-effect ${id} ${label}`);
      return [id, rest];
    });
    const ours = storedDocument<typeof file>(db, "readings")?.accounts;
    saveDocument(db, "readings", { accounts: { ...Object.fromEntries(accounts), ...ours } });
  },
  "ask-files.json"(db, json, paths) {
    const old = v.parse(
      v.looseObject({ paths: strings, last_number: v.optional(v.number()) }),
      json,
    );
    const ours = storedDocument<typeof old>(db, "questions");
    const questions = {
      ...old,
      ...ours,
      paths: [...new Set([...ours?.paths ?? [], ...old.paths])],
    };
    saveDocument(db, "questions", questions);
    if (db.lasting) copyQuestions(paths, questions);
  },
};
