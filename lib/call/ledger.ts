// The ledger: a file of JSON lines in which the calls of a run tell their job what happens. It
// lasts as long as the run, and moves to the temporary folder when the state's disk is full.

import { attempt } from "../base/errors.ts";
import { discard, openPrivate, readText, writeAll } from "../base/files.ts";
import type { Mark } from "../claude/transcript.ts";
import type { CallWarning } from "../claude/undone_work.ts";
import { makeScratch } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import type { CallRecord } from "../history/append.ts";
import type { Obstacle } from "./admit.ts";
import type { Progress } from "./progress.ts";
import type { Terms } from "./terms.ts";

/** Tells a job that a call could not be noted. A process that does not expect it ignores it. */
export const UNNOTED = "SIGURG";
/** Has a job read its ledger at once. It too is ignored by others. */
export const NUDGE = "SIGWINCH";

/** What a job needs to know of a call, beyond what history keeps. */
export interface Report extends CallRecord {
  transcript?: string;
  /** From its verdict. */
  cause?: string;
  warnings?: CallWarning[];
  /** How far it came, if a later firing may take it up. */
  progress?: Progress;
  /** Whether a tool that writes was denied, and whether one succeeded. */
  writeDenied?: boolean;
  wrote?: boolean;
  /** Why it was refused, where that is no circuit. */
  heldBack?: Obstacle;
  billedTo?: "login" | "key";
  /** The login works for others, and not for this job. */
  loginIsJobs?: boolean;
}

/** A claude that was given a prompt, as the plugin's hook saw it. */
export interface Sighting {
  mark: Mark;
  folder: string;
  account: { id: string; name: string; configDir?: string };
  at: number;
}

export interface Pause {
  reason: string;
  circuit?: string;
  /** The conversation that is to go on, if the call had begun. */
  progress?: Progress;
  repoMark?: string;
}

type News =
  | { type: "began" }
  | { type: "ended"; report: Report }
  | { type: "sighted"; sighting: Sighting }
  | { type: "waiting"; pause: Pause }
  | { type: "waited" };

/** `call` is the guarded call that it is about or, for a sighting, below. `ms` is the real time. */
export type Entry = News & { call?: string; pid: number; ms: number };

/** Starts an empty ledger, and gives its path. Undefined if there is no room for one anywhere. */
export function openLedger({ paths }: Settings, id: string): string | undefined {
  for (const folder of [() => paths.ledgers, makeScratch]) {
    const path = attempt(() => `${folder()}/${id}.jsonl`);
    if (!path) continue;
    try {
      using file = openPrivate(path, { truncate: true });
      // A full disk may still take an empty file.
      writeAll(file, "\n");
      return path;
    } catch {
      discard(path);
    }
  }
}

/** Adds to the ledger. Says whether the job will know, which it need not once its run is over. */
export function note({ ledger }: Terms, news: News & Partial<Entry>): boolean {
  if (!ledger) return false;
  try {
    using file = Deno.openSync(ledger, { append: true });
    // A line torn by a full disk must not take the next one with it.
    writeAll(file, `\n${JSON.stringify({ pid: Deno.pid, ms: Date.now(), ...news })}\n`);
    return true;
  } catch (error) {
    return error instanceof Deno.errors.NotFound;
  }
}

/** Adds what a job must not miss. With no room for bad news, the job learns that there was some. */
export function noteOrSignal(terms: Terms, news: News & Partial<Entry>): void {
  const isGood = news.type === "ended" && news.report.kind === "ok";
  if (!note(terms, news) && !isGood && terms.pid) attempt(() => Deno.kill(terms.pid!, UNNOTED));
}

export function nudge({ pid }: Terms): void {
  if (pid) attempt(() => Deno.kill(pid, NUDGE));
}

/** Given a `word`, only the entries that hold it. */
export function readLedger(path: string | undefined, word = "{"): Entry[] {
  const text = (path && attempt(() => readText(path))) || "";
  return text.split("\n").filter((line) => line.includes(word)).flatMap((line) =>
    attempt(() => JSON.parse(line)) ?? []
  );
}

export function entriesOf<Type extends Entry["type"]>(
  entries: Entry[],
  type: Type,
): (Entry & { type: Type })[] {
  return entries.filter((entry): entry is Entry & { type: Type } => entry.type === type);
}

/** The transcripts of a run under way, oldest first. */
export function transcriptsIn(path: string | undefined): string[] {
  const paths = readLedger(path).flatMap((entry) =>
    entry.type === "sighted"
      ? entry.sighting.mark.transcript
      : entry.type === "ended" && entry.report.transcript || []
  );
  return [...new Set(paths)];
}
