// Opening the database, and what stands in for it when it cannot be used.

import { now } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { namesIn, openPrivate, statOf } from "../base/files.ts";
import { warn } from "../base/output.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { Connection, isDamage, setAside } from "./connection.ts";
import { importFormat1 } from "./format_1.ts";
import { SCHEMA } from "./schema.ts";

const connections = new Map<string, Connection>();
let empty: Connection | undefined;

/** Makes the tables. If there has been a database before, it notes that, for an alert of the loss. */
function create(db: Connection, paths: StatePaths): void {
  const { saved } = db.write(() => {
    if (db.isFailing || db.format() > 0) return;
    db.exec(`${SCHEMA} PRAGMA application_id = ${Math.ceil(Math.random() * 2 ** 30)}`);
    if (statOf(paths.holds) || damagedDatabases(paths).length > 0) {
      db.run("INSERT INTO documents VALUES ('started-anew', json_object('at', ?))", now());
    }
  });
  if (!saved) throw new Error(db.problem);
  attempt(() => openPrivate(paths.holds).close());
}

/** Throws if the file cannot be used. */
function connect(path: string, paths: StatePaths): Connection {
  const readOnly = Deno.permissions.querySync({ name: "write", path }).state !== "granted";
  // Only if it is absent: closing any descriptor of the file drops this process's locks on it.
  if (!statOf(path)) {
    if (readOnly) return inMemory(paths);
    openPrivate(path).close();
  }
  const db = new Connection(path, { lasting: !readOnly, readOnly });
  try {
    // First, since even the choice of a journal would change a file of a later format.
    const isEmpty = db.format() === 0;
    if (readOnly) return isEmpty ? inMemory(paths) : db;
    // In WAL mode, a database on a full disk cannot even be read.
    db.exec(
      "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 262144; " +
        "PRAGMA synchronous = NORMAL",
    );
    // A Mac's fsync leaves the data in the drive's cache, where a power cut could lose a payment.
    db.exec("PRAGMA fullfsync = ON");
    // An alert that has left may have quoted an agent, and must not linger in a free page.
    db.exec("PRAGMA secure_delete = ON");
    if (isEmpty) create(db, paths);
    if (!importFormat1(db, paths)) throw new Error(db.problem);
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

function inMemory(paths: StatePaths): Connection {
  const db = new Connection(":memory:");
  db.exec(SCHEMA);
  importFormat1(db, paths);
  return db;
}

function open(paths: StatePaths): Connection {
  const path = paths.database;
  const inode = statOf(path)?.ino;
  try {
    try {
      return connect(path, paths);
    } catch (error) {
      if (!isDamage(error)) throw error;
      setAside(path, inode);
      return connect(path, paths);
    }
  } catch (error) {
    warn(`Cannot use ${path} (${messageOf(error)}); going on without it`, "unwritable");
    const standIn = inMemory(paths);
    standIn.unreadable = messageOf(error);
    standIn.problem = `${path}: ${standIn.unreadable}`;
    return standIn;
  }
}

export function database({ paths }: Settings): Connection {
  const known = connections.get(paths.database);
  if (known && !known.isReplaced) return known;
  const db = open(paths);
  connections.set(paths.database, db);
  return db;
}

/** A random number, which differs once the database has started anew. Undefined while it cannot be read. */
export function databaseId(settings: Settings): number | undefined {
  const db = database(settings);
  if (!db.lasting) return undefined;
  return db.all<{ application_id: number }>("PRAGMA application_id").at(0)?.application_id;
}

/** The database for a query, which makes no file while there is nothing to look at. */
export function reading(settings: Settings): Connection {
  const { paths } = settings;
  const isStandIn = connections.get(paths.database)?.lasting === false;
  const isAbsent = !isStandIn && !statOf(paths.database) && !statOf(paths.data);
  if (!isAbsent) return database(settings);
  empty ??= inMemory(paths);
  return empty;
}

export function closeDatabase({ paths }: Settings): void {
  connections.get(paths.database)?.close();
  connections.delete(paths.database);
}

/** Opens the state's file again, if a database in memory stands in for it. Says whether it is open. */
export function reopenDatabase(settings: Settings): boolean {
  if (database(settings).lasting) return true;
  const { paths } = settings;
  const reopened = attempt(() => connect(paths.database, paths));
  if (!reopened?.lasting) return false;
  connections.set(paths.database, reopened);
  return true;
}

/** Whether the state's file can be used, and nobody holds it locked. A full disk does not show here. */
export function isDatabaseFree(settings: Settings): boolean {
  return reopenDatabase(settings) && database(settings).write(() => {}).saved;
}

/** The databases that were found damaged and set aside, the latest last. */
export function damagedDatabases({ data }: StatePaths): string[] {
  return namesIn(data).filter((name) => name.startsWith("state.db.damaged-"))
    .map((name) => `${data}/${name}`);
}

/** When this database took the place of one that was damaged, emptied or removed, if it did. */
export function startedAnewAt(settings: Settings): number | undefined {
  return new Stored<{ at?: number }>(settings, "started-anew", () => ({})).read().at;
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
    const db = reading(this.#settings);
    const [row] = db.all<{ json: string }>("SELECT json FROM documents WHERE name = ?", this.#name);
    return { ...this.#empty(), ...row && db.parse(row.json) };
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
