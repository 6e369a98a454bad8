// Finding the real claude, and telling it from a guard.

import {
  basename,
  namesIn,
  readStart,
  realPath,
  shortPath,
  statOf,
  userPath,
} from "../base/files.ts";
import { executablePath, PACKED_MARK } from "../config/executable.ts";
import { isExecutable, pathFolders, which } from "../process/programs.ts";

/** Where installers put claude. A scheduler's PATH has none of these. */
const USUAL_PLACES = [
  "~/.local/bin/claude",
  "~/.claude/local/claude",
  "~/.npm-global/bin/claude",
  "~/.bun/bin/claude",
  "~/.volta/bin/claude",
];
const SYSTEM_PLACES = ["/opt/homebrew/bin/claude", "/usr/local/bin/claude", "/usr/bin/claude"];

const SCRIPT_BYTES = 64 * 1024;

function versionsFolder(): string {
  return userPath(`${Deno.env.get("XDG_DATA_HOME") || "~/.local/share"}/claude/versions`);
}

/** The entries of a folder that are named as versions, newest first. */
function newestFirst(folder: string): string[] {
  const order = (name: string): string => name.replace(/\d+/g, (part) => part.padStart(9, "0"));
  return namesIn(folder).filter((name) => /^v?\d+(\.\d+)+$/.test(name))
    .sort((a, b) => order(a) < order(b) ? 1 : -1).map((name) => `${folder}/${name}`);
}

/** Which guard a script is, by its text. `undefined` for a file that is no script. */
export function guardInScript(path: string): "ours" | "classic" | "foreign" | undefined {
  const start = readStart(path, SCRIPT_BYTES);
  if (start[0] !== "#".charCodeAt(0)) return undefined;
  const script = new TextDecoder().decode(start);
  // First, since the packed form holds our code, and with it the classic guard's words.
  if (script.split("\n", 2)[1] === PACKED_MARK) return "ours";
  const isClassic = script.includes("claude-quota-circuit.json") &&
    /^#!.*python|CLAUDE_QUOTA_JOB_SKIPPED/.test(script);
  return isClassic ? "classic" : "foreign";
}

/** Whether this file is a link to us or a copy of us, or the classic script. */
export function guardIn(path: string): "ours" | "classic" | undefined {
  const [target, self] = [realPath(path) ?? path, executablePath()];
  if (target === self) return "ours";
  const script = guardInScript(target);
  if (script && script !== "foreign") return script;
  const isCopy = !script && statOf(target)?.size === statOf(self)?.size;
  return isCopy || basename(target) === "claude-quota-guard" ? "ours" : undefined;
}

export function isGuard(path: string): boolean {
  return guardIn(path) !== undefined;
}

function* candidates(folders: string[]): Generator<string> {
  yield* folders.map((folder) => `${folder}/claude`);
  yield* USUAL_PLACES.map(userPath);
  // The installer creates a version's file before it has filled it.
  yield* newestFirst(versionsFolder()).filter((path) => statOf(path)?.size);
  yield* newestFirst(userPath("~/.nvm/versions/node")).map((folder) => `${folder}/bin/claude`);
  yield* SYSTEM_PLACES;
}

export interface Located {
  path?: string;
  /** Why nothing was found, or why the setting was passed over. */
  problem?: string;
}

/** Finds the real claude: the `realBin` setting, then the `folders` of PATH, then the usual places. */
export function locateClaude(
  realBin: string | undefined,
  folders: string[] = pathFolders(),
): Located {
  const chosen = realBin && which(realBin);
  if (chosen && !isGuard(chosen)) return { path: chosen };
  const fault = realBin &&
    `CLAUDE_REAL_BIN (${realBin}) is ${chosen ? "the guard itself" : "not an executable file"}`;
  for (const path of candidates(folders)) {
    if (!isExecutable(path) || isGuard(path)) continue;
    return { path, problem: fault && `${fault}; using ${path}` };
  }
  const places = [...USUAL_PLACES, shortPath(versionsFolder()), "~/.nvm", ...SYSTEM_PLACES];
  return {
    problem: `Cannot find the real claude. ${fault ? `${fault}. ` : ""}Looked on PATH (${
      folders.join(":")
    }) and in ${places.join(", ")}. Install Claude Code, or set CLAUDE_REAL_BIN to its path`,
  };
}

/** The file behind the claude that `locateClaude` finds, with links followed. */
export function realClaudeFile(
  realBin: string | undefined,
  folders?: string[],
): string | undefined {
  const { path } = locateClaude(realBin, folders);
  return path && realPath(path);
}
