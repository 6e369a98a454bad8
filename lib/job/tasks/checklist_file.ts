import { attempt, messageOf, UsageError } from "../../base/errors.ts";
import { realPath, replaceFile } from "../../base/files.ts";
import { waitForLock } from "../../store/lock.ts";
import type { Settings } from "../../config/settings.ts";
import { type Item, openItems } from "./checklist.ts";

const MAX_BYTES = 1024 * 1024;

/** A checklist's text, exactly: its byte order mark is kept, and nothing is replaced. */
export function readChecklist(path: string): string {
  try {
    if (Deno.statSync(path).size > MAX_BYTES) {
      throw new Error("it is over the limit of 1 MiB; move the finished items elsewhere");
    }
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(path));
    if (/[\0\ufffd]/.test(text)) throw new Error("it is not UTF-8; save it as UTF-8 text");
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

export interface Edit {
  matches(item: Item): boolean;
  edit(text: string, item: Item): string;
}

/** Edits the first open item that matches, in the file as it is now. Nothing if it has gone. */
export async function editOpenItem(
  settings: Settings,
  path: string,
  { matches, edit }: Edit,
): Promise<void> {
  using _lock = await lockChecklists(settings);
  const target = realPath(path) ?? path;
  const text = readChecklist(target);
  const item = openItems(text).find(matches);
  if (!item) return;
  const { mode, uid, gid, nlink } = Deno.statSync(target);
  // A rename would part it from its other names.
  if (nlink! > 1) return Deno.writeTextFileSync(target, edit(text, item));
  replaceFile(target, edit(text, item), mode! & 0o777, `${target}.claude-quota-guard-draft`);
  attempt(() => Deno.chownSync(target, uid, gid));
  Deno.chmodSync(target, mode! & 0o777);
}
