// Of the calls of one run that want the overflow key, those with work half done go first. Each of
// them holds a lock for as long as it stands in line.

import { discard, namesIn } from "../base/files.ts";
import { isLocked, type Lock, tryLockOrDoWithout } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";

function prefixOf(run: string): string {
  return `key-line-${run}-`;
}

export function isCutCallInLine({ paths }: Settings, run: string): boolean {
  return namesIn(paths.locks)
    .some((name) => name.startsWith(prefixOf(run)) && isLocked(`${paths.locks}/${name}`));
}

/** A cut call's place in line. */
export class PlaceInLine {
  readonly #path: string;
  #lock: Lock | undefined;

  constructor({ paths }: Settings, run: string, call: string) {
    this.#path = paths.lock(prefixOf(run) + call);
  }

  take(): void {
    this.#lock ??= tryLockOrDoWithout(this.#path);
  }

  leave(): void {
    if (!this.#lock) return;
    discard(this.#path);
    this.#lock[Symbol.dispose]();
    this.#lock = undefined;
  }

  [Symbol.dispose](): void {
    this.leave();
  }
}
