// Changes the text of a person's entry, keeps a record of what `adopt` put in, and takes that out.

import * as v from "valibot";
import { decodeStrictly } from "../../base/bytes.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import {
  discard,
  namesIn,
  openPrivate,
  readText,
  realPath,
  replaceFile,
  shortPath,
  statOf,
} from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { findJob } from "../../db/jobs.ts";
import { retire } from "../../job/control.ts";
import { removeWorktree, WORKTREE_GOES } from "../../job/worktree/removal.ts";
import { worktreesFolder } from "../../worktree/worktree.ts";
import { type Change, toReplace } from "../change.ts";
import { readCrontab, writeCrontabBytes } from "../cron.ts";
import { SCHEDULER_NAMES, type SchedulerName } from "../entry.ts";
import { isLoaded, reload, standingsOf } from "../launchd.ts";
import { cannotAdopt, type OwnEntry } from "../own/entries.ts";
import { reloadUnits } from "../systemd.ts";
import { type Edit, editedPart, type Span } from "../word.ts";

const RECORD = v.object({
  label: v.string(),
  scheduler: v.picklist(SCHEDULER_NAMES),
  file: v.optional(v.string()),
  name: v.string(),
  /** The text from our first edit to our last, as it was. */
  before: v.string(),
  /** What it became, cut after the label, where the job options go. */
  head: v.string(),
  tail: v.string(),
});

export type AdoptionRecord = v.InferOutput<typeof RECORD>;

/** One word of the job options, with the space before it, in a plist and in a line. */
const XML_OPTION = String.raw`(?:\s|<!--[^]*?-->)*<string>(?!--<)[^<]*</string>`;
const LINE_OPTION = String
  .raw`(?:[ \t]|\\\r?\n)+(?!--\s)(?:'[^']*'|"(?:\\[^]|[^"\\])*"|\\.|[^\s'"\\])+`;

function optionPattern({ scheduler }: AdoptionRecord): string {
  return scheduler === "launchd" ? XML_OPTION : LINE_OPTION;
}

export function recordOf(entry: OwnEntry, label: string, edits: Edit[]): AdoptionRecord {
  const { scheduler, file, name, source } = entry;
  const start = Math.min(...edits.map((edit) => edit.start));
  const end = Math.max(...edits.map((edit) => edit.end));
  const after = editedPart(source, { start, end }, edits);
  const { 0: job, index } = jobPattern(label).exec(after)!;
  const [head, tail] = [after.slice(0, index + job.length), after.slice(index + job.length)];
  return { label, scheduler, file, name, before: source.slice(start, end), head, tail };
}

function jobPattern(label: string): RegExp {
  const name = RegExp.escape(label);
  return new RegExp(String.raw`--job(\s+${name}(?=\s)|</string>\s*<string>${name}</string>)`);
}

/** The job options in an adopted entry's text: their place, and each word as it is written. */
export function optionsIn(source: string, record: AdoptionRecord): Span & { words: string[] } {
  const job = jobPattern(record.label).exec(source.replace(/^[ \t]*#.*|<!--[^]*?-->/gm, blanks)) ??
    cannotAdopt(CHANGED_BY_HAND);
  const start = job.index + job[0].length;
  const words = source.slice(start).match(new RegExp(optionPattern(record), "gy")) ?? [];
  return { start, end: start + words.join("").length, words };
}

function blanks(text: string): string {
  return " ".repeat(text.length);
}

export const CHANGED_BY_HAND = "you have changed what adopt wrote";

/** The text without what `adopt` put in, nor any job options. All else in it stays. */
export function withoutAdoption(text: string, record: AdoptionRecord): string {
  const [head, tail] = [record.head, record.tail].map(RegExp.escape);
  const adopted = new RegExp(`${head}(?:${optionPattern(record)})*${tail}`, "g");
  return text.replace(adopted, () => record.before);
}

function backupPath({ paths }: Settings, { label, scheduler }: AdoptionRecord): string {
  const kind = { cron: "crontab", launchd: "plist", systemd: "service" }[scheduler];
  return `${paths.adopted}/${label}.${kind}`;
}

function recordPath({ paths }: Settings, { label }: AdoptionRecord): string {
  return `${paths.adopted}/${label}.json`;
}

function dropRecord(settings: Settings, record: AdoptionRecord): void {
  discard(recordPath(settings, record));
  discard(backupPath(settings, record));
}

export function readRecords({ paths }: Settings): AdoptionRecord[] {
  return namesIn(paths.adopted).filter((name) => name.endsWith(".json")).flatMap((name) =>
    attempt(() => v.parse(RECORD, JSON.parse(readText(`${paths.adopted}/${name}`)!))) ?? []
  );
}

/** Undefined for an entry that is no job, or in which a person wrote `--job`. */
export function recordFor(records: AdoptionRecord[], entry: OwnEntry): AdoptionRecord | undefined {
  return records.find(({ label, file }) => label === entry.job?.label && file === entry.file);
}

/** A plist may be one long line, which holds its variables too. */
const BREAK = /\r\n?|\n|(?<=<\/(?:key|string)>|<array>)(?=[ \t]*<)/;

/** The lines of a text that a change takes out, under `-`, and those that it puts in, under `+`. */
export function difference(before: string, after: string): string {
  const [old, fresh] = [before, after].map((text) => text.split(BREAK));
  const shown: string[] = [];
  while (old.length > 0 || fresh.length > 0) {
    if (old[0] === fresh[0]) [old, fresh].forEach((lines) => lines.shift());
    else if (old.length > 0 && (!fresh.includes(old[0]) || old.includes(fresh[0]))) {
      shown.push(`- ${old.shift()!.trim()}`);
    } else shown.push(`+ ${fresh.shift()!.trim()}`);
  }
  return shown.join("\n");
}

type EntryPlace = Pick<OwnEntry, "scheduler" | "file" | "name">;

/** Each line of the crontab, or a whole file. What is not UTF-8 stays as bytes. */
type SourcePieces = (string | Uint8Array<ArrayBuffer>)[];

/** The file behind a link, as a dotfiles manager makes. */
function targetOf(file: string): string {
  return realPath(file) ?? file;
}

export function writesOf({ file }: EntryPlace): string[] {
  return file ? toReplace(targetOf(file)) : [];
}

/** Why it must not be changed now, if there is a reason. */
export async function whyNotWritable(
  { scheduler, file, name }: EntryPlace,
): Promise<string | undefined> {
  if (file && !(statOf(file)!.mode! & 0o200)) return "its file is read-only";
  if (scheduler !== "launchd" || !(await standingsOf([name]))[0].running) return undefined;
  return "it is running, and loading it again would end that run. Try again later";
}

async function readPieces({ file }: EntryPlace): Promise<SourcePieces> {
  if (file && !statOf(file)) return [];
  const parts = file ? [Deno.readFileSync(file)] : (await readCrontab()).map(({ bytes }) => bytes);
  return parts.map((bytes) => decodeStrictly(bytes) ?? bytes);
}

function writeFile(file: string, [text]: SourcePieces): void {
  const [target, mode] = [targetOf(file), statOf(file)!.mode! & 0o777];
  replaceFile(target, String(text), mode);
  // The umask may have taken some of it away.
  Deno.chmodSync(target, mode);
}

/** If launchd will not load the new file, the old one is put back. */
async function writePieces(
  place: EntryPlace,
  before: SourcePieces,
  after: SourcePieces,
): Promise<void> {
  const { scheduler, file, name } = place;
  if (!file) return await writeCrontabBytes(new Blob(after));
  writeFile(file, after);
  if (scheduler === "systemd") {
    const failure = await reloadUnits();
    return failure ? warn(`${failure}. Run it when you can`) : undefined;
  }
  // An agent that the person has not loaded stays so.
  if (!await isLoaded(name)) return;
  await reload(name, file).catch(async (error) => {
    writeFile(file, before);
    const state = await reload(name, file).then(() => "", () => ", but may need loading again");
    throw new Error(`${messageOf(error)}. Its file is as it was${state}`);
  });
}

/** Gives an entry a new text. A `record` is kept first, so that there is always a way back. */
export async function rewriteEntry(
  settings: Settings,
  entry: OwnEntry,
  { source, record }: { source: string; record?: AdoptionRecord },
): Promise<void> {
  const before = await readPieces(entry);
  const place = before.indexOf(entry.source);
  if (place < 0) throw new Error("it has changed since it was read. Try again");
  const write = (): Promise<void> => writePieces(entry, before, before.with(place, source));
  if (!record) return await write();
  const keep = (kept: AdoptionRecord): void =>
    replaceFile(recordPath(settings, kept), `${JSON.stringify(kept)}\n`);
  // The copy of an entry that is adopted already is the original.
  const old = recordFor(readRecords(settings), entry);
  if (!old) {
    openPrivate(backupPath(settings, record)).close();
    Deno.writeFileSync(backupPath(settings, record), await new Blob(before).bytes());
  }
  keep(record);
  await write().catch((error) => {
    if (old) keep(old);
    else dropRecord(settings, record);
    throw error;
  });
}

function restored(pieces: SourcePieces, record: AdoptionRecord): SourcePieces {
  return pieces.map((piece) => typeof piece === "string" ? withoutAdoption(piece, record) : piece);
}

function textOf(pieces: SourcePieces): string {
  return pieces.filter((piece) => typeof piece === "string").join("");
}

function whereOf({ file }: AdoptionRecord): string {
  return file ? shortPath(file) : "the crontab";
}

async function undoOf(settings: Settings, record: AdoptionRecord): Promise<Change> {
  const pieces = await readPieces(record);
  const [now, then] = [pieces, restored(pieces, record)].map(textOf);
  const { label } = record;
  if (now === then && jobPattern(label).test(now)) {
    const backup = shortPath(backupPath(settings, record));
    throw new Error(
      `${CHANGED_BY_HAND}, so take --job out yourself. It was: ${backup}`,
    );
  }
  const reason = now !== then && await whyNotWritable(record);
  if (reason) throw new Error(reason);

  const job = findJob(settings, label);
  const summary = now === then
    ? `Forget the job ${label}, which is no longer in ${whereOf(record)}`
    : `Put back the entry of the job ${label} in ${whereOf(record)}, and forget the job`;
  return {
    summary: job?.worktree ? `${summary}. Its worktree goes, ${WORKTREE_GOES}` : summary,
    details: difference(now, then),
    writes: [
      settings.paths.adopted,
      settings.paths.data,
      worktreesFolder(),
      ...writesOf(record),
    ],
    async apply() {
      const before = await readPieces(record);
      if (now !== then) await writePieces(record, before, restored(before, record));
      // Otherwise the watchdog would report it overdue.
      await retire(settings, label);
      dropRecord(settings, record);
      const whatStays = job && await removeWorktree(settings, job);
      if (whatStays) print(whatStays);
    },
  };
}

export async function planUndo(
  settings: Settings,
  wanted: (place: { scheduler: SchedulerName }) => boolean,
): Promise<{ changes: Change[]; left: string[]; labels: string[] }> {
  const [changes, left, labels]: [Change[], string[], string[]] = [[], [], []];
  for (const record of readRecords(settings).filter(wanted)) {
    try {
      changes.push(await undoOf(settings, record));
      labels.push(record.label);
    } catch (error) {
      left.push(`${record.label}, in ${whereOf(record)}: ${messageOf(error)}`);
    }
  }
  return { changes, left, labels };
}
