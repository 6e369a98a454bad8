// The mistakes that make a person's own LaunchAgent fail without a word. Each is one function.

import { isGuard, realClaudeFile } from "../../claude/locate.ts";
import { realPath, statOf } from "../../base/files.ts";
import { basename, home, installedShim } from "../../base/paths.ts";
import { which } from "../../process/programs.ts";
import { safeLine } from "../../base/redact.ts";
import type { Settings } from "../../config/settings.ts";
import { shellWord } from "../../base/text.ts";
import type { Call } from "../survey/scope.ts";
import { isGuarded } from "../survey/claude_call.ts";
import { INTERPRETER, SHELL } from "../survey/scripts.ts";
import { survey } from "../survey/survey.ts";
import { HOME_PREFIX, plainWord } from "../word.ts";
import { type AgentCommand, commandOf, LAUNCHD_PATH } from "./agent_command.ts";
import { type Agent, agentLaunch, isDesktopApp, usersAgents } from "./agents.ts";

export interface AgentFinding {
  file: string;
  severity: "WARN" | "RED";
  problem: string;
  fix: string;
  /** Whether the mistake is a call around the guard. */
  unguarded?: boolean;
}

type Fault = Omit<AgentFinding, "file">;
type Rule = (runs: AgentCommand, agent: Agent, settings: Settings) => Fault[];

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

function missingSeparator({ job, command, code = "" }: AgentCommand): Fault[] {
  const inShell = /claude[\w-]*["']?\s+--job\s/.test(code) && !/\s--\s/.test(code);
  if (!inShell && !(job && (job.length === 0 || command.length === 0))) return [];
  return [{
    severity: "RED",
    problem: 'a label, "--" and a command must follow --job, so the job never runs',
    fix: "put <string>--</string> before the command: --job LABEL -- COMMAND",
  }];
}

function unexpandedHome({ argv, env, job, command, code }: AgentCommand, agent: Agent): Fault[] {
  const faults: Fault[] = [];
  function check(place: string, value: string | undefined, severity: Fault["severity"]): void {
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

function missingProgram({ argv, env, job, command, find }: AgentCommand): Fault[] {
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
    const fault = (problem: string, fix: string): Fault => ({ severity: "RED", problem, fix });
    if (word === "") return fault("it names no program", "add ProgramArguments, as an array");
    if (!word.includes("/")) {
      return fault(`${shown(word)} does not exist on its PATH (${path})`, "write its full path");
    }
    return statOf(word)?.isFile
      ? fault(`${shown(word)} is not executable`, `chmod +x ${shellWord(word)}`)
      : fault(`${shown(word)} does not exist`, "correct the path, or remove the agent");
  });
}

function keptAlive(_: AgentCommand, agent: Agent): Fault[] {
  if (!agent.KeepAlive || !(agent.StartInterval || agent.StartCalendarInterval)) return [];
  return [{
    severity: "WARN",
    problem: "KeepAlive on a scheduled job starts it again as often as every 10 seconds",
    fix: "remove the KeepAlive key, with any SuccessfulExit in it",
  }];
}

function aroundTheGuard(runs: AgentCommand, agent: Agent, { realBin }: Settings): Fault[] {
  const { argv, env, find } = runs;
  const real = realClaudeFile(realBin);
  // The watchdog runs this under launchd, where opening a script may hang on a dialog.
  const { calls, job } = survey(argv.map(plainWord), {
    folder: agentLaunch(agent).folder,
    env: { HOME: home(), PATH: LAUNCHD_PATH, ...agent.EnvironmentVariables },
    real,
    readsScripts: false,
  });
  function strays(call: Call): boolean {
    // A job guards its own program, claude by name, and the variables that it sets.
    if (job) return call.form === "path" && call.written.text !== job.command[0];
    return call.pathChangedAt === undefined || call.form !== "name" || !statOf(installedShim());
  }
  const variables = CLAUDE_VARIABLES.map((name) => env[name]).filter((word) => word && !job)
    .filter((word) => !isGuard(find(word) ?? ""))
    .filter((word) => basename(word) === "claude" || (real && realPath(word) === real));
  const call = calls.find((call) => !isGuarded(call) && strays(call));
  const word = call?.written.text ?? variables[0];
  const instead = `call ${installedShim()} instead`;
  return word === undefined ? [] : [{
    severity: "WARN",
    problem: `it calls ${shown(word)} around the guard`,
    fix: call && !job ? `run claude-quota-guard adopt, or ${instead}` : instead,
    unguarded: true,
  }];
}

const RULES: Rule[] = [missingSeparator, unexpandedHome, missingProgram, keptAlive, aroundTheGuard];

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
