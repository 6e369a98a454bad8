// History: numbered files of JSON lines. A full file starts the next and ends the oldest, so an
// append costs the same for ever and needs no lock. No prompt, answer or output is ever written.

import type { Kind } from "../claude/wordings.ts";
import { discard, namesIn, openPrivate, writeAll } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import * as is from "../store/shape.ts";
import { warnUnwritable } from "../base/output.ts";

export const SEGMENT_BYTES = 4 * 1024 * 1024;
export const MOST_SEGMENTS = 16;

export const conversationShape = is.object({
  id: is.string,
  /** Where it was started, and Claude's own folder if that is not the usual one. */
  folder: is.string,
  config_dir: is.optional(is.string),
  /** How many tool calls have ended, and the name of the last tool. */
  steps: is.number,
  last_step: is.optional(is.string),
});

export type Conversation = ReturnType<typeof conversationShape>;

export interface CallRecord {
  /** A probe and a diagnosis are calls of our own. */
  type: "call" | "probe" | "diagnosis";
  at: number;
  kind: Kind | "refused";
  account: string;
  model?: string;
  exit?: number;
  seconds?: number;
  cost?: number;
  /** Input, output and cache tokens together. */
  tokens?: number;
  /** From its transcript. */
  conversation?: Conversation;
  models?: string[];
  credential?: string;
  turns?: number;
  /** The names of the tools that it was denied. */
  denied?: string[];
  job?: string;
  run?: string;
  /** The key of the circuit that refused the call, or that its failure belongs to. */
  circuit?: string;
}

export type RunResult = "ok" | "failed" | "deferred" | "vanished" | "skipped";

export interface RunRecord {
  type: "run";
  at: number;
  job: string;
  result: RunResult;
  /** A skip's reason, or a failure's cause in plain words. */
  reason?: string;
  exit?: number;
  seconds?: number;
  /** The sum of its calls' costs, which their own records hold too. */
  cost?: number;
  run?: string;
  /** The incident that it was skipped for. */
  incident?: string;
}

export interface IncidentRecord {
  type: "incident";
  at: number;
  /** `changed` is a new cause or end. */
  event: "opened" | "changed" | "closed";
  incident: string;
  reason: string;
  account: string;
  model?: string;
  opened_at: number;
  /** When it is to end or, once closed, when it did. */
  until: number;
}

export type HistoryRecord = CallRecord | RunRecord | IncidentRecord;

export function segmentPath({ paths }: Settings, segment: number): string {
  return `${paths.history}/${String(segment).padStart(6, "0")}.jsonl`;
}

/** The numbers of the files, oldest first. Never empty: the last may not exist yet. */
export function segments({ paths }: Settings): number[] {
  const names = namesIn(paths.history).filter((name) =>
    name.endsWith(".jsonl") && parseInt(name) > 0
  );
  return names.length > 0 ? names.map((name) => parseInt(name)) : [1];
}

export function appendHistory(settings: Settings, record: HistoryRecord): void {
  const all = segments(settings);
  const newest = all.at(-1)!;
  try {
    using file = openPrivate(segmentPath(settings, newest), { read: true, append: true });
    const size = file.seekSync(0, Deno.SeekMode.End);
    // A line torn by a crash must not take the next one with it.
    const last = new Uint8Array([0x0a]);
    if (size > 0 && file.seekSync(-1, Deno.SeekMode.End) >= 0) file.readSync(last);
    writeAll(file, `${last[0] === 0x0a ? "" : "\n"}${JSON.stringify({ v: 1, ...record })}\n`);
    if (size < SEGMENT_BYTES) return;
    openPrivate(segmentPath(settings, newest + 1)).close();
    for (const old of all.slice(0, 1 - MOST_SEGMENTS)) discard(segmentPath(settings, old));
  } catch (error) {
    warnUnwritable(segmentPath(settings, newest), error);
  }
}
