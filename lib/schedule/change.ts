// A step of setting up, and what is at the paths that it would change.

import { dirname, realPath, statOf } from "../base/files.ts";
import { guardInScript } from "../claude/locate.ts";
import { executablePath } from "../config/executable.ts";
import { runHelper } from "../process/child.ts";

/** One step of setting up, which can be shown before it is made. */
export interface Change {
  summary: string;
  /** Text to show under the summary. */
  details?: string;
  /** The files and folders that `apply` may write. */
  writes: string[];
  apply(): void | Promise<void>;
}

/** What it takes to replace a file by rename: itself, its draft, and its folder if that is new. */
export function toReplace(path: string): string[] {
  return [path, `${path}.draft`, ...statOf(dirname(path)) ? [] : [dirname(path)]];
}

/** Whether anything has this name, even a link that leads nowhere. */
export function isTaken(path: string): boolean {
  try {
    return Boolean(Deno.lstatSync(path));
  } catch {
    return false;
  }
}

/** Removes a file or link. Unlike `discard`, it throws if it stays. */
export function removeFile(path: string): void {
  if (isTaken(path)) Deno.removeSync(path);
}

export type Occupant = "none" | "ours" | "classic" | "foreign";

export async function occupantOf(path: string): Promise<Occupant> {
  if (!isTaken(path)) return "none";
  if (realPath(path) === executablePath()) return "ours";
  const script = guardInScript(path);
  if (script) return script;
  // The compiled form has no mark that we can read.
  const { stdout } = await runHelper([path, "--version"]);
  return /^claude-quota-guard \S+ \(compiled\)/.test(stdout) ? "ours" : "foreign";
}
