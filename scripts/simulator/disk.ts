// A disk in memory, as Deno's file calls and node:sqlite show it. A part of it can be full, and
// its database locked.

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { joinBytes } from "../../lib/base/bytes.ts";
import { basename, dirname } from "../../lib/base/files.ts";

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
// Made once, since most looks are at files that are absent.
const NOT_FOUND = new Deno.errors.NotFound("No such file or directory");
const NO_SPACE = new Error("No space left on device");
const SQLITE_FULL = Object.assign(new Error("database or disk is full"), {
  code: "ERR_SQLITE_ERROR",
});

const SQLITE_BUSY = Object.assign(new Error("database is locked"), { code: "ERR_SQLITE_ERROR" });

export interface Inode {
  number: number;
  written: number;
  bytes: Uint8Array;
  /** Only a folder has these. */
  names?: Set<string>;
  target?: string;
  lockedBy?: object;
  wantedBy: (() => void)[];
  database?: SharedDatabase;
}

/** One connection serves all processes, since none of them waits inside a transaction. */
export class SharedDatabase {
  readonly sql = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, StatementSync>();

  prepare(text: string): StatementSync {
    if (!this.#statements.has(text)) this.#statements.set(text, this.sql.prepare(text));
    return this.#statements.get(text)!;
  }
}

export class Disk {
  /** Nothing can be added below these folders. */
  full: string[] = [];
  /** How many readers, such as a `sqlite3 … | less`, keep the database from being written. */
  readers = 0;
  readonly databases: SharedDatabase[] = [];
  readonly #inodes = new Map<string, Inode>();
  readonly #time: () => number;
  #made = 0;

  constructor(time: () => number) {
    this.#time = time;
    this.#inodes.set("/", { ...this.#blank(), names: new Set() });
  }

  #blank(): Inode {
    return { number: ++this.#made, written: this.#time(), bytes: new Uint8Array(), wantedBy: [] };
  }

  /** Whether the guard's state cannot be written now. */
  get isTroubled(): boolean {
    return this.full.length > 0 || this.readers > 0;
  }

  isFull(path: string): boolean {
    return this.full.some((folder) => path.startsWith(folder));
  }

  find(path: string): Inode | undefined {
    return this.#inodes.get(path);
  }

  inode(path: string): Inode {
    const inode = this.#inodes.get(path);
    if (!inode) throw NOT_FOUND;
    return inode;
  }

  realPath(path: string): string {
    return this.inode(path).target ?? path;
  }

  create(path: string, fields: Partial<Inode> = {}): Inode {
    const folder = this.inode(dirname(path));
    if (this.isFull(path)) throw NO_SPACE;
    folder.names!.add(basename(path));
    return this.#inodes.set(path, { ...this.#blank(), ...fields }).get(path)!;
  }

  makeFolder(path: string): void {
    if (this.find(path)) return;
    this.makeFolder(dirname(path));
    this.create(path, { names: new Set() });
  }

  remove(path: string): void {
    for (const name of this.inode(path).names ?? []) this.remove(`${path}/${name}`);
    this.#inodes.delete(path);
    this.inode(dirname(path)).names!.delete(basename(path));
  }

  rename(from: string, to: string): void {
    const inode = this.inode(from);
    this.remove(from);
    this.inode(dirname(to)).names!.add(basename(to));
    this.#inodes.set(to, inode);
  }

  text(path: string): string {
    return decoder.decode(this.inode(path).bytes);
  }

  /** Writes at an offset, or at the end. Makes the file and its folder if need be. */
  append(path: string, text: string): void {
    this.makeFolder(dirname(path));
    const inode = this.find(path) ?? this.create(path);
    this.write(path, inode, encoder.encode(text), inode.bytes.length);
  }

  write(path: string, inode: Inode, bytes: Uint8Array, at: number): void {
    const old = inode.bytes;
    if (at + bytes.length > old.length && this.isFull(path)) throw NO_SPACE;
    inode.bytes = joinBytes([old.subarray(0, at), bytes, old.subarray(at + bytes.length)]);
    inode.written = this.#time();
  }

  newDatabase(): SharedDatabase {
    this.databases.push(new SharedDatabase());
    return this.databases.at(-1)!;
  }
}

/** What the disk needs of the process that uses it. Both calls throw once that has been killed. */
export interface DiskUser {
  /** Before a look, and before a change. */
  looks(): void;
  changes(): void;
  /** What is closed when it ends. */
  readonly held: Set<Disposable>;
  /** Others may now find something new. */
  tell(): void;
}

function infoOf({ number, written, bytes, names, target }: Inode): Partial<Deno.FileInfo> {
  const [time, isDirectory, isSymlink] = [new Date(written), Boolean(names), Boolean(target)];
  return {
    ...{ isDirectory, isSymlink, isFile: !isDirectory && !isSymlink, size: bytes.length },
    ...{ dev: 1, ino: number, mode: 0o700, uid: 1, mtime: time, ctime: time },
  };
}

function openFile(disk: Disk, user: DiskUser, path: string, options: Deno.OpenOptions): object {
  user.looks();
  const inode = disk.find(path) ??
    (options.create ? (user.changes(), disk.create(path)) : disk.inode(path));
  if (options.truncate) inode.bytes = new Uint8Array();
  let at = 0;
  const file = {
    statSync: () => infoOf(inode),
    seekSync: (offset: number, from: Deno.SeekMode) =>
      at = offset + (from === Deno.SeekMode.Current ? at : 0),
    readSync(buffer: Uint8Array) {
      const part = inode.bytes.subarray(at, at + buffer.length);
      buffer.set(part);
      at += part.length;
      return part.length || null;
    },
    writeSync(bytes: Uint8Array) {
      user.changes();
      if (options.append) at = inode.bytes.length;
      disk.write(path, inode, bytes, at);
      at += bytes.length;
      return bytes.length;
    },
    truncateSync(length: number) {
      user.changes();
      const bytes = new Uint8Array(length);
      bytes.set(inode.bytes.subarray(0, length));
      inode.bytes = bytes;
    },
    tryLockSync(exclusive: boolean) {
      user.looks();
      if (inode.lockedBy) return false;
      if (exclusive) inode.lockedBy = file;
      return true;
    },
    lock: () =>
      new Promise<void>((resolve) =>
        inode.wantedBy.push(() => user.held.has(file) && (inode.lockedBy = file, resolve()))
      ),
    close() {
      user.held.delete(file);
      if (inode.lockedBy !== file) return;
      inode.lockedBy = undefined;
      while (!inode.lockedBy && inode.wantedBy.length > 0) inode.wantedBy.shift()!();
    },
    [Symbol.dispose]: (): void => file.close(),
  };
  user.held.add(file);
  return file;
}

/** The part of `Deno` that deals with files. */
export function fileCalls(disk: Disk, user: DiskUser): object {
  const inode = (path: string): Inode => (user.looks(), disk.inode(disk.realPath(path)));
  return {
    openSync: (path: string, options = {}) => openFile(disk, user, path, options),
    statSync: (path: string) => infoOf(inode(path)),
    lstatSync: (path: string) => infoOf(disk.inode(path)),
    realPathSync: (path: string) => disk.realPath(path),
    readLinkSync: (path: string) => disk.inode(path).target,
    readDirSync: (path: string) => [...inode(path).names!].map((name) => ({ name })),
    readFileSync: (path: string) => inode(path).bytes.slice(),
    readTextFileSync: (path: string) => decoder.decode(inode(path).bytes),
    utimeSync: (path: string, _: Date, time: Date) => inode(path).written = Number(time),
    removeSync: (path: string) => (user.changes(), disk.remove(path)),
    renameSync: (from: string, to: string) => (user.changes(), user.tell(), disk.rename(from, to)),
    mkdirSync(path: string, { recursive = false } = {}) {
      user.changes();
      if (!recursive && disk.find(path)) throw new Deno.errors.AlreadyExists(path);
      disk.makeFolder(path);
    },
    makeTempDirSync({ dir }: { dir: string }) {
      user.changes();
      let number = 0;
      while (disk.find(`${dir}/${number}`)) number++;
      return disk.makeFolder(`${dir}/${number}`), `${dir}/${number}`;
    },
  };
}

/** What `new DatabaseSync(path)` gives. The SQL is run by the real SQLite. */
export function openDatabase(disk: Disk, user: DiskUser, path: string): object {
  user.looks();
  const shared = path === ":memory:"
    ? disk.newDatabase()
    : disk.inode(path).database ??= disk.newDatabase();
  const { sql } = shared;
  const undo = { [Symbol.dispose]: () => sql.isTransaction && sql.exec("ROLLBACK") };
  return {
    get isTransaction() {
      return sql.isTransaction;
    },
    close() {},
    exec(text: string) {
      if (text.startsWith("PRAGMA")) return;
      user.changes();
      if (text.includes("CREATE") && disk.isFull(path)) throw SQLITE_FULL;
      if (text === "BEGIN EXCLUSIVE" && disk.readers > 0 && path !== ":memory:") throw SQLITE_BUSY;
      sql.exec(text);
      // The file's size shows that it has tables.
      if (text.includes("CREATE") && disk.find(path)) disk.inode(path).bytes = new Uint8Array(1);
      if (sql.isTransaction) user.held.add(undo);
      else user.held.delete(undo);
    },
    prepare: (text: string) => ({
      all: (...values: SQLInputValue[]) => (user.looks(), shared.prepare(text).all(...values)),
      get: (...values: SQLInputValue[]) => (user.looks(), shared.prepare(text).get(...values)),
      run(...values: SQLInputValue[]) {
        user.looks();
        if (disk.isFull(path)) throw SQLITE_FULL;
        user.tell();
        return shared.prepare(text).run(...values);
      },
    }),
  };
}
