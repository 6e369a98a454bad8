// One connection to SQLite. A failed statement is warned of and not thrown, so that work goes on.

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { attempt, messageOf } from "../base/errors.ts";
import { basename, discard, statOf } from "../base/files.ts";
import { warn, warnUnwritable } from "../base/output.ts";

export const FORMAT = 2;

/** How long SQLite itself waits for a lock, before we look whether its holder makes progress. */
const BUSY_MS = 100;
/** About three seconds. Counting tries, and not the time, lets a loaded machine take longer. */
const STUCK_AFTER_TRIES = 30;

/** Set while a holder of the lock is known to be stuck, so that later statements do not wait too. */
let isHolderStuck = false;

// Deno gives SQLite's result code for a prepared statement only, so these go by its messages.
function isBusy(error: unknown): boolean {
  return messageOf(error) === "database is locked";
}

export function isDamage(error: unknown): boolean {
  return /is malformed|malformed database|not a database|unsupported file format/
    .test(messageOf(error));
}

/** Moves a damaged file out of the way, unless another process has replaced it already. */
export function setAside(path: string, inode: number | null | undefined): void {
  const aside = `${path}.damaged-${Date.now()}`;
  warn(`${path} is damaged; keeping it as ${basename(aside)}, and starting anew`, path);
  if (statOf(path)?.ino !== inode) return;
  attempt(() => Deno.renameSync(path, aside));
  discard(`${path}-journal`);
}

interface Transaction {
  failed: boolean;
  /** What to call if it is not saved. */
  undo: (() => void)[];
}

export class Connection {
  readonly path: string;
  /** Whether this is the state's own file, open for writing, and no stand-in in memory. */
  readonly lasting: boolean;
  /** Why the last statement that failed did so. */
  problem: string | undefined;
  /** Why what was read from it may not be all that is stored. */
  unreadable: string | undefined;
  readonly #sql: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  readonly #inode: number | null | undefined;
  #transaction: Transaction | undefined;

  /** Throws if the file cannot be opened. */
  constructor(path: string, { lasting = false, readOnly = false } = {}) {
    this.path = path;
    this.lasting = lasting;
    this.#inode = statOf(path)?.ino;
    this.#sql = new DatabaseSync(path, { readOnly });
    this.#sql.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
  }

  /** Whether the file has been set aside, removed or emptied since it was opened. */
  get isReplaced(): boolean {
    if (!this.lasting || this.#transaction) return false;
    const file = statOf(this.path);
    return !file || file.ino !== this.#inode || file.size === 0;
  }

  /** Whether the transaction under way is lost already. */
  get isFailing(): boolean {
    return this.#transaction?.failed ?? false;
  }

  /** 0 if it has no tables yet. Throws if it cannot be read, or is of a later format. */
  format(): number {
    const row = this.#patiently(() => this.#prepared("PRAGMA user_version").get());
    const format = Number(row?.user_version);
    if (format <= FORMAT) return format;
    const error = new Error(`it has format ${format}: upgrade claude-quota-guard to read it`);
    throw Object.assign(error, { code: "ERR_SQLITE_ERROR" });
  }

  /** Runs statements, and throws if they fail. */
  exec(sql: string): void {
    this.#patiently(() => this.#sql.exec(sql));
  }

  /** The rows of a query. Undefined if it failed. */
  tryAll<Row>(sql: string, ...values: SQLInputValue[]): Row[] | undefined {
    const rows = this.#guarded(() => this.#prepared(sql).all(...values) as Row[]);
    if (!rows) this.unreadable = this.problem;
    return rows;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.tryAll<Row>(sql, ...values) ?? [];
  }

  /** One change, which joins the transaction under way if there is one. Gives the last rowid. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return this.write(() => {
      if (this.isFailing) return 0;
      return Number(this.#guarded(() => this.#prepared(sql).run(...values))?.lastInsertRowid);
    }).result;
  }

  /**
   * Runs `change` once, as one transaction, and says whether other processes will see it. If it
   * cannot be saved it still runs, on what can be read. It must not wait: it blocks all writers.
   */
  write<T>(change: () => T): { result: T; saved: boolean } {
    const outer = this.#transaction;
    if (outer) return { result: change(), saved: !outer.failed && this.lasting };
    const transaction: Transaction = { failed: false, undo: [] };
    this.#transaction = transaction;
    try {
      // Exclusive, so that a reader in the way is met now, and not at the commit.
      this.#guarded(() => this.#sql.exec("BEGIN EXCLUSIVE"));
      if (!transaction.failed) {
        isHolderStuck = false;
        // A later release may have changed the format since this process opened the file.
        this.#guarded(() => this.format());
      }
      const result = change();
      if (!transaction.failed) this.#guarded(() => this.#sql.exec("COMMIT"));
      return { result, saved: !transaction.failed && this.lasting };
    } finally {
      this.#transaction = undefined;
      if (this.#sql.isTransaction) attempt(() => this.#sql.exec("ROLLBACK"));
      if (transaction.failed) transaction.undo.toReversed().forEach((undo) => undo());
    }
  }

  /** Has `undo` called if the transaction under way is not saved, the latest first. */
  ifUnsaved(undo: () => void): void {
    this.#transaction?.undo.push(undo);
  }

  /** A column's JSON. SQLite has no checksums, so this is how damage inside a row shows. */
  parse(json: string): object | undefined {
    try {
      return JSON.parse(json);
    } catch {
      this.#fail(new Error("a row is malformed"));
      this.unreadable = this.problem;
    }
  }

  close(): void {
    this.#sql.close();
  }

  #prepared(sql: string): StatementSync {
    const statement = this.#statements.get(sql) ?? this.#sql.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  /** Tries again while the database is locked, for as long as the lock's holder is changing it. */
  #patiently<T>(statement: () => T): T {
    let lastChange: number | undefined;
    let tries = 0;
    while (true) {
      try {
        return statement();
      } catch (error) {
        if (!isBusy(error)) throw error;
        const changed = statOf(this.path)?.mtime?.getTime();
        tries = changed === lastChange ? tries + 1 : 0;
        lastChange = changed;
        if (tries >= STUCK_AFTER_TRIES) isHolderStuck = true;
        if (isHolderStuck && tries > 0) throw error;
      }
    }
  }

  /** Gives undefined in place of SQLite's error, and marks the transaction as failed. */
  #guarded<T>(statement: () => T): T | undefined {
    try {
      return this.#patiently(statement);
    } catch (error) {
      if (Object(error).code !== "ERR_SQLITE_ERROR") throw error;
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    if (this.#transaction) this.#transaction.failed = true;
    this.problem = messageOf(error);
    if (isDamage(error)) setAside(this.path, this.#inode);
    else warnUnwritable(this.path, error);
  }
}
