// Reads the LaunchAgents that a person wrote.

import { runHelper } from "../../process/child.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { namesIn, requireListable, statOf } from "../../base/files.ts";
import { basename, home } from "../../base/paths.ts";
import { object } from "../../store/shape.ts";
import { markedLabel } from "../entry.ts";
import { agentsFolder } from "./launchd.ts";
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
  Program: text,
  ProgramArguments: (value) => Array.isArray(value) ? value.map(String) : [],
  EnvironmentVariables: variables,
  WorkingDirectory: text,
  StandardInPath: text,
  StandardOutPath: text,
  StandardErrorPath: text,
  StartInterval: Boolean,
  StartCalendarInterval: Boolean,
  KeepAlive: Boolean,
  Disabled: Boolean,
});

export type Agent = ReturnType<typeof toAgent>;

export type AgentFile = { file: string; agent: Agent } | { file: string; problem: string };

/** A user whose name is Claude does not make every path a mention. */
function mentionsClaude(text: string): boolean {
  return /claude/i.test(text.replaceAll(`${home()}/`, "~/"));
}

/** The XML parser prints its complaints, quoting the file, as well as throwing them. */
async function parseQuietly(plist: string | Uint8Array): Promise<Agent | undefined> {
  const { parse } = await import("plist");
  const { error, warn } = console;
  console.error = console.warn = () => {};
  const agent = attempt(() => toAgent(parse(plist)));
  Object.assign(console, { error, warn });
  return agent;
}

async function convertWithPlutil(file: string): Promise<Agent | undefined> {
  // Without `-o -`, plutil rewrites the file.
  const { code, stdout } = await runHelper(["plutil", "-convert", "xml1", "-o", "-", file]);
  return code === 0 ? await parseQuietly(stdout) : undefined;
}

async function readAgent(file: string): Promise<AgentFile | undefined> {
  let bytes: Uint8Array;
  try {
    bytes = Deno.readFileSync(file);
  } catch (error) {
    return { file, problem: messageOf(error) };
  }
  const raw = new TextDecoder().decode(bytes);
  const ours = basename(file).startsWith(agentLabel("")) && markedLabel(raw) !== undefined;
  // Ours need no parsing, unless a person has added the key that does most harm.
  if (ours && !raw.includes("<key>KeepAlive</key>")) return undefined;
  // A binary plist may hold its strings as UTF-16.
  if (!mentionsClaude(`${basename(file)} ${raw.replaceAll("\0", "")}`)) return undefined;
  const agent = await parseQuietly(bytes) ?? await convertWithPlutil(file);
  return agent ? { file, agent } : { file, problem: "it is not a valid property list" };
}

/** The agents that mention the guard or claude, and those that cannot be read to find out. */
export async function usersAgents(): Promise<AgentFile[]> {
  requireListable(agentsFolder());
  const files = namesIn(agentsFolder()).filter((name) => name.endsWith(".plist"))
    .map((name) => `${agentsFolder()}/${name}`).filter((file) => statOf(file)?.isFile);
  return (await Promise.all(files.map(readAgent))).filter((agent) => agent !== undefined);
}
