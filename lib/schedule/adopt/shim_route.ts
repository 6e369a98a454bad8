// How each of an entry's calls comes to go through the shim: by an edit of ours, or by advice.

import { realClaudeFile } from "../../claude/locate.ts";
import { realPath } from "../../base/files.ts";
import { home, installedShim, shortPath } from "../../base/paths.ts";
import { shellWord } from "../../base/text.ts";
import { pathFolders } from "../../process/programs.ts";
import type { OwnEntry } from "../own/own_entry.ts";
import type { Call } from "../survey/scope.ts";
import { isGuarded } from "../survey/claude_call.ts";
import type { Edit, Word } from "../word.ts";

/** Text that means the same inside any quotes, in XML, in a unit and to cron. */
const NEEDS_NO_QUOTES = /^[\p{L}\p{N}_@+:,./-]+$/u;

/** The claude that the shim would run for this entry. `configured` is the config's `real_bin`. */
export function claudeBehindShim(entry: OwnEntry, configured?: string): string | undefined {
  return realClaudeFile(entry.launch.env.CLAUDE_REAL_BIN ?? configured, pathFolders(entry.path));
}

/** Replaces a word from its character `from` on, unless quotes or escapes are in the way. */
function replacing({ text, at }: Word, from: number, by: string, source: string): Edit | undefined {
  const [start, end] = [at[from], at[text.length - 1] + 1];
  const raw = source.slice(start, end);
  const isPlain = raw === text.slice(from) || /^(%h|\$\$HOME)\/[\w./-]+$/.test(raw);
  return isPlain && !/["'`(]/.test(raw) ? { start, end, text: by } : undefined;
}

function shimEdit(word: Word, source: string): Edit | undefined {
  const shim = installedShim();
  const belowHome = shortPath(shim).slice(1);
  const prefix = ["~", "$HOME", "${HOME}", home()].find((text) => word.text.startsWith(`${text}/`));
  return (NEEDS_NO_QUOTES.test(shim) ? replacing(word, 0, shim, source) : undefined) ??
    (prefix ? replacing(word, prefix.length, belowHome, source) : undefined) ??
    (word.home ? replacing(word, 0, word.home + belowHome, source) : undefined);
}

function namesAPath(call: Call): boolean {
  return call.form === "path" && !isGuarded(call);
}

function adviceFor(call: Call, isOther: boolean): string {
  const { script, written, form } = call;
  const place = script ? `Line ${script.line} of ${shortPath(script.path)}` : "It";
  const fault = form === "name"
    ? "calls claude after a profile or a new PATH, which may lead around the guard"
    : `calls ${written.text}${isOther ? ", which is not the claude that the shim would run" : ""}`;
  const keep = isOther ? `, and set CLAUDE_REAL_BIN=${shellWord(call.program!)} in the entry` : "";
  return `${place} ${fault}. So that the call can be paused and continued, write ` +
    `${shellWord(installedShim())} there${keep}.`;
}

/**
 * The edits that point the entry's own paths at the shim, and advice on the calls that no edit of
 * ours can reach. `jobAt` is the offset from which the entry runs inside its job.
 */
export function routeToShim(
  entry: OwnEntry,
  { behindShim, jobAt = 0 }: { behindShim?: string; jobAt?: number },
): { edits: Edit[]; advice: string[] } {
  const [edits, advice] = [new Map<number, Edit>(), new Set<string>()];
  for (const call of entry.calls) {
    const named = namesAPath(call) ? realPath(call.program!) : undefined;
    // Someone who has two installs means the one that they name.
    const isOther = named !== undefined && named !== behindShim;
    const isOursToEdit = namesAPath(call) && !call.script && !isOther && !entry.job;
    const edit = isOursToEdit ? shimEdit(call.written, entry.source) : undefined;
    const mayStray = call.form === "name" && (call.pathChangedAt ?? -1) >= jobAt &&
      !isGuarded(call);
    // A job itself guards a claude that is its program.
    const isProgram = entry.job?.command[0] === call.written.text;
    if (edit) edits.set(edit.start, edit);
    else if ((namesAPath(call) && !isProgram) || call.form === "package" || mayStray) {
      advice.add(adviceFor(call, isOther));
    }
  }
  return { edits: [...edits.values()], advice: [...advice] };
}
