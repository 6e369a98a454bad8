// What `adopt` keeps of each entry: a copy of its file as it was, and the part that it changed.

import { attempt } from "../../base/errors.ts";
import { discard, namesIn, openPrivate, readText, replaceFile } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import * as is from "../../store/shape.ts";
import { SCHEDULER_NAMES } from "../entry.ts";
import type { OwnEntry } from "../own/own_entry.ts";
import { type Edit, editedPart } from "../word.ts";

const recordShape = is.object({
  label: is.string,
  scheduler: is.oneOf(...SCHEDULER_NAMES),
  file: is.optional(is.string),
  name: is.string,
  /** The text from our first edit to our last, as it was. */
  before: is.string,
  /** What it became, cut after the label, where a person adds job options. */
  head: is.string,
  tail: is.string,
});

export type Adopted = ReturnType<typeof recordShape>;

export function recordOf(entry: OwnEntry, label: string, edits: Edit[]): Adopted {
  const { scheduler, file, name, source } = entry;
  const start = Math.min(...edits.map((edit) => edit.start));
  const end = Math.max(...edits.map((edit) => edit.end));
  const after = editedPart(source, { start, end }, edits);
  const { 0: job, index } = /--job(?: \S+|<\/string>\s*<string>[^<]+<\/string>)/.exec(after)!;
  const [head, tail] = [after.slice(0, index + job.length), after.slice(index + job.length)];
  return { label, scheduler, file, name, before: source.slice(start, end), head, tail };
}

/** The text without what `adopt` put in, nor any job options. All else in it stays. */
export function withoutAdoption(text: string, { before, head, tail }: Adopted): string {
  const options = String.raw`(?![\w.-])(?:(?![\s>]--[\s<])[^])*?`;
  const adopted = new RegExp(RegExp.escape(head) + options + RegExp.escape(tail), "g");
  return text.replace(adopted, () => before);
}

export function backupPath({ paths }: Settings, { label, scheduler }: Adopted): string {
  const kind = { cron: "crontab", launchd: "plist", systemd: "service" }[scheduler];
  return `${paths.adopted}/${label}.${kind}`;
}

function recordPath({ paths }: Settings, { label }: Adopted): string {
  return `${paths.adopted}/${label}.json`;
}

/** Throws if it cannot be kept, so that nothing is changed without a way back. */
export function keepRecord(settings: Settings, record: Adopted, original: Uint8Array): void {
  openPrivate(backupPath(settings, record)).close();
  Deno.writeFileSync(backupPath(settings, record), original);
  replaceFile(recordPath(settings, record), `${JSON.stringify(record)}\n`);
}

export function dropRecord(settings: Settings, record: Adopted): void {
  discard(recordPath(settings, record));
  discard(backupPath(settings, record));
}

export function readRecords({ paths }: Settings): Adopted[] {
  return namesIn(paths.adopted).filter((name) => name.endsWith(".json")).flatMap((name) =>
    attempt(() => recordShape(JSON.parse(readText(`${paths.adopted}/${name}`)!))) ?? []
  );
}
