// Reading and editing a person's own checklist file.

import { decodeStrictly } from "../../base/bytes.ts";
import { attempt, messageOf, UsageError } from "../../base/errors.ts";
import { realPath, replaceFile } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { waitForLock } from "../../store/lock.ts";

/** A checklist's text, exactly: its byte order mark is kept, and nothing is replaced. */
export function readChecklist(path: string, mostMebibytes = Infinity): string {
  try {
    if (Deno.statSync(path).size > mostMebibytes * 2 ** 20) {
      throw new Error(
        `it is over the limit of ${mostMebibytes} MiB; move the finished items elsewhere`,
      );
    }
    const bytes = Deno.readFileSync(path);
    const text = bytes.includes(0) ? undefined : decodeStrictly(bytes);
    if (text === undefined) throw new Error("it is not UTF-8; save it as UTF-8 text");
    return text;
  } catch (error) {
    const fix = error instanceof Deno.errors.NotFound ? "; create it, or correct the path" : "";
    throw new UsageError(`Cannot read the checklist ${path}: ${messageOf(error)}${fix}`);
  }
}

/** Keeps our own edits to checklists from crossing. Without the lock, an edit still goes ahead. */
export function lockChecklists({ paths }: Settings): Promise<Disposable | undefined> {
  return waitForLock(paths.lock("checklists"), 3).catch(() => undefined);
}

/** Edits the file as it is now, and says whether that changed it. Hold the lock meanwhile. */
export function editChecklist(path: string, edit: (text: string) => string): boolean {
  const target = realPath(path) ?? path;
  const text = readChecklist(target);
  const edited = edit(text);
  if (edited === text) return false;
  const { mode, uid, gid, nlink } = Deno.statSync(target);
  if (nlink! > 1) {
    // A rename would part it from its other names.
    Deno.writeTextFileSync(target, edited);
    return true;
  }
  replaceFile(target, edited, mode! & 0o777, `${target}.claude-quota-guard-draft`);
  attempt(() => Deno.chownSync(target, uid, gid));
  Deno.chmodSync(target, mode! & 0o777);
  return true;
}
