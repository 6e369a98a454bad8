// Finding and reading Claude's transcripts. Their format is internal, so any row may be missing.

import { LineSplitter } from "../base/bytes.ts";
import { attempt } from "../base/errors.ts";
import { namesIn, readFrom, statOf } from "../base/files.ts";
import { type CliEvent, numberOf, objectOf } from "./events.ts";

/** A longer row holds an image or a huge tool result, and is passed over. */
const ROW_BYTES = 4 * 1024 * 1024;

/** Claude cuts the name of a project's folder to this, and adds a hash. */
const NAME_LENGTH = 200;

/** The field of the row that says so. */
export const BLOCKED_PROMPT = '"promptSubmitEnding"';

/** A part of a file, in bytes. */
export interface ByteRange {
  from?: number;
  to?: number;
}

/** The whole lines in a span, in flat memory. One that is too long to hold comes as `undefined`. */
export function* transcriptLines(
  path: string,
  { from = 0, to = Infinity }: ByteRange = {},
): Generator<string | undefined> {
  using file = statOf(path)?.isFile ? attempt(() => Deno.openSync(path)) : undefined;
  if (!file) return;
  const [buffer, lines] = [new Uint8Array(256 * 1024), new LineSplitter(ROW_BYTES)];
  const decoder = new TextDecoder();
  for (let at = file.seekSync(from, Deno.SeekMode.Start), read; at < to; at += read) {
    if (!(read = file.readSync(buffer.subarray(0, Math.min(buffer.length, to - at))))) return;
    for (const { bytes, whole } of lines.push(buffer.subarray(0, read))) {
      if (whole) yield decoder.decode(bytes);
      else if (bytes.at(-1) === 0x0a) yield undefined;
    }
  }
}

/** The rows in a span. Given `words`, only the rows that hold one are parsed. */
export function* transcriptRows(path: string, span?: ByteRange, words = [""]): Generator<CliEvent> {
  for (const line of transcriptLines(path, span)) {
    const row = words.some((word) => line?.includes(word)) && attempt(() => JSON.parse(line!));
    if (row) yield objectOf(row);
  }
}

/**
 * Whether some of a conversation is missing from the lines of its transcript, as after a full disk.
 * Continuing it would repeat those steps. Ask only once its process has ended.
 */
export function hasGap(lines: Iterable<string | undefined>): boolean {
  const [present, needed] = [new Set<unknown>(), new Set<unknown>()];
  let [unread, isClosed] = [0, false];
  for (const line of lines) {
    if (line === undefined) unread++;
    if (!line?.trim()) continue;
    const row = attempt(() => objectOf(JSON.parse(line)));
    if (!row) return true;
    present.add(row.uuid);
    if (row.parentUuid) needed.add(row.parentUuid);
    // A process ends with its totals or, in old versions, with the error that cut it short.
    if (row.type === "cost-state" || row.isApiErrorMessage) isClosed = true;
    else if (row.type === "assistant" || row.promptSource) isClosed = false;
  }
  // Rows with no links are of a format that we do not know, and show nothing either way.
  return (!isClosed && (needed.size > 0 || present.size === 0)) ||
    needed.difference(present).size > unread;
}

/** Where the conversations that start in `folder` are filed. */
function projectFolder(configDir: string, folder: string): string {
  const [projects, name] = [`${configDir}/projects`, folder.replace(/[^a-z0-9]/gi, "-")];
  const isCut = (other: string): boolean => other.startsWith(`${name.slice(0, NAME_LENGTH)}-`);
  return `${projects}/${name.length > NAME_LENGTH && namesIn(projects).find(isCut) || name}`;
}

/** A conversation's transcript. With --worktree it is filed under another folder than the call's. */
export function findTranscript(configDir: string, folder: string, id: string): string | undefined {
  const usual = `${projectFolder(configDir, folder)}/${id}.jsonl`;
  const pathIn = (project: string): string => `${configDir}/projects/${project}/${id}.jsonl`;
  return statOf(usual) ? usual : namesIn(`${configDir}/projects`).map(pathIn).find(statOf);
}

/** The id of the conversation that --continue would take in `folder`: the last one written to. */
export function latestConversation(configDir: string, folder: string): string | undefined {
  const project = projectFolder(configDir, folder);
  return namesIn(project).filter((name) => /^[\da-f-]{36}\.jsonl$/.test(name))
    .map((name) => ({ id: idOfTranscript(name), at: Number(statOf(`${project}/${name}`)?.mtime) }))
    .sort((a, b) => b.at - a.at)[0]?.id;
}

export function idOfTranscript(path: string): string {
  return path.replace(/^.*\/|\.jsonl$/g, "");
}

export function subagentTranscripts(path: string): string[] {
  const folder = `${path.replace(/\.jsonl$/, "")}/subagents`;
  return namesIn(folder).filter((name) => name.endsWith(".jsonl")).map((name) =>
    `${folder}/${name}`
  );
}

/** The totals are the last row that a call writes. */
const TOTALS_BYTES = 64 * 1024;
const TOKEN_COUNTS = [
  "inputTokens",
  "outputTokens",
  "cacheReadInputTokens",
  "cacheCreationInputTokens",
];

/** Where a call starts in its transcript. Claude's totals run on over resumes. */
export interface Mark {
  transcript: string;
  offset: number;
  cost: number;
  tokens: number;
  /** By the real clock, in milliseconds. */
  at: number;
}

export interface CallSpend {
  cost?: number;
  tokens?: number;
}

/** A sum or difference of costs, without the error that floating point adds. */
export function exactCost(dollars: number): number {
  return Number(dollars.toFixed(9));
}

export function sumOf(usage: CliEvent, names: string[]): number {
  return names.reduce((sum, name) => sum + (numberOf(usage[name]) ?? 0), 0);
}

function totalsIn(path: string, from: number, to: number): Required<CallSpend> | undefined {
  const span = { from: Math.max(from, to - TOTALS_BYTES), to };
  const row = [...transcriptRows(path, span, ['"cost-state"'])]
    .findLast(({ type }) => type === "cost-state");
  const cost = numberOf(row?.totalCostUSD);
  if (cost === null) return undefined;
  const counts = Object.values(objectOf(row?.modelUsage))
    .map((usage) => sumOf(objectOf(usage), TOKEN_COUNTS));
  return { cost, tokens: counts.reduce((sum, count) => sum + count, 0) };
}

export function startOf(transcript: string): Mark {
  return { transcript, offset: 0, cost: 0, tokens: 0, at: 0 };
}

/** The transcript's end as it is now, or as it was at `offset`. */
export function markEnd(transcript: string, offset = statOf(transcript)?.size ?? 0): Mark {
  return { ...startOf(transcript), ...totalsIn(transcript, 0, offset), offset, at: Date.now() };
}

/** Where the last call starts, if a hook blocked its prompt. */
export function markBlockedPrompt(transcript: string): Mark | undefined {
  const size = statOf(transcript)?.size ?? 0;
  const tail = attempt(() => readFrom(transcript, Math.max(0, size - ROW_BYTES))) ?? "";
  const at = tail.lastIndexOf(BLOCKED_PROMPT);
  if (at < 0 || tail.includes('"type":"assistant"', at)) return undefined;
  const { length } = new TextEncoder().encode(tail.slice(tail.lastIndexOf("\n", at) + 1));
  return markEnd(transcript, Math.max(0, size - length));
}

/** What was spent from `mark` on, or up to the offset `to`. */
export function spendSince(mark: Mark, to = statOf(mark.transcript)?.size ?? 0): CallSpend {
  const totals = totalsIn(mark.transcript, mark.offset, to);
  if (!totals) return {};
  // Totals that have gone down were started afresh.
  if (totals.cost < mark.cost) return totals;
  const cost = exactCost(totals.cost - mark.cost);
  return { cost, tokens: Math.max(0, totals.tokens - mark.tokens) };
}
