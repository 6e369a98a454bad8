// Reads the LaunchAgents that a person wrote.

import { parse } from "plist";
import { runHelper } from "../../process/child.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { namesIn, requireListable, statOf } from "../../base/files.ts";
import { basename, home } from "../../base/paths.ts";
import { object } from "../../store/shape.ts";
import { type Launch, markedLabel } from "../entry.ts";
import { agentsFolder } from "./launchd.ts";
import { PROTECTED_FOLDERS } from "./macos.ts";
import { agentLabel } from "./plist.ts";

/** launchd ignores a value that is not a string. */
function text(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function variables(value: unknown): Record<string, string> {
  const pairs = Object.entries(Object(value)).map(([name, given]) => [name, text(given)]);
  return Object.fromEntries(pairs);
}

const toAgent = object({
  Label: text,
  Program: text,
  ProgramArguments: (value) => Array.isArray(value) ? value.map(String) : [],
  EnvironmentVariables: variables,
  WorkingDirectory: text,
  StandardInPath: text,
  StandardOutPath: text,
  StandardErrorPath: text,
  StartInterval: (value): unknown => value,
  StartCalendarInterval: (value): unknown => value,
  RunAtLoad: Boolean,
  AbandonProcessGroup: Boolean,
  KeepAlive: Boolean,
  Disabled: Boolean,
});

export type Agent = ReturnType<typeof toAgent>;

export type AgentFile =
  | { file: string; agent: Agent; bytes: Uint8Array; ours: boolean }
  | { file: string; problem: string };

/** What launchd starts. */
export function argvOf({ Program, ProgramArguments: [first = "", ...args] }: Agent): string[] {
  return [Program || first, ...args];
}

export function agentLaunch(agent: Agent): Launch {
  const { WorkingDirectory, EnvironmentVariables: env } = agent;
  return { command: argvOf(agent), folder: WorkingDirectory || "/", env };
}

/** Claude Desktop installs agents of its own, which are not the user's to mend. */
export function isDesktopApp(file: string, agent: Agent): boolean {
  return basename(file).startsWith("com.anthropic.claudefordesktop") ||
    argvOf(agent).some((word) => /\/Claude\.app(\/|$)/.test(word));
}

/** A user whose name is Claude does not make every path a mention. */
function mentionsClaude(text: string): boolean {
  return /claude/i.test(text.replaceAll(`${home()}/`, "~/"));
}

/** The XML parser prints its complaints, quoting the file, as well as throwing them. */
export function parseAgent(plist: string | Uint8Array): Agent | undefined {
  const { error, warn } = console;
  console.error = console.warn = () => {};
  const agent = attempt(() => toAgent(parse(plist)));
  Object.assign(console, { error, warn });
  return agent;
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
