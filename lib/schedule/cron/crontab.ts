// The user's crontab. It is handled as bytes, since other people's lines may be in any encoding.

import type { Finished } from "../../process/child.ts";
import { messageOf } from "../../base/errors.ts";
import { markedLabel } from "../entry.ts";
import { failureOf } from "../scheduler.ts";

const TIMEOUT_SECONDS = 30;
const NEWLINE = 0x0a;

export interface Line {
  bytes: Uint8Array<ArrayBuffer>;
  text: string;
  /** Null for the watchdog, and undefined for a line that is not ours or is commented out. */
  label: string | null | undefined;
}

export function isComment(text: string): boolean {
  return /^\s*#/.test(text);
}

/** Whether a crontab's SHELL reads the language of `sh`. */
export function isBourneShell(path: string): boolean {
  return /(^|\/)(ba|da|a|k|mk|z)?sh$/.test(path);
}

export function toLine(bytes: Uint8Array<ArrayBuffer>): Line {
  const text = new TextDecoder().decode(bytes).trimEnd();
  return { bytes, text, label: isComment(text) ? undefined : markedLabel(text) };
}

async function crontab(
  flag: "-l" | "-",
  input?: Blob,
): Promise<Finished & { bytes: Uint8Array<ArrayBuffer> }> {
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command("crontab", {
      args: [flag],
      // "no crontab" is told from a failure by its words alone.
      env: { LC_ALL: "C" },
      stdin: input ? "piped" : "null",
      stdout: "piped",
      stderr: "piped",
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    }).spawn();
  } catch (error) {
    throw new Error(`Cannot run crontab: ${messageOf(error)}`);
  }
  input?.stream().pipeTo(child.stdin).catch(() => {});
  const { code, signal, stdout, stderr } = await child.output();
  return { code, signal, stdout: "", stderr: new TextDecoder().decode(stderr), bytes: stdout };
}

/** Throws if it cannot be read. A failure taken for an empty crontab would wipe it. */
export async function readCrontab(): Promise<Line[]> {
  const listed = await crontab("-l");
  if (listed.code !== 0) {
    if (listed.code === 1 && /no crontab/i.test(listed.stderr)) return [];
    throw new Error(failureOf("crontab -l", listed));
  }
  const { bytes } = listed;
  const lines: Line[] = [];
  for (let start = 0, end; start < bytes.length; start = end) {
    end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    lines.push(toLine(bytes.subarray(start, end)));
  }
  return lines;
}

export async function writeCrontabBytes(content: Blob): Promise<void> {
  const written = await crontab("-", content);
  if (written.code !== 0) throw new Error(failureOf("Writing the crontab", written));
}

export async function writeCrontab(lines: Line[]): Promise<void> {
  // Debian refuses a crontab whose last line is not ended.
  const parts = lines.flatMap(({ bytes }) => bytes.at(-1) === NEWLINE ? [bytes] : [bytes, "\n"]);
  await writeCrontabBytes(new Blob(parts));
}
