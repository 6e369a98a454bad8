// Calls that exit 0 and report success, though their work is not done.

import { attempt } from "../base/errors.ts";
import { readText, statOf } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { type Argument, hasFlag, readArguments, split, valuesOf } from "./arguments.ts";
import { connectorName, connectorsNamedIn } from "./connectors.ts";
import { type CliEvent, objectOf, textsOf } from "./events.ts";
import type { GoalState } from "./goal.ts";
import type { LastState, TranscriptFacts } from "./transcript_facts.ts";
import { readAccounting } from "./usage.ts";
import type { Classification } from "./wordings.ts";

/** What a person should know of a call that did not fail. */
export interface CallWarning {
  /** It follows "claude", and is the same each time that the same thing is wrong. */
  text: string;
  next: string;
  /** A task needs proof of its work, and so is not ticked. */
  failsTask?: boolean;
}

export const NOT_TRUSTED: CallWarning = {
  text: "ignored the project's allow rules, since its folder is not trusted",
  next: "run claude in the job's folder once, and accept its question about trust",
};

/** The evidence on a call that reports success, with the CLI's events and the last result in them. */
interface Success {
  args: string[];
  stdout: string;
  stderr: string;
  toolsUsed?: number;
  transcript?: TranscriptFacts;
  connectors?: string[];
  goal?: GoalState | "unseen";
  events: CliEvent[];
  result?: CliEvent;
}

const IGNORES_RULES = /^Ignoring \d+ permissions\.allow .* has not been trusted/m;
const UNKNOWN_COMMAND = /^Unknown (?:(?:slash )?command|skill): \/?(\S+?)(?:\. Did you mean .*)?$/;
/** Slash commands that do their work and print nothing. */
const SILENT_COMMANDS = ["compact", "clear"];

const CAUSES: Partial<Record<LastState, string>> = {
  "stopped-by-hook": "was stopped by a hook",
  "sent-back-by-hook": "gave up, since a Stop hook would not accept its work",
  "command-failed": "could not run its slash command",
  "cut-turn": "stopped in the middle of its turn",
};

const UNMET_GOALS = {
  open: "ended before its /goal was met",
  impossible: "judged its /goal impossible",
  dropped: "could not set or keep its /goal",
  unseen: "left no transcript to show that its /goal was met",
};

/** The values of `terminal_reason` by which a result that is no error says that it ended early. */
const EARLY_ENDS = new Map<unknown, string>([
  ["five_hour_line_reached", "stopped at the share of the 5-hour limit that is set for it"],
  ["conversation_ended", "ended the conversation"],
  ["background_requested", "moved its work to the background"],
]);

/** The answer, unless it is in JSON that we could not read. */
function answerOf({ args, stdout, result }: Success): string | undefined {
  const given = result ? result.result : readArguments(args).structured ? undefined : stdout;
  return typeof given === "string" ? given.trim() : undefined;
}

/** Where the conversation stopped, by its output if there is no transcript. */
function stateOf(call: Success): LastState | undefined {
  const { transcript, result = {} } = call;
  if (transcript?.state) return transcript.state;
  // These stand in for the answer when the model was never asked.
  const notice = result.num_turns ? "" : answerOf(call) ?? "";
  if (/^(UserPromptSubmit operation blocked|Operation stopped) by hook/.test(notice)) {
    return "stopped-by-hook";
  }
  if (/^Shell command (permission check )?failed for pattern/.test(notice)) return "command-failed";
  if (/^(hook_stopped|tool_deferred)$/.test(`${result.terminal_reason}`)) return "stopped-by-hook";
  return result.stop_reason === "pause_turn" ? "cut-turn" : undefined;
}

function failedServers({ transcript, events }: Success): string[] {
  const listed = [events.findLast(({ subtype }) => subtype === "init")?.mcp_servers].flat();
  return transcript?.failedServers ?? listed.map(objectOf)
    .filter(({ status }) => status === "failed" || status === "needs-auth")
    .flatMap(({ name }) => textsOf(name));
}

/** The JSON that an option gives, in place or in a file. */
function jsonIn(value: string): CliEvent | undefined {
  const isInline = value.trimStart().startsWith("{");
  // A pipe has been read by claude, and would only block.
  if (!isInline && !statOf(value)?.isFile) return undefined;
  return attempt(() => objectOf(JSON.parse((isInline ? value : readText(value)!).trim())));
}

/** A server's name as its tools spell it. */
function nameInTools(server: string): string {
  return server.replace(/[^\w-]/g, "_");
}

/** Whether a call asks for this MCP server. A config that we cannot read may name any. */
function namesServer(parts: Argument[], name: string): boolean {
  const tools = new RegExp(`(^|[ ,])mcp__${nameInTools(name)}($|[ ,]|__)`);
  return valuesOf(parts, "--allowed-tools").some((rules) => tools.test(rules)) ||
    valuesOf(parts, "--mcp-config").map(jsonIn)
      .some((config) => !config || Object.hasOwn(objectOf(config.mcpServers), name));
}

/** Claude does not count a connector as failed that its credential does not bring. */
function absentConnector({ connectors, events }: Success, parts: Argument[]): string | undefined {
  const listed = events.findLast(({ subtype }) => subtype === "init")?.mcp_servers;
  const atStart = Array.isArray(listed)
    ? listed.map((server) => nameInTools(`${objectOf(server).name}`))
    : undefined;
  const present = connectors ?? atStart;
  return present && connectorsNamedIn(parts).find((name) => !present.includes(name));
}

function lostServer(name: string): string {
  return `could not connect to the MCP server ${safeLine(name, 60)}`;
}

function whyUnfinished(call: Success): string | undefined {
  const { args, stderr, transcript, result } = call;
  const parts = split(args);
  const goal = call.goal ?? transcript?.goal;
  if (goal && goal !== "met") return UNMET_GOALS[goal];
  const stopped = CAUSES[stateOf(call) ?? "answered"] ?? EARLY_ENDS.get(result?.terminal_reason);
  if (stopped) return stopped;
  if (transcript?.stopNote) return "was told to stop early, to save usage";
  const server = failedServers(call).find((name) => namesServer(parts, name));
  if (server !== undefined) return lostServer(server);
  const connector = absentConnector(call, parts);
  if (connector) {
    return `had no ${connectorName(connector)} connector, which needs a login by claude auth login`;
  }
  if (/^Background tasks still running [^(\n]*\(.*\b(subagent|workflow)/m.test(stderr)) {
    return "stopped a background subagent that outlasted CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS";
  }
  if (transcript?.lostSubagent) return "stopped a subagent before its work was done";
  const hasOutput = result ? result.structured_output !== undefined : transcript?.structuredOutput;
  if (hasOutput === false && hasFlag(parts, "--json-schema")) {
    return "did not give the output that --json-schema asks for";
  }
}

function isEmpty(call: Success): boolean {
  const { args, transcript, result } = call;
  if (result?.structured_output !== undefined || transcript?.state === "answered") return false;
  return (transcript?.state === "empty" || answerOf(call) === "") &&
    !SILENT_COMMANDS.includes(readArguments(args).command ?? "");
}

export function undoneWork(call: Success): Classification | undefined {
  const { args, toolsUsed, transcript, result } = call;
  const cause = whyUnfinished(call);
  if (cause) return { kind: "unfinished", line: "", cause };
  // With a tool, the model may have done what the command was meant to.
  if (transcript?.unknownCommand && toolsUsed === 0) {
    return { kind: "unknown-command", line: `Unknown command: /${transcript.unknownCommand}` };
  }
  const [answer = "", { prompt, command }] = [answerOf(call), readArguments(args)];
  const name = answer.startsWith("Unknown ") && UNKNOWN_COMMAND.exec(answer)?.[1];
  // With no operand, the prompt came on stdin, which we do not read.
  if (name && (prompt === undefined || command === name)) {
    return { kind: "unknown-command", line: safeLine(answer, 300) };
  }
  // Each use of a tool starts another turn.
  const usedNoTool = toolsUsed === undefined ? result?.num_turns === 1 : toolsUsed === 0;
  return usedNoTool && isEmpty(call) ? { kind: "empty-answer", line: "" } : undefined;
}

/** The options that claude passes over in silence, since it cannot use what they name. */
function ignoredOptions(parts: Argument[]): string[] {
  const isIgnored = (flag: string, value: string): boolean =>
    flag === "--settings" ? statOf(value)?.isFile === true && !jsonIn(value) : !statOf(value);
  return ["--settings", "--plugin-dir"]
    .filter((flag) => valuesOf(parts, flag).some((value) => isIgnored(flag, value)));
}

/** For a call that `undoneWork` finds nothing in. */
export function warningsOf(call: Success): CallWarning[] {
  const { args, stdout, stderr, toolsUsed, result } = call;
  const warnings: CallWarning[] = [
    ...failedServers(call).map((name) => ({
      text: lostServer(name),
      next: "see why with claude mcp list, in the job's folder",
    })),
    ...ignoredOptions(split(args)).map((flag) => ({
      text: `ignored its ${flag}, which is missing or broken`,
      next: `mend what ${flag} names`,
    })),
  ];
  if ((toolsUsed || result?.num_turns || stdout === "\n") && isEmpty(call)) {
    const next = "check that the work was done";
    warnings.push({ text: "ended with an empty answer", next, failsTask: true });
  }
  // It matters only once something has been denied.
  if (IGNORES_RULES.test(stderr) && (call.transcript ?? readAccounting(result)).denied.length > 0) {
    warnings.push(NOT_TRUSTED);
  }
  if (/^Warning: no stdin data received/m.test(stderr)) {
    const next = "write slow input to a file first or, if there is none, add < /dev/null";
    warnings.push({ text: "went on without its stdin, which stayed silent for 3 s", next });
  }
  return warnings;
}
