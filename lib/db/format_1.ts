// Takes over the JSON files of format 1. They are removed only once the import has committed.

import * as v from "valibot";
import { attempt, messageOf } from "../base/errors.ts";
import {
  basename,
  dirname,
  discard,
  namesIn,
  readFrom,
  readStart,
  readText,
  statOf,
} from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Connection } from "./connection.ts";
import { FILES, saveDocument, storedDocument } from "./format_1_documents.ts";
import { importCuts, importHistory, importJob } from "./format_1_jobs.ts";

/** What a file was like when it was imported. */
type Stamp = { start: string; size: number; changed: number };

function stampOf(path: string): Stamp {
  const { size = 0, mtime } = statOf(path) ?? {};
  return { start: readStart(path, 64).toHex(), size, changed: Number(mtime) };
}

function importJson(db: Connection, paths: StatePaths, path: string, historyFrom: number): void {
  const text = readText(path);
  if (text === undefined) return;
  const { version: _, ...json } = JSON.parse(text.trim());
  const name = basename(path);
  if (dirname(path) === paths.data) FILES[name](db, json, paths);
  else importJob(db, paths, name.slice(0, -5), json, historyFrom);
}

function whyUnusable(error: unknown): string {
  if (error instanceof v.ValiError) return `bad ${v.getDotPath(error.issues[0])}`;
  return error instanceof SyntaxError ? "not valid JSON" : messageOf(error);
}

function oldFiles({ data }: StatePaths): string[] {
  const names = namesIn(data);
  const inside = (folder: string, ending: string): string[] =>
    (names.includes(folder) ? namesIn(`${data}/${folder}`) : [])
      .filter((name) => name.endsWith(ending)).map((name) => `${folder}/${name}`);
  const plain = names.filter((name) => Object.hasOwn(FILES, name));
  return [...inside("history", ".jsonl"), ...inside("jobs", ".json"), ...plain]
    .map((name) => `${data}/${name}`);
}

/** A run of the earlier version goes on reading and writing its job's file until it ends. */
function isInUse(paths: StatePaths, path: string): boolean {
  return dirname(path) === `${paths.data}/jobs` &&
    isLocked(paths.lock(`job-${basename(path).slice(0, -5)}`));
}

function removeImported(paths: StatePaths, stamps: Record<string, Stamp>): void {
  for (const [path, stamp] of Object.entries(stamps)) {
    if (isInUse(paths, path) || JSON.stringify(stampOf(path)) !== JSON.stringify(stamp)) continue;
    for (const ending of ["", ".lock"]) discard(path + ending);
  }
  if (oldFiles(paths).length > 0) return;
  for (const name of ["snapshots", "ledgers", "waiters"]) discard(`${paths.data}/${name}`);
  for (const name of ["history", "jobs"]) attempt(() => Deno.removeSync(`${paths.data}/${name}`));
}

/**
 * Imports the files that are new or changed, in one transaction. Says whether the database has them
 * all. A stand-in in memory gets no history, since every call would have to read that anew.
 */
export function importFormat1(db: Connection, paths: StatePaths): boolean {
  if (oldFiles(paths).length === 0) return true;
  const { result: stamps, saved } = db.write(() => {
    const before = storedDocument<Record<string, Stamp>>(db, "format-1");
    const stamps: Record<string, Stamp> = {};
    let historyFrom: number | undefined;
    for (const path of oldFiles(paths)) {
      const was = before?.[path];
      const stamp = stampOf(path);
      stamps[path] = stamp;
      if (db.isFailing || JSON.stringify(was) === JSON.stringify(stamp)) continue;
      try {
        if (!path.endsWith(".jsonl")) {
          historyFrom ??= db.all<{ at: number }>("SELECT min(at) AS at FROM runs")[0]?.at ??
            Infinity;
          importJson(db, paths, path, historyFrom);
        } else if (db.lasting) {
          const hasGrown = was?.start === stamp.start && was.size <= stamp.size;
          importHistory(db, readFrom(path, hasGrown ? was.size : 0), before !== undefined);
        }
      } catch (error) {
        delete stamps[path];
        warn(
          `${path} is damaged (${whyUnusable(error)}); going on without it, and keeping it aside`,
        );
        if (db.lasting) attempt(() => Deno.renameSync(path, `${path}.damaged-${Date.now()}`));
      }
    }
    if (!before) attempt(() => importCuts(db, paths));
    if (JSON.stringify(stamps) !== JSON.stringify(before)) saveDocument(db, "format-1", stamps);
    return stamps;
  });
  if (!saved || !db.lasting) return false;
  // Under the lock, so that no file goes while another process looks at it.
  db.write(() => {
    if (!db.isFailing) removeImported(paths, stamps);
  });
  return true;
}
