// What a job's command sees: an environment in which every way to claude leads through the guard.

import { isGuard, locateClaude } from "../claude/locate.ts";
import { JOB } from "../config/markers.ts";
import type { Environment } from "../process/child.ts";
import { attempt, UsageError } from "../base/errors.ts";
import { executablePath } from "../config/executable.ts";
import { discard, namesIn, realPath, statOf } from "../base/files.ts";
import { ensureLink } from "../process/link.ts";
import { basename, dirname, installedShim, userPath } from "../base/paths.ts";
import { pathFolders, which } from "../process/programs.ts";
import { makeScratch } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import { warnUnwritable } from "../base/output.ts";
import { fingerprint } from "../base/text.ts";
import { ASK_FILE } from "./tasks/ask.ts";
import type { JobOptions } from "./definition/options.ts";

const OUR_NAMES = ["claude", "claude-quota-guard"];

/** The absolute path of a job's program. Our own two names are left for `prepare` to find. */
export function findProgram(name: string): string {
  if (OUR_NAMES.includes(name)) return name;
  const given = /^(~|\$HOME)\//.test(name) ? userPath(name) : name;
  const path = which(given);
  if (path) return path;
  if (given.includes("/") && statOf(given)) {
    throw new UsageError(`Cannot run ${given}: it is not an executable file; chmod +x it`, 126);
  }
  const fix = /\s/.test(name)
    ? "give each word as its own argument, or use sh -c '…'"
    : given.includes("/")
    ? "check the path"
    : `give its full path, since PATH is ${pathFolders().join(":")}`;
  throw new UsageError(`Command not found: ${given}; ${fix}`, 127);
}

/** Whether running this program would call claude around the guard. */
export function isRealClaude(settings: Settings, program: string): boolean {
  const real = locateClaude(settings.realBin).path;
  return real !== undefined && realPath(real) === realPath(program);
}

/** A folder in which both of our names lead to this executable. */
async function linkFolder({ paths }: Settings): Promise<string | undefined> {
  const name = await fingerprint(executablePath());
  for (const parent of [() => paths.links, () => `${makeScratch()}/bin`]) {
    try {
      const folder = `${parent()}/${name}`;
      for (const name of OUR_NAMES) await ensureLink(executablePath(), `${folder}/${name}`);
      return folder;
    } catch (error) {
      warnUnwritable(paths.links, error);
    }
  }
}

/** Removes the link folders of executables that are gone. */
export function pruneLinks({ paths }: Settings): void {
  for (const name of namesIn(paths.links)) {
    const target = attempt(() => Deno.readLinkSync(`${paths.links}/${name}/claude`));
    if (target && !statOf(target)) discard(`${paths.links}/${name}`);
  }
}

export interface Launch {
  command: string[];
  env: Environment;
}

export async function prepare(settings: Settings, options: JobOptions): Promise<Launch> {
  const self = executablePath();
  const links = await linkFolder(settings);
  const path = Deno.env.get("PATH") ?? "/usr/bin:/bin";
  const env: Environment = {
    // With nowhere to put links, the installed ones may serve. Ours goes last: claude may be there.
    PATH: (links ? [links, path] : [dirname(installedShim()), path, dirname(self)]).join(":"),
    CLAUDE_AUTOMATION_GUARD: "1",
    CLAUDE: links ? `${links}/claude` : self,
    CLAUDE_BIN: links ? `${links}/claude` : self,
    [JOB]: options.label,
    [ASK_FILE]: options.askFile,
  };
  // These may be relative, and the job may change folder before it calls us.
  if (Deno.env.get("CLAUDE_GUARD_STATE_DIR")) env.CLAUDE_GUARD_STATE_DIR = settings.stateDir;
  if (Deno.env.get("CLAUDE_GUARD_CONFIG")) env.CLAUDE_GUARD_CONFIG = settings.configPath;

  const [program, ...args] = [findProgram(options.command[0]), ...options.command.slice(1)];
  const guard = links ? `${links}/claude-quota-guard` : self;
  if (program === "claude-quota-guard") return { env, command: [guard, ...args] };
  const named = program !== "claude" && basename(program) === "claude" && !isGuard(program);
  if (named) env.CLAUDE_REAL_BIN = program;
  const isClaude = program === "claude" || named || isRealClaude(settings, program);
  return { env, command: [...isClaude ? [guard, "claude"] : [program], ...args] };
}
