import { warnUnwritable } from "./output.ts";
import { openPrivate } from "./files.ts";
import { attempt } from "./errors.ts";
import { endsWithin, sleep } from "./clock.ts";

const RETRY_SECONDS = 0.5;

/** An exclusive flock. It ends when disposed of, or with the process, even after `kill -9`. */
export type Lock = Disposable;

/** Takes the lock if it is free. Throws if the file cannot be made. */
export function tryLock(path: string): Lock | undefined {
  const file = openPrivate(path);
  if (file.tryLockSync(true)) return file;
  file.close();
}

/**
 * Stands in for a lock whose file cannot be made, and takes the real one as soon as it can. Without
 * that, its holder would be taken for dead once the disk has room again.
 */
function lateLock(path: string): Lock {
  const released = new AbortController();
  let lock: Lock | undefined;
  async function keepTrying(): Promise<void> {
    while (!lock) {
      await sleep(RETRY_SECONDS, released.signal);
      if (released.signal.aborted) return;
      lock = attempt(() => tryLock(path));
    }
  }
  keepTrying();
  return {
    [Symbol.dispose]() {
      released.abort();
      lock?.[Symbol.dispose]();
    },
  };
}

/** Undefined only if another process has the lock. If no lock can be made, work goes on without. */
export function tryLockOrDoWithout(path: string): Lock | undefined {
  try {
    return tryLock(path);
  } catch (error) {
    warnUnwritable(path, error);
    return lateLock(path);
  }
}

/**
 * Takes the lock, or gives up after `seconds`. The time starts anew whenever `progress` changes,
 * which tells a long queue from a holder that is stuck.
 */
export async function waitForLock(
  path: string,
  seconds: number,
  progress: () => unknown = () => null,
): Promise<Lock | undefined> {
  const file = openPrivate(path);
  if (file.tryLockSync(true)) return file;
  const granted = file.lock(true);
  let seen: unknown;
  do {
    seen = progress();
    if (await endsWithin(seconds, granted)) return file;
  } while (seen !== progress());
  // A request cannot be withdrawn, so let go as soon as it is granted.
  granted.finally(() => file.close()).catch(() => {});
}

/** Whether some process holds the lock. Writes nothing. */
export function isLocked(path: string): boolean {
  using file = attempt(() => Deno.openSync(path));
  return file !== undefined && !file.tryLockSync(false);
}
