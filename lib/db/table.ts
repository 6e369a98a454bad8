// Turns objects into a table's rows, and back.

import type { SQLInputValue } from "node:sqlite";
import type { Connection } from "./connection.ts";

/** Rows whose `columns` can be queried. Their other fields lie in the column `more`, as JSON. */
export class Table<Row extends object> {
  readonly #name: string;
  readonly #columns: (keyof Row & string)[];

  constructor(name: string, columns: (keyof Row & string)[]) {
    this.#name = name;
    this.#columns = columns;
  }

  /** A row that is saved again gets a new rowid, so rowids are in the order of change. */
  save(db: Connection, row: Row): number {
    const { names, marks, values } = this.#cellsOf(row);
    return db.run(`REPLACE INTO ${this.#name} (${names}) VALUES (${marks})`, ...values);
  }

  /** Changes the row that has the same value in its first column, and leaves it its rowid. */
  saveInPlace(db: Connection, row: Row): void {
    const { names, marks, values } = this.#cellsOf(row);
    const sql = `UPDATE ${this.#name} SET (${names}) = (${marks}) WHERE ${this.#columns[0]} = ?`;
    db.run(sql, ...values, values[0]);
  }

  #cellsOf(row: Row): { names: string; marks: string; values: SQLInputValue[] } {
    const more: Partial<Row> = { ...row };
    for (const column of this.#columns) delete more[column];
    const inColumns = this.#columns.map((column) => (row[column] ?? null) as SQLInputValue);
    const values = [...inColumns, JSON.stringify(more)];
    const names = [...this.#columns, "more"].join(", ");
    return { names, marks: values.map(() => "?").join(", "), values };
  }

  /** The rows for `WHERE clause`. Undefined if they cannot be read. */
  tryWhere(db: Connection, clause: string, ...values: SQLInputValue[]): Row[] | undefined {
    const sql = `SELECT * FROM ${this.#name} WHERE ${clause}`;
    const found = db.tryAll<Row & { more: string }>(sql, ...values);
    const rows: Row[] = [];
    for (const stored of found ?? []) {
      const more = db.parse(stored.more);
      if (!more) return undefined;
      const row = {} as Row;
      for (const column of this.#columns) {
        if (stored[column] !== null) row[column] = stored[column];
      }
      rows.push(Object.assign(row, more));
    }
    return found && rows;
  }

  where(db: Connection, clause: string, ...values: SQLInputValue[]): Row[] {
    return this.tryWhere(db, clause, ...values) ?? [];
  }
}
