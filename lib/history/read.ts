import { DAY } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { readFrom, statOf } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import { type CallRecord, type HistoryRecord, segmentPath, segments } from "./append.ts";

/** The records in `text` whose line holds any of `needles`. Torn lines are passed over. */
function recordsIn(text: string, needles: string[], onTorn?: () => void): HistoryRecord[] {
  const records: HistoryRecord[] = [];
  for (const needle of needles) {
    for (let hit = text.indexOf(needle); hit >= 0;) {
      const newline = text.indexOf("\n", hit);
      const end = newline < 0 ? text.length : newline;
      const record = attempt(() => JSON.parse(text.slice(text.lastIndexOf("\n", hit) + 1, end)));
      if (typeof record?.at === "number" && typeof record.type === "string") records.push(record);
      else onTorn?.();
      hit = text.indexOf(needle, end + 1);
    }
  }
  return records;
}

/** The text that a record with this field holds, to look for before parsing. */
function field(name: string, value: string): string {
  return `"${name}":${JSON.stringify(value)}`;
}

export interface Filter {
  /** Given any fields, only the records that have one of them. */
  anyOf?: Record<string, string>;
  onTorn?(): void;
}

/** Holds a dozen records or more. */
const BLOCK_BYTES = 4096;

/** A run is recorded at its end with the time of its start, so one record does not date a place. */
function latestTimeAt(path: string, offset: number): number {
  const block = new Uint8Array(BLOCK_BYTES);
  attempt(() => {
    using file = Deno.openSync(path);
    file.seekSync(offset, Deno.SeekMode.Start);
    file.readSync(block);
  });
  const times = new TextDecoder().decode(block).match(/(?<="at":)\d+(?=,)/g);
  return times ? Math.max(...times.map(Number)) : Infinity;
}

/** The text of a file, less most of the lines that are older than `time`. */
function textSince(path: string, time: number): string {
  let [low, high] = [0, statOf(path)?.size ?? 0];
  while (high - low > 8 * BLOCK_BYTES) {
    const middle = Math.floor((low + high) / 2);
    if (latestTimeAt(path, middle) < time) low = middle;
    else high = middle;
  }
  const text = attempt(() => readFrom(path, low)) ?? "";
  return low === 0 ? text : text.slice(text.indexOf("\n") + 1);
}

/** The records from `since` on, oldest first, one file's worth at a time to keep memory flat. */
export function* readHistory(
  settings: Settings,
  since: number,
  { anyOf = {}, onTorn }: Filter = {},
): Generator<HistoryRecord[]> {
  const needles = Object.entries(anyOf).map(([name, value]) => field(name, value));
  const paths = segments(settings).map((segment) => segmentPath(settings, segment));
  // The margin is for a clock that was set back.
  const first = paths.findLastIndex((path) => latestTimeAt(path, 0) < since - DAY);
  for (const path of paths.slice(Math.max(0, first))) {
    yield recordsIn(textSince(path, since - DAY), needles.length > 0 ? needles : ["{"], onTorn)
      .filter(({ at }) => at >= since).sort((a, b) => a.at - b.at);
  }
}

/** The callers' calls on one account that were let through, from `since` on and oldest first. */
export function callsSince(settings: Settings, account: string, since: number): CallRecord[] {
  return [...readHistory(settings, since, { anyOf: { type: "call" } })].flat().filter((record) =>
    record.type === "call" && record.account === account && record.kind !== "refused"
  ) as CallRecord[];
}
