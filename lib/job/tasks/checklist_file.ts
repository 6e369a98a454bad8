// A person's own checklist file, by the line. An edit touches the lines that it names, and no other
// byte, and keeps what another program appends meanwhile.

import { decodeStrictly } from "../../base/bytes.ts";
import { messageOf, UsageError } from "../../base/errors.ts";
import { realPath, writeAll } from "../../base/files.ts";
import { waitForLock } from "../../base/lock.ts";
import type { Settings } from "../../config/settings.ts";

const MOST_TRIES = 5;

/** A bullet and its box, as people type them: the indent, all up to the mark, and the mark. */
export const BOX =
  /^([^\S\r\n]*)((?:[-*+•]|\d{1,9}[.)])[^\S\r\n]*\[)([^\S\r\n]{0,3}|[xX])\](?![(:])/;

/** The index of a first line, and of the line after the last. */
export interface LineSpan {
  start: number;
  end: number;
}

/** Lines with their endings. */
export function linesOf(text: string): string[] {
  return text.match(/[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+/g) ?? [];
}

/** The columns of white space that a line starts with. */
export function indentOf(line: string): number {
  let columns = 0;
  const indent = line.slice(0, line.search(/[\S\r\n]|$/));
  for (const space of indent.replace("\ufeff", "")) {
    columns += space === "\t" ? 4 - columns % 4 : 1;
  }
  return columns;
}

/** The lines without their endings, and without the indent that the indented ones share. */
export function outdent(lines: string[]): string[] {
  const spaces = lines.map((line) => line.trim() ? line.length - line.trimStart().length : 0);
  const shared = spaces.reduce((least, some) => some ? Math.min(least, some) : least, Infinity);
  return lines.map((line, index) => line.slice(Math.min(shared, spaces[index])).trimEnd());
}

/** Where a span ends without its trailing blank lines. */
export function endOfText(lines: string[], { start, end }: LineSpan): number {
  while (end > start + 1 && !lines[end - 1]?.trim()) end--;
  return end;
}

export function tickItems(text: string, items: LineSpan[]): string {
  const lines = linesOf(text);
  for (const { start } of items) lines[start] = lines[start].replace(/\[[^\]]*\]/, "[x]");
  return lines.join("");
}

export function untickItem(text: string, { start }: LineSpan): string {
  const lines = linesOf(text);
  return lines.with(start, lines[start].replace(/\[[xX]\]/, "[ ]")).join("");
}

export function removeItem(text: string, { start, end }: LineSpan): string {
  const mark = start === 0 && text.startsWith("\ufeff") ? "\ufeff" : "";
  return mark + linesOf(text).toSpliced(start, end - start).join("");
}

/** New text with the line endings that the file has. */
export function withEndingsOf(text: string, added: string): string {
  return added.replaceAll("\n", /\r\n?|\n/.exec(text)?.[0] ?? "\n");
}

/** Adds indented lines at the end of an item. */
export function addToItem(text: string, { start, end }: LineSpan, added: string): string {
  const lines = linesOf(text);
  const indent = " ".repeat(indentOf(lines[start]) + 2);
  const last = lines[end - 1];
  const lineEnd = /[\r\n]$/.test(last) ? "" : "\n";
  // Without a blank line, Markdown would take the new text for more of a quotation.
  const gap = /^\s*>/.test(last) ? "\n" : "";
  const block = `${lineEnd}${gap}${added.replace(/^(?=.)/gm, indent)}\n`;
  return lines.toSpliced(end, 0, withEndingsOf(text, block)).join("");
}

export function addAtEnd(text: string, added: string): string {
  const gap = /(^\ufeff?|[\r\n])$/.test(text) ? "" : "\n";
  return text + withEndingsOf(text, `${gap}${added}\n`);
}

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

function writeAt(file: Deno.FsFile, offset: number, bytes: Uint8Array): void {
  file.seekSync(offset, Deno.SeekMode.Start);
  let written = 0;
  while (written < bytes.length) written += file.writeSync(bytes.subarray(written));
}

/** Appends filler, and says where it starts. What others append from now on lies beyond it. */
function makeRoom(path: string, length: number): number {
  using file = Deno.openSync(path, { append: true });
  writeAll(file, "\n".repeat(length));
  return file.seekSync(0, Deno.SeekMode.Current) - length;
}

/** Turns a file that starts with `before` into one that starts with `after`, in place. */
function overwrite(path: string, before: Uint8Array, after: Uint8Array): void {
  using file = Deno.openSync(path, { write: true });
  const growth = after.length - before.length;
  // Only the bytes from the first difference on are written, and at the same length up to the last.
  let from = 0;
  let to = after.length;
  while (from < to && before[from] === after[from]) from++;
  while (growth === 0 && to > from && before[to - 1] === after[to - 1]) to--;
  if (growth === 0) return writeAt(file, from, after.subarray(from, to));
  const room = growth > 0 ? makeRoom(path, growth) : undefined;
  // What another program has appended moves along with the end of our text.
  let end = before.length;
  let appended = Deno.readFileSync(path).subarray(end, room);
  writeAt(file, from, after.subarray(from));
  while (true) {
    writeAt(file, end + growth, appended);
    end += appended.length;
    if (growth > 0) return;
    if (file.statSync().size <= end) return file.truncateSync(end + growth);
    appended = Deno.readFileSync(path).subarray(end);
  }
}

/** Edits the file as it is now, and says whether that changed it. Hold the lock meanwhile. */
export function editChecklist(path: string, edit: (text: string) => string): boolean {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const text = readChecklist(path);
    const edited = edit(text);
    if (edited === text) return false;
    const before = new TextEncoder().encode(text);
    const after = new TextEncoder().encode(edited);
    // Working out an edit is slow, and the file may have been rewritten meanwhile.
    if (!readChecklist(path).startsWith(text)) continue;
    overwrite(realPath(path) ?? path, before, after);
    return true;
  }
  throw new Error("another program keeps rewriting it");
}
