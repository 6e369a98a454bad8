// The few files that a refusal needs, and that therefore lie outside the database.

import * as v from "valibot";
import { attempt, messageOf } from "./errors.ts";
import { readText, replaceFile, statOf } from "./files.ts";
import { type Lock, waitForLock } from "./lock.ts";
import { warn, warnUnwritable } from "./output.ts";

const VERSION = 1;
const LOCK_SECONDS = 3;

/** How a value is kept as JSON. */
export interface FileFormat<T> {
  /** Builds the value from a file's object, or from `{}` if there is no file. Throws if damaged. */
  decode(json: unknown): T;
  encode?(value: T): object;
}

export interface Loaded<T> {
  value: T;
  /** Why the file was not used. Only a damaged file may be put aside and replaced. */
  problem?: { message: string; damaged: boolean };
}

/** Locks that have timed out once. A call waits for each only that once. */
const stuck = new Set<string>();

/** What could not be saved counts for this process until the file changes, so that it backs off. */
const unsaved = new Map<string, { onDisk: string | undefined; text: string }>();

/** A versioned JSON file that many processes share. Trouble with it is told, and never thrown. */
export class JsonFile<T> {
  readonly path: string;
  readonly #format: FileFormat<T>;

  constructor(path: string, format: FileFormat<T>) {
    this.path = path;
    this.#format = format;
  }

  /** Reads without a lock or a warning. A file that cannot be used gives the empty value. */
  load(): Loaded<T> {
    const unusable = (why: string, damaged: boolean): Loaded<T> => ({
      value: this.#format.decode({}),
      problem: { message: `${this.path} ${why}`, damaged },
    });
    let text: string | undefined;
    try {
      text = readText(this.path);
      const ours = unsaved.get(this.path);
      if (ours && ours.onDisk === text) text = ours.text;
    } catch (error) {
      return unusable(`cannot be read (${messageOf(error)})`, false);
    }
    try {
      const json = text === undefined ? {} : JSON.parse(text.trim());
      if (json?.constructor !== Object) return unusable("is damaged (not a JSON object)", true);
      if (json.version > VERSION) {
        return unusable(`has format ${json.version}: upgrade claude-quota-guard to read it`, false);
      }
      return { value: this.#format.decode(json) };
    } catch (error) {
      const why = error instanceof v.ValiError
        ? `bad ${v.getDotPath(error.issues[0])}`
        : "not valid JSON";
      return unusable(`is damaged (${why})`, true);
    }
  }

  /** Reads without a lock. */
  read(): T {
    return this.#loadAndWarn().value;
  }

  /**
   * Lets `change` alter the value in place, under the lock, and saves it. If it cannot be saved,
   * `change` still runs on what could be read, so that the caller can go on.
   */
  async update<R>(change: (value: T) => R | Promise<R>): Promise<R> {
    return (await this.tryUpdate(change)).result;
  }

  /**
   * Like `update`, and says whether the change was saved. `beforeSaving` is called once it is known
   * whether it will be, and before any other process can see it.
   */
  async tryUpdate<R>(
    change: (value: T) => R | Promise<R>,
    beforeSaving: (willSave: boolean) => void = () => {},
  ): Promise<{ result: R; saved: boolean }> {
    using lock = await this.#lock();
    const { value, problem } = this.#loadAndWarn();
    const result = await change(value);
    const text = `${
      JSON.stringify({ ...(this.#format.encode?.(value) ?? value), version: VERSION })
    }\n`;
    const next = `${this.path}.next`;
    const isDrafted = lock !== undefined && (!problem || problem.damaged) &&
      this.#tried(() => replaceFile(next, text));
    beforeSaving(isDrafted);
    const saved = isDrafted && this.#tried(() => {
      if (problem) Deno.renameSync(this.path, `${this.path}.damaged-${Date.now()}`);
      Deno.renameSync(next, this.path);
    });
    if (saved) unsaved.delete(this.path);
    else unsaved.set(this.path, { onDisk: attempt(() => readText(this.path)), text });
    return { result, saved };
  }

  #tried(write: () => void): boolean {
    try {
      return write(), true;
    } catch (error) {
      return warnUnwritable(this.path, error), false;
    }
  }

  #loadAndWarn(): Loaded<T> {
    const loaded = this.load();
    if (loaded.problem) {
      const kept = loaded.problem.damaged ? "keeping it aside as *.damaged-TIME" : "leaving it be";
      warn(`${loaded.problem.message}; going on without it, and ${kept}`, this.path);
    }
    return loaded;
  }

  async #lock(): Promise<Lock | undefined> {
    const path = `${this.path}.lock`;
    if (stuck.has(path)) return undefined;
    try {
      const lock = await waitForLock(path, LOCK_SECONDS, () => statOf(this.path)?.mtime?.getTime());
      if (lock) return lock;
      stuck.add(path);
      warn(`Another process is stuck holding the lock ${path}; going on without recording this`);
    } catch (error) {
      warnUnwritable(this.path, error);
    }
  }
}
