// What is at a path where the guard belongs, which an entry must know before it names that path.

import { guardInScript } from "../claude/locate.ts";
import { realPath } from "../base/files.ts";
import { executablePath } from "../config/executable.ts";
import { runHelper } from "../process/child.ts";
import { isTaken } from "./change.ts";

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
