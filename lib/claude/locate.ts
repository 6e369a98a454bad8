import { executablePath, PACKED_MARK } from "../config/executable.ts";
import { namesIn, readStart, realPath, statOf } from "../base/files.ts";
import { basename, shortPath, userPath } from "../base/paths.ts";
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

function versionsFolder(): string {
  return userPath(`${Deno.env.get("XDG_DATA_HOME") || "~/.local/share"}/claude/versions`);
}

/** The entries of a folder that are named as versions, newest first. */
function newestFirst(folder: string): string[] {
  const order = (name: string): string => name.replace(/\d+/g, (part) => part.padStart(9, "0"));
  return namesIn(folder).filter((name) => /^v?\d+(\.\d+)+$/.test(name))
    .sort((a, b) => order(a) < order(b) ? 1 : -1).map((name) => `${folder}/${name}`);
}

/** Whether this file is a link to us or a copy of us, or the classic script. */
export function guardIn(path: string): "ours" | "classic" | undefined {
  const target = realPath(path) ?? path;
  const self = executablePath();
  if (target === self) return "ours";
  const start = readStart(target, 16 * 1024);
  const script = start[0] === 0x23 ? new TextDecoder().decode(start) : undefined;
  // First, since the packed form holds our code, and with it the classic guard's words.
  if (script?.includes(PACKED_MARK)) return "ours";
  if (
    script?.includes("CLAUDE_QUOTA_JOB_SKIPPED") && script.includes("claude-quota-circuit.json")
  ) {
    return "classic";
  }
  const isCopy = script === undefined && statOf(target)?.size === statOf(self)?.size;
  return isCopy || basename(target) === "claude-quota-guard" ? "ours" : undefined;
}

export function isGuard(path: string): boolean {
  return guardIn(path) !== undefined;
}

function* candidates(): Generator<string> {
  yield* pathFolders().map((folder) => `${folder}/claude`);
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

/** Finds the real claude: the `realBin` setting, then PATH, then the usual places. */
export function locateClaude(realBin: string | undefined): Located {
  const chosen = realBin && which(realBin);
  if (chosen && !isGuard(chosen)) return { path: chosen };
  const fault = realBin &&
    `CLAUDE_REAL_BIN (${realBin}) is ${chosen ? "the guard itself" : "not an executable file"}`;
  for (const path of candidates()) {
    if (!isExecutable(path) || isGuard(path)) continue;
    return { path, problem: fault && `${fault}; using ${path}` };
  }
  const places = [...USUAL_PLACES, shortPath(versionsFolder()), "~/.nvm", ...SYSTEM_PLACES];
  return {
    problem: `Cannot find the real claude. ${fault ? `${fault}. ` : ""}Looked on PATH (${
      pathFolders().join(":")
    }) and in ${places.join(", ")}. Install Claude Code, or set CLAUDE_REAL_BIN to its path`,
  };
}
