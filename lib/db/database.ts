// Opening the database, and what stands in for it when it cannot be used.

import { attempt, messageOf } from "../base/errors.ts";
import { basename, discard, namesIn, openPrivate, readText, statOf } from "../base/files.ts";
import { warnUnwritable } from "../base/output.ts";
import { makeScratch, scratchPath, type StatePaths } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { Connection, isDamage, setAside } from "./connection.ts";
import { importFormat1 } from "./format_1.ts";
import { FORMAT, type Job, JOBS, newJob, SCHEMA } from "./schema.ts";

const connections = new Map<string, Connection>();
let empty: Connection | undefined;

function formatOf(db: Connection): number {
  const [row] = db.tryAll<{ user_version: number }>("PRAGMA user_version") ?? [];
  if (!row) throw new Error(db.problem);
  return row.user_version;
}

/** A database that starts anew must not let a held or paused job run. */
function create(db: Connection, paths: StatePaths): void {
  db.exec(SCHEMA);
  const stopped: Job[] = attempt(() => JSON.parse(readText(paths.holds) ?? "[]")) ?? [];
  for (const job of stopped) JOBS.save(db, { ...newJob(job.label), ...job });
}

/** Throws if the file cannot be used. */
function connect(path: string, paths: StatePaths, lasting: boolean): Connection {
  // Only if it is absent: closing any descriptor of the file drops this process's locks on it.
  if (!statOf(path)) openPrivate(path).close();
  const db = new Connection(path, { lasting });
  // In WAL mode, a database on a full disk cannot even be read.
  db.exec(
    "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 262144; " +
      "PRAGMA synchronous = NORMAL",
  );
  if (formatOf(db) === 0) {
    const { saved } = db.write(() => formatOf(db) === 0 && create(db, paths));
    if (!saved) throw new Error(db.problem);
  }
  if (formatOf(db) > FORMAT) {
    throw new Error(`it has format ${formatOf(db)}: upgrade claude-quota-guard to read it`);
  }
  if (lasting && !importFormat1(db, paths)) throw new Error(db.problem);
  return db;
}

function inMemory(paths: StatePaths): Connection {
  const db = new Connection(":memory:");
  create(db, paths);
  importFormat1(db, paths);
  return db;
}

function open(paths: StatePaths): Connection {
  const path = paths.database;
  const lasting = !path.startsWith(`${scratchPath()}/`);
  if (Deno.permissions.querySync({ name: "write", path }).state !== "granted") {
    return statOf(path) ? new Connection(path, { readOnly: true }) : inMemory(paths);
  }
  const inode = statOf(path)?.ino;
  try {
    try {
      return connect(path, paths, lasting);
    } catch (error) {
      if (!isDamage(error)) throw error;
      setAside(path, inode);
      return connect(path, paths, lasting);
    }
  } catch (error) {
    warnUnwritable(path, error);
    return Object.assign(inMemory(paths), { problem: `${path}: ${messageOf(error)}` });
  }
}

export function database({ paths }: Settings): Connection {
  const db = connections.get(paths.database) ?? open(paths);
  connections.set(paths.database, db);
  return db;
}

/** The database for a query, which makes no file while there is nothing to look at. */
export function reading(settings: Settings): Connection {
  const { paths } = settings;
  const isAbsent = !connections.has(paths.database) && !statOf(paths.database) &&
    !statOf(paths.data);
  return isAbsent ? empty ??= inMemory(paths) : database(settings);
}

export function closeDatabase({ paths }: Settings): void {
  connections.get(paths.database)?.close();
  connections.delete(paths.database);
}

/**
 * Moves this process to a database in the temporary folder, so that a run can still learn of its
 * calls while the state cannot be written. It lasts until it is disposed of.
 */
export function useSpareDatabase(settings: Settings): Disposable | undefined {
  const { paths } = settings;
  const folder = attempt(() => Deno.makeTempDirSync({ dir: makeScratch() }));
  if (!folder) return undefined;
  const usual = paths.database;
  paths.database = `${folder}/${basename(usual)}`;
  return {
    [Symbol.dispose](): void {
      paths.database = usual;
      discard(folder);
    },
  };
}

/** The databases that were found damaged and set aside. */
export function damagedDatabases({ paths }: Settings): string[] {
  return namesIn(paths.data).filter((name) => name.startsWith("state.db.damaged-"))
    .map((name) => `${paths.data}/${name}`);
}

/** A small value that is read and written whole, such as the outbox. */
export class Stored<T extends object> {
  readonly #settings: Settings;
  readonly #name: string;
  readonly #empty: () => T;

  constructor(settings: Settings, name: string, empty: () => T) {
    this.#settings = settings;
    this.#name = name;
    this.#empty = empty;
  }

  read(): T {
    const [row] = reading(this.#settings)
      .all<{ json: string }>("SELECT json FROM documents WHERE name = ?", this.#name);
    return { ...this.#empty(), ...row && attempt(() => JSON.parse(row.json)) };
  }

  /** Lets `change` alter the value in place, in a transaction. */
  update<R>(change: (value: T) => R): { result: R; saved: boolean } {
    const db = database(this.#settings);
    return db.write(() => {
      const value = this.read();
      const result = change(value);
      db.run("REPLACE INTO documents VALUES (?, ?)", this.#name, JSON.stringify(value));
      return result;
    });
  }

  remove(): void {
    database(this.#settings).run("DELETE FROM documents WHERE name = ?", this.#name);
  }
}
