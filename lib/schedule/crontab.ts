// The user's crontab. It is handled as bytes, since other people's lines may be in any encoding.

import { messageOf } from "../base/errors.ts";
import { dirname, installedShim } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import type { Finished } from "../process/child.ts";
import { cronDefinition, variablesIn } from "./cron.ts";
import { failureOf, markedLabel, type Rewrite, type Scheduler, unknownStanding } from "./entry.ts";

const TIMEOUT_SECONDS = 30;
const NEWLINE = 0x0a;

export interface CrontabLine {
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

export function toLine(bytes: Uint8Array<ArrayBuffer>): CrontabLine {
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
export async function readCrontab(): Promise<CrontabLine[]> {
  const listed = await crontab("-l");
  if (listed.code !== 0) {
    if (listed.code === 1 && /no crontab/i.test(listed.stderr)) return [];
    throw new Error(failureOf("crontab -l", listed));
  }
  const { bytes } = listed;
  const lines: CrontabLine[] = [];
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

export async function writeCrontab(lines: CrontabLine[]): Promise<void> {
  // Debian refuses a crontab whose last line is not ended.
  const parts = lines.flatMap(({ bytes }) => bytes.at(-1) === NEWLINE ? [bytes] : [bytes, "\n"]);
  await writeCrontabBytes(new Blob(parts));
}

/** A crontab may choose its own shell, and our lines are written for `sh`. */
function requireBourneShell(linesAbove: CrontabLine[]): void {
  const { SHELL } = variablesIn(linesAbove);
  if (!SHELL || isBourneShell(SHELL)) return;
  throw new Error(
    `The crontab sets SHELL=${SHELL}, and our line needs sh: end it with SHELL=/bin/sh`,
  );
}

function withRewrite(lines: CrontabLine[], { label, after: [text] }: Rewrite): CrontabLine[] {
  const others = lines.filter((line) => line.label !== label);
  if (text === undefined) return others;
  // It keeps its place, since the variables set above a line apply to it.
  const old = lines.findIndex((line) => line.label === label);
  const place = old < 0 ? others.length : old;
  requireBourneShell(others.slice(0, place));
  return others.toSpliced(place, 0, toLine(new TextEncoder().encode(text)));
}

/** We keep a copy of each line that we add. Only that tells a vanished line from none. */
export function cron({ paths }: Settings): Scheduler {
  const copy = (name: string): string => `${paths.crontab}/${name}.line`;
  // Not with the state, which a person may delete without meaning to stop their jobs.
  const script = (name: string): string => `${dirname(dirname(installedShim()))}/cron/${name}.sh`;
  return {
    name: "cron",
    paths: (name) => [copy(name), script(name)],
    define: (entry) => cronDefinition(entry, script(entry.name)),
    where: () => "crontab",
    async update(rewrites, writeFiles) {
      const old = await readCrontab();
      const lines = rewrites.reduce(withRewrite, old);
      writeFiles();
      const isSame = lines.length === old.length && lines.every((line, at) => line === old[at]);
      if (!isSame) await writeCrontab(lines);
    },
    async ask(ids) {
      try {
        const lines = await readCrontab();
        const present = new Set(lines.map(({ label }) => label));
        const marked = new Set(lines.map(({ text }) => markedLabel(text)));
        return ids.map(({ label }) => {
          const loaded = present.has(label);
          return { loaded, commentedOut: !loaded && marked.has(label), lastExit: undefined };
        });
      } catch (error) {
        return unknownStanding(ids, messageOf(error));
      }
    },
    loadCommand: (name) => `(crontab -l; cat ${shellWord(copy(name))}) | crontab -`,
  };
}
