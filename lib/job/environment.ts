// What a job's command sees: an environment in which every way to claude leads through the guard.

import { UsageError } from "../base/errors.ts";
import { basename, dirname, installedShim, realPath, statOf, userPath } from "../base/files.ts";
import { seal } from "../base/sealed.ts";
import { fingerprint } from "../base/text.ts";
import { makeStandIns, OUR_NAMES } from "../call/stand_ins.ts";
import { hasFlag, readArguments, split } from "../claude/arguments.ts";
import { isGuard, locateClaude } from "../claude/locate.ts";
import { LIMIT_REPORTING } from "../claude/plugin.ts";
import { plainCall } from "../claude/surroundings.ts";
import { executablePath } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { ASK_FILE, givenVariable, JOB, KEY_COMMAND } from "../config/variables.ts";
import type { Environment } from "../process/inherited.ts";
import { pathFolders, which } from "../process/programs.ts";
import type { JobOptions } from "./options.ts";

/** The absolute path of a job's program. Our own two names are left for `prepare` to find. */
export function findProgram(name: string): string {
  if (OUR_NAMES.includes(name)) return name;
  const given = /^(~|\$HOME)\//.test(name) ? userPath(name) : name;
  const path = which(given);
  if (path) return path;
  if (given.includes("/") && statOf(given)) {
    throw new UsageError(`Cannot run ${given}: it is not an executable file; chmod +x it`, 126);
  }
  throw new UsageError(`Command not found: ${given}; ${howToFind(name)}`, 127);
}

function howToFind(name: string): string {
  if (/\s/.test(name)) return "give each word as its own argument, or use sh -c '…'";
  if (name.includes("/")) return "check the path";
  return `give its full path, since PATH is ${pathFolders().join(":")}`;
}

/** Whether running this program would call claude around the guard. */
export function isRealClaude(settings: Settings, program: string): boolean {
  const real = locateClaude(settings.realBin).path;
  return real !== undefined && realPath(real) === realPath(program);
}

/** One simple command that is claude, with nothing that a shell would run besides. */
function isPlainCode(code: string): boolean {
  const bare = code.trim().replace(/'[^']*'|"(?:[^"`$\\]|\$(?!\()|\\.)*"|\\.|\d?>&\d/g, "x");
  return /^(exec )?("?\$CLAUDE(_BIN)?"?|(\S*\/)?claude) /.test(code.trim()) &&
    !/[;&|(`"'\n]/.test(bare);
}

/** Whether a command is one call of claude, so that starting it again repeats nothing else. */
export function isOneCall(command: string[]): boolean {
  const [program, flag, code = ""] = command;
  if (/^(ba|da|z)?sh$/.test(basename(program))) return flag === "-c" && isPlainCode(code);
  return (basename(program) === "claude-quota-guard" && flag === "-p") ||
    plainCall(command) !== undefined;
}

/** Whether a command is a plain call of claude in a conversation that is there already. */
export function resumesConversation(command: string[]): boolean {
  const call = plainCall(command);
  return call !== undefined && hasFlag(split(call.args), "--resume");
}

/** The model that a command names, if it is a plain call of claude. */
export function modelOf(command: string[]): string | null {
  const call = plainCall(command);
  return (call && readArguments(call.args).model) || null;
}

export interface JobCommand {
  command: string[];
  env: Environment;
  /** Whether a call that goes around the shim will be seen. */
  hasPlugin: boolean;
}

/**
 * Only calls that may pay need the key's command. It may have the key in it, and a claude that goes
 * around the guard would inherit it.
 */
async function keyCommandFor(
  { overflowKeyCommand, paths }: Settings,
  { overflow, label }: JobOptions,
): Promise<string | undefined> {
  if (overflow === undefined || overflowKeyCommand === undefined) return undefined;
  return seal(overflowKeyCommand, `${paths.locks}/pad-${await fingerprint(label)}`);
}

export async function prepare(settings: Settings, options: JobOptions): Promise<JobCommand> {
  const self = executablePath();
  const { links, plugin } = await makeStandIns(settings);
  const path = Deno.env.get("PATH") ?? "/usr/bin:/bin";
  const env: Environment = {
    // With no links of our own, the installed shim may serve. The executable's folder goes last,
    // since the real claude may lie beside it.
    PATH: (links ? [links, path] : [dirname(installedShim()), path, dirname(self)]).join(":"),
    ...plugin,
    ...LIMIT_REPORTING,
    CLAUDE_AUTOMATION_GUARD: "1",
    CLAUDE: links ? `${links}/claude` : self,
    CLAUDE_BIN: links ? `${links}/claude` : self,
    [JOB]: options.label,
    [ASK_FILE]: options.askFile,
  };
  if (givenVariable(KEY_COMMAND)) env[KEY_COMMAND] = await keyCommandFor(settings, options);
  // These may be relative, and the job may change folder before it calls us.
  if (Deno.env.get("CLAUDE_GUARD_STATE_DIR")) env.CLAUDE_GUARD_STATE_DIR = settings.stateDir;
  if (Deno.env.get("CLAUDE_GUARD_CONFIG")) env.CLAUDE_GUARD_CONFIG = settings.configPath;

  const [name, ...args] = options.command;
  const program = findProgram(name);
  const guard = links ? `${links}/claude-quota-guard` : self;
  const namesItsOwnClaude = !OUR_NAMES.includes(program) && basename(program) === "claude" &&
    !isGuard(program);
  if (namesItsOwnClaude) env.CLAUDE_REAL_BIN = program;
  const isClaude = program === "claude" || namesItsOwnClaude || isRealClaude(settings, program);
  const executable = program === "claude-quota-guard" ? guard : program;
  const command = isClaude ? [guard, "claude", ...args] : [executable, ...args];
  return { env, command, hasPlugin: plugin !== undefined };
}
