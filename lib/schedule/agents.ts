// The LaunchAgents that a person wrote, and the mistakes that make one fail without a word.

import { messageOf } from "../base/errors.ts";
import {
  absolute,
  basename,
  home,
  installedShim,
  namesIn,
  realPath,
  requireListable,
  statOf,
  userPath,
} from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { shellWord } from "../base/text.ts";
import { isGuard, realClaudeFile } from "../claude/locate.ts";
import type { Settings } from "../config/settings.ts";
import { runHelper } from "../process/child.ts";
import { which } from "../process/programs.ts";
import { PLAIN_WRAPPERS, WRAPPER_ARGUMENT } from "../process/wrappers.ts";
import { markedLabel } from "./entry.ts";
import {
  type Agent,
  agentLabel,
  agentLaunch,
  agentsFolder,
  argvOf,
  parseAgent,
} from "./launchd.ts";
import { PROTECTED_FOLDERS } from "./macos.ts";
import { type FoundCall, INTERPRETER, isGuarded, SHELL, survey } from "./own/survey.ts";
import { HOME_PREFIX, plainWord } from "./word.ts";

export type AgentFile =
  | { file: string; agent: Agent; bytes: Uint8Array; ours: boolean }
  | { file: string; problem: string };

/** Claude Desktop installs agents of its own, which are not the user's to mend. */
export function isDesktopApp(file: string, agent: Agent): boolean {
  return basename(file).startsWith("com.anthropic.claudefordesktop") ||
    argvOf(agent).some((word) => /\/Claude\.app(\/|$)/.test(word));
}

/** A user whose name is Claude does not make every path a mention. */
function mentionsClaude(text: string): boolean {
  return /claude/i.test(text.replaceAll(`${home()}/`, "~/"));
}

async function convertWithPlutil(file: string): Promise<Agent | undefined> {
  // Without `-o -`, plutil rewrites the file.
  const { code, stdout } = await runHelper(["plutil", "-convert", "xml1", "-o", "-", file]);
  return code === 0 ? parseAgent(stdout) : undefined;
}

async function readAgent(file: string, all: boolean): Promise<AgentFile | undefined> {
  let bytes: Uint8Array;
  try {
    bytes = Deno.readFileSync(file);
  } catch (error) {
    return { file, problem: messageOf(error) };
  }
  const raw = new TextDecoder().decode(bytes);
  const ours = basename(file).startsWith(agentLabel("")) && markedLabel(raw) !== undefined;
  // Ours need no parsing, unless they show a sign of trouble.
  const signs = ["<key>KeepAlive</key>", ...PROTECTED_FOLDERS.map((name) => `/${name}`)];
  if (ours && !signs.some((sign) => raw.includes(sign))) return undefined;
  // A binary plist may hold its strings as UTF-16.
  const mentions = mentionsClaude(`${basename(file)} ${raw.replaceAll("\0", "")}`);
  if (!mentions && !all) return undefined;
  const agent = parseAgent(bytes) ?? await convertWithPlutil(file);
  if (agent) return { file, agent, bytes, ours };
  return mentions ? { file, problem: "it is not a valid property list" } : undefined;
}

/** The folder and arguments of our own agents, by job. Only those with a sign of trouble are read. */
export async function placesOfOurAgents(): Promise<Map<string, string[]>> {
  const ours = (await usersAgents()).flatMap((read) =>
    "agent" in read && read.ours ? [read.agent] : []
  );
  return new Map(ours.map((agent) => {
    const argv = argvOf(agent);
    return [argv[argv.indexOf("--job") + 1], [agent.WorkingDirectory, ...argv]];
  }));
}

/** The agents that mention the guard or claude, or `all`, and those that cannot be read. */
export async function usersAgents({ all = false } = {}): Promise<AgentFile[]> {
  requireListable(agentsFolder());
  const files = namesIn(agentsFolder()).filter((name) => name.endsWith(".plist"))
    .map((name) => `${agentsFolder()}/${name}`).filter((file) => statOf(file)?.isFile);
  const agents = await Promise.all(files.map((file) => readAgent(file, all)));
  return agents.filter((agent) => agent !== undefined);
}

export const LAUNCHD_PATH = "/usr/bin:/bin:/usr/sbin:/sbin";

function isWrapper(name: string): boolean {
  return PLAIN_WRAPPERS.includes(name) || /^(env|python[\d.]*)$/.test(name);
}

export interface AgentCommand {
  /** What launchd starts. */
  argv: string[];
  env: Record<string, string>;
  /** What follows `--job`, up to `--`, if the guard runs it as a job. */
  job?: string[];
  /** What runs in the end. It is empty for a job with no `--`. */
  command: string[];
  /** The code that `command` gives to a shell with -c. */
  code?: string;
  /** The executable that a word leads to, from the agent's folder and PATH. */
  find(word: string): string | undefined;
}

export function commandOf(agent: Agent): AgentCommand {
  const argv = argvOf(agent);
  const env = { ...agent.EnvironmentVariables };

  function find(word: string): string | undefined {
    if (HOME_PREFIX.test(word)) return which(userPath(word));
    if (!word.includes("/")) return which(word, (env.PATH ?? LAUNCHD_PATH).split(":"));
    return which(word.startsWith("/") ? word : absolute(`${agent.WorkingDirectory}/${word}`));
  }

  let command = argv;
  while (isWrapper(basename(command[0] ?? "")) && command.length > 1) {
    const runsTheGuard = command[2] === "--job" || command[3] === "--job";
    if (basename(command[0]).startsWith("python") && !runsTheGuard) break;
    for (
      command = command.slice(1);
      WRAPPER_ARGUMENT.test(command[0]) || /^\w+=/.test(command[0]);
      command = command.slice(1)
    ) {
      const [name, ...value] = command[0].split("=");
      if (value.length > 0 && name[0] !== "-") env[name] = value.join("=");
    }
  }
  let job: string[] | undefined;
  if (command[1] === "--job" && (/claude/.test(basename(command[0])) || isGuard(command[0]))) {
    const end = command.includes("--") ? command.indexOf("--") : command.length;
    [job, command] = [command.slice(2, end), command.slice(end + 1)];
  }
  const flags = SHELL.test(basename(command[0] ?? "")) ? command.slice(1) : [];
  const dashC = flags.findIndex((flag) => /^-[a-z]*c[a-z]*$/.test(flag));
  const code = dashC < 0 ? undefined : flags[dashC + 1];
  return { argv, env, job, command, code, find };
}

export interface AgentFinding {
  file: string;
  severity: "WARN" | "RED";
  problem: string;
  fix: string;
  /** Whether the mistake is a call around the guard. */
  unguarded?: boolean;
}

type AgentFault = Omit<AgentFinding, "file">;
type AgentRule = (runs: AgentCommand, agent: Agent, settings: Settings) => AgentFault[];

const PATH_KEYS = [
  "WorkingDirectory",
  "StandardInPath",
  "StandardOutPath",
  "StandardErrorPath",
] as const;
const EXPANDED_BY_GUARD = /^CLAUDE_(REAL_BIN|GUARD_(STATE_DIR|CONFIG|NOTIFY_SCRIPT))$/;
const CLAUDE_VARIABLES = ["CLAUDE", "CLAUDE_BIN"];

function runsAScript(program = ""): boolean {
  return SHELL.test(basename(program)) || INTERPRETER.test(basename(program));
}

function shown(text: string): string {
  return safeLine(text, 120);
}

function missingSeparator({ job, command, code = "" }: AgentCommand): AgentFault[] {
  const inShell = /claude[\w-]*["']?\s+--job\s/.test(code) && !/\s--\s/.test(code);
  if (!inShell && !(job && (job.length === 0 || command.length === 0))) return [];
  return [{
    severity: "RED",
    problem: 'a label, "--" and a command must follow --job, so the job never runs',
    fix: "put <string>--</string> before the command: --job LABEL -- COMMAND",
  }];
}

function unexpandedHome(
  { argv, env, job, command, code }: AgentCommand,
  agent: Agent,
): AgentFault[] {
  const faults: AgentFault[] = [];
  function check(place: string, value: string | undefined, severity: AgentFault["severity"]): void {
    if (!value || !HOME_PREFIX.test(value)) return;
    faults.push({
      severity,
      problem: `${place} has ${shown(value)}, and launchd expands neither ~ nor $HOME`,
      fix: `write the full path: ${
        shown(value.replace(HOME_PREFIX, (_, __, end) => home() + end))
      }`,
    });
  }
  check("its program", argv[0], "RED");
  for (const key of PATH_KEYS) check(key, agent[key], "RED");
  for (const [name, value] of Object.entries(env)) {
    if (EXPANDED_BY_GUARD.test(name)) continue;
    // A job is given its own CLAUDE, so there the mistake only waits for another use.
    const severity = CLAUDE_VARIABLES.includes(name) && !job ? "RED" : "WARN";
    check(name, value.split(":").find((part) => HOME_PREFIX.test(part)), severity);
  }
  // The guard expands its own options and a job's program, and a shell its code.
  if (!job && command[0] !== argv[0]) check("its command", command[0], "RED");
  for (const [index, word] of command.entries()) {
    if (index === 0 || word === code || /^(-p|--print)$/.test(command[index - 1])) continue;
    const isScript = index === 1 && runsAScript(command[0]);
    check("an argument", word.replace(/^--[\w-]+=/, ""), isScript ? "RED" : "WARN");
  }
  return faults;
}

function missingProgram({ argv, env, job, command, find }: AgentCommand): AgentFault[] {
  const [program, inner, script = ""] = [argv[0], command[0], command[1]];
  const missing = new Map<string, string>();
  // launchd looks for its own program on its own PATH, whatever the agent sets.
  const started = program.includes("/") ? find(program) : which(program, LAUNCHD_PATH.split(":"));
  if (!started && !HOME_PREFIX.test(program)) missing.set(program, LAUNCHD_PATH);
  const handled = job ? /^claude(-quota-guard)?$/ : /^[-~$]/;
  if (inner && inner !== program && !handled.test(inner) && !find(inner)) {
    missing.set(inner, env.PATH ?? LAUNCHD_PATH);
  }
  if (runsAScript(inner) && script.startsWith("/") && !statOf(script)) {
    missing.set(script, "");
  }
  return Array.from(missing, ([word, path]) => {
    const fault = (problem: string, fix: string): AgentFault => ({ severity: "RED", problem, fix });
    if (word === "") return fault("it names no program", "add ProgramArguments, as an array");
    if (!word.includes("/")) {
      return fault(`${shown(word)} does not exist on its PATH (${path})`, "write its full path");
    }
    return statOf(word)?.isFile
      ? fault(`${shown(word)} is not executable`, `chmod +x ${shellWord(word)}`)
      : fault(`${shown(word)} does not exist`, "correct the path, or remove the agent");
  });
}

function keptAlive(_: AgentCommand, agent: Agent): AgentFault[] {
  if (!agent.KeepAlive || !(agent.StartInterval || agent.StartCalendarInterval)) return [];
  return [{
    severity: "WARN",
    problem: "KeepAlive on a scheduled job starts it again as often as every 10 seconds",
    fix: "remove the KeepAlive key, with any SuccessfulExit in it",
  }];
}

function aroundTheGuard(runs: AgentCommand, agent: Agent, { realBin }: Settings): AgentFault[] {
  const { argv, env, find } = runs;
  const real = realClaudeFile(realBin);
  // The watchdog runs this under launchd, where opening a script may hang on a dialog.
  const { calls, job } = survey(argv.map(plainWord), {
    folder: agentLaunch(agent).folder,
    env: { HOME: home(), PATH: LAUNCHD_PATH, ...agent.EnvironmentVariables },
    real,
    readsScripts: false,
  });
  function goesAround(call: FoundCall): boolean {
    // A job guards its own program, claude by name, and the variables that it sets.
    if (job) return call.form === "path" && call.written.text !== job.command[0];
    return call.pathChangedAt === undefined || call.form !== "name" || !statOf(installedShim());
  }
  const variables = CLAUDE_VARIABLES.map((name) => env[name]).filter((word) => word && !job)
    .filter((word) => !isGuard(find(word) ?? ""))
    .filter((word) => basename(word) === "claude" || (real && realPath(word) === real));
  const call = calls.find((call) => !isGuarded(call) && goesAround(call));
  const word = call?.written.text ?? variables[0];
  const instead = `call ${installedShim()} instead`;
  return word === undefined ? [] : [{
    severity: "WARN",
    problem: `it calls ${shown(word)} around the guard`,
    fix: call && !job ? `run claude-quota-guard adopt, or ${instead}` : instead,
    unguarded: true,
  }];
}

const RULES: AgentRule[] = [
  missingSeparator,
  unexpandedHome,
  missingProgram,
  keptAlive,
  aroundTheGuard,
];

/** What is wrong with the user's own LaunchAgents that mention the guard or claude. */
export async function lintAgents(settings: Settings): Promise<AgentFinding[]> {
  return (await usersAgents()).flatMap(({ file, ...read }): AgentFinding[] => {
    if ("problem" in read) {
      const fix = `check it with: plutil -lint ${shellWord(file)}`;
      const problem = `it could not be checked: ${read.problem}`;
      return [{ file, severity: "WARN", problem, fix }];
    }
    const runs = commandOf(read.agent);
    if (read.agent.Disabled || isDesktopApp(file, read.agent)) return [];
    return RULES.flatMap((rule) => rule(runs, read.agent, settings))
      .map((fault) => ({ file, ...fault }));
  });
}
