// Finding and reading Claude's transcripts. Their format is internal, so any row may be missing.

import { attempt } from "../base/errors.ts";
import { namesIn, statOf } from "../base/files.ts";
import { LineSplitter } from "../base/lines.ts";
import { type CliEvent, objectOf } from "./events.ts";

/** A longer row holds an image or a huge tool result, and is passed over. */
const ROW_BYTES = 4 * 1024 * 1024;

/** A part of a file, in bytes. */
export interface Span {
  from?: number;
  to?: number;
}

/** The rows in a span, in flat memory. Given `words`, only the rows that hold one are parsed. */
export function* transcriptRows(
  path: string,
  { from = 0, to = Infinity }: Span = {},
  words: string[] = [""],
): Generator<CliEvent> {
  using file = statOf(path)?.isFile ? attempt(() => Deno.openSync(path)) : undefined;
  if (!file) return;
  const [buffer, lines] = [new Uint8Array(256 * 1024), new LineSplitter(ROW_BYTES)];
  const decoder = new TextDecoder();
  for (let at = file.seekSync(from, Deno.SeekMode.Start), read; at < to; at += read) {
    if (!(read = file.readSync(buffer.subarray(0, Math.min(buffer.length, to - at))))) return;
    for (const { bytes, whole } of lines.push(buffer.subarray(0, read))) {
      const line = whole ? decoder.decode(bytes) : "";
      const row = words.some((word) => line.includes(word)) && attempt(() => JSON.parse(line));
      if (row) yield objectOf(row);
    }
  }
}

/** A conversation's transcript. With --worktree it is filed under another folder than the call's. */
export function findTranscript(configDir: string, folder: string, id: string): string | undefined {
  const pathIn = (project: string): string => `${configDir}/projects/${project}/${id}.jsonl`;
  const usual = pathIn(folder.replace(/[^a-z0-9]/gi, "-"));
  return statOf(usual) ? usual : namesIn(`${configDir}/projects`).map(pathIn).find(statOf);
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
