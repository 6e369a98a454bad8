// What a transcript says of one call. Facts only: no prompt, answer or tool result leaves here.

import { statOf } from "../base/files.ts";
import { connectorOf } from "./connectors.ts";
import { type CliEvent, objectOf, textsOf } from "./events.ts";
import { failedGoalCheck, goalAfter, type GoalState } from "./goal.ts";
import {
  type CallSpend,
  idOfTranscript,
  type Mark,
  spendSince,
  subagentTranscripts,
  sumOf,
  transcriptRows,
} from "./transcript.ts";
import { type StopNote, stopNoteAfter } from "./wrap_up.ts";

/** A call that wrote more than this is not read, so that it is not held up either. */
const MOST_BYTES = 256 * 1024 * 1024;
const LOOK_BACK_BYTES = 16 * 1024 * 1024;

const REPLY_TOKEN_COUNTS = [
  "input_tokens",
  "output_tokens",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
];
const OUT_OF_TURNS = { type: "result", subtype: "error_max_turns", is_error: true };
const OF_INTEREST = [
  "assistant",
  "user",
  "system",
  "attachment",
  "api-request",
  "api-request-route",
]
  .map((type) => `"${type}"`);

/** The kind of denial by which auto mode says that its check gave no answer. */
const UNCHECKED = "automode-unavailable";

/** Tools by which an agent only keeps track of its work. */
const BOOKKEEPING = /^(TodoWrite|ToolSearch|Task(Create|Get|List|Output|Stop|Update))$/;

/** Tools in which an agent only waits for its subagents. */
const DELEGATING = /^(Agent|Task|TaskOutput)$/;

/** What skills have set until the next prompt: rules for tools, and the model that it then ran on. */
export interface Grants {
  tools: string[];
  denied?: string[];
  model?: string;
}

/** Where a transcript leaves off. */
export type LastState =
  | "answered"
  | "empty"
  | "asking"
  | "at-tool"
  | "interrupted"
  | "cut-turn"
  | "stopped-by-hook"
  | "sent-back-by-hook"
  | "command-failed";

export interface TranscriptFacts extends CallSpend {
  /** Whether the prompt is in it, so that the conversation can be continued. */
  prompted: boolean;
  /** Replies of the model, which is what --max-turns counts. */
  turns: number;
  /** Tool calls that have ended, and the name of the last tool that was called. */
  steps: number;
  lastStep?: string;
  models: string[];
  /** The model of the last request, answered or not. */
  ranOn?: string;
  credential?: string;
  denied: string[];
  writeDenied: boolean;
  /** A tool that auto mode could not check, and that has not worked since. */
  unchecked?: { tool: string; isPassing: boolean };
  wrote: boolean;
  /** A tool that can write has run, whatever came of it. */
  mayHaveWritten: boolean;
  state?: LastState;
  /** A claude.ai connector whose tool it has called. */
  connector?: string;
  /** While claude runs: how many agents are neither finished nor only waiting for subagents. */
  agentsAtWork?: number;
  /** Whether it holds the output that --json-schema asks for. */
  structuredOutput?: boolean;
  /** The MCP servers that did not start or wanted a login, if it says. */
  failedServers?: string[];
  /** The slash command that Claude did not know, and gave to the model as text. */
  unknownCommand?: string;
  grants?: Grants;
  /** If it ends in the API's own error: that, as the events which the CLI prints for it. */
  failure?: CliEvent[];
  /** A subagent that broke off, and whose work nobody took up. */
  lostSubagent?: { failure?: CliEvent[]; stopNote?: StopNote };
  /** Claude Code has told the model to stop early, and has not taken that back. */
  stopNote?: StopNote;
  goal?: GoalState;
  /** If the API failed when its goal was to be checked: that, as a result. */
  goalCheckFailure?: CliEvent;
}

/** Whether the agent, or a subagent whose work nobody took up, was told to wrap up at a limit. */
export function wasWrappedUp({ stopNote, lostSubagent }: TranscriptFacts): boolean {
  return stopNote === "limit" || lostSubagent?.stopNote === "limit";
}

/** Whether a limit or a fault has cut it short in a way that leaves claude's own answer looking good. */
export function isCutQuietly(facts: TranscriptFacts): boolean {
  if (facts.unchecked?.isPassing) return true;
  return wasWrappedUp(facts) || Boolean(facts.lostSubagent?.failure ?? facts.goalCheckFailure);
}

/** When an agent was at work, in milliseconds. */
interface Activity {
  began: number;
  ended: number;
  /** When it last called a tool that then succeeded, and one that writes. */
  lastUse: number;
  lastWrite: number;
  delegated: boolean;
  /** The ids of the subagents that it chose to stop. */
  stopped: unknown[];
}

interface AgentFacts {
  facts: TranscriptFacts;
  activity: Activity;
  /** The tokens of the replies that a fork has copied. */
  copiedTokens: number;
}

function blocksOf(row: CliEvent): CliEvent[] {
  const { content } = objectOf(row.message);
  return Array.isArray(content) ? content.map(objectOf) : [];
}

/** A name from a row, which is stored and shown, and so must be no more than a name. */
function nameOf(value: unknown): string | undefined {
  return typeof value === "string" && /^[\w.:@/[\]-]{1,120}$/.test(value) ? value : undefined;
}

function failureEvents(row: CliEvent): CliEvent[] {
  const text = blocksOf(row).map(({ text }) => text).join("\n");
  const { error, apiError, apiErrorStatus, apiErrorParams, quotaLimits } = row;
  const fields = { api_error: apiError, api_error_status: apiErrorStatus };
  return [
    ...quotaLimits ? [{ type: "rate_limit_event", rate_limit_info: quotaLimits }] : [],
    { type: "assistant", error: error ?? "unknown", api_error_params: apiErrorParams },
    { type: "result", subtype: "success", is_error: true, result: text, ...fields },
  ];
}

export function joinGrants(earlier: Grants | undefined, later: Grants): Grants {
  return {
    tools: [...new Set([...earlier?.tools ?? [], ...later.tools])],
    denied: [...new Set([...earlier?.denied ?? [], ...later.denied ?? []])],
    model: later.model ?? earlier?.model,
  };
}

function grantsIn({ allowedTools, disallowedTools, model }: CliEvent): Grants {
  return { tools: textsOf(allowedTools), denied: textsOf(disallowedTools), model: nameOf(model) };
}

function failedServersIn(
  { failedMcpServers, needsAuthMcpServers }: CliEvent,
): string[] | undefined {
  if (!Array.isArray(failedMcpServers)) return undefined;
  return textsOf(
    [failedMcpServers, needsAuthMcpServers].flat().map((it) => objectOf(it).name ?? it),
  );
}

/** Whether a tool's result is a refusal. One that was cut off, or not checked, is marked like one. */
export function isDenial({ toolDenialKind, toolCallEnded, permissionDecision }: CliEvent): boolean {
  if (toolCallEnded || toolDenialKind === "interrupted" || toolDenialKind === UNCHECKED) {
    return false;
  }
  return Boolean(toolDenialKind) || objectOf(permissionDecision).decision === "reject";
}

function isPrompt(row: CliEvent): boolean {
  return !row.isMeta && !row.isCompactSummary && !blocksOf(row).some((block) => block.tool_use_id);
}

/** Whether this is what a slash command printed that ran outside the conversation. */
function isCommandOutput(row: CliEvent): boolean {
  const text = row.content ?? objectOf(row.message).content;
  return typeof text === "string" && text.startsWith("<local-command-std");
}

/** Whether this is a new request. News of a background task is none, and needs no answer. */
function isNewRequest(row: CliEvent): boolean {
  return row.type === "user" && isPrompt(row) && objectOf(row.origin).kind !== "task-notification";
}

/** Where the conversation stands after a row that is no reply. */
function stateAfter(state: LastState | undefined, row: CliEvent): LastState | undefined {
  const { type: attached, hookEvent } = objectOf(row.attachment);
  const hookStops = attached === "hook_stopped_continuation" && !/Stop$/.test(String(hookEvent));
  if (hookStops || attached === "hook_deferred_tool" || row.promptSubmitEnding) {
    return "stopped-by-hook";
  }
  if (objectOf(row.hookFeedback).event === "Stop") return "sent-back-by-hook";
  if (objectOf(row.commandOutcome).kind === "failed") return "command-failed";
  if (row.interruptedBySystem || row.interruptedByCancel) return "interrupted";
  if (row.toolEndsTurn || isCommandOutput(row)) return "answered";
  if (row.type === "api-request" && (state === "at-tool" || state === "sent-back-by-hook")) {
    return "asking";
  }
  // A reply with no content leaves no row, only the note that asks for another.
  const isNudge = row.ownNote && /no visible output/.test(String(objectOf(row.message).content));
  if (isNudge && state === "asking") return "empty";
  return isNewRequest(row) ? "asking" : state;
}

function nothing(): TranscriptFacts {
  const no = { prompted: false, writeDenied: false, wrote: false, structuredOutput: false };
  const none = { lastStep: undefined, failure: undefined };
  return { ...no, ...none, mayHaveWritten: false, turns: 0, steps: 0, models: [], denied: [] };
}

function readAgent(rows: Iterable<CliEvent>): AgentFacts {
  const facts = nothing();
  const times = { began: 0, ended: 0, lastUse: 0, lastWrite: 0 };
  const activity: Activity = { ...times, delegated: false, stopped: [] };
  const underWay = new Map<unknown, { name: string; writes: boolean; at: number }>();
  let reply: unknown;
  let [asked, replyTokens, copiedTokens] = [false, 0, 0];

  function readReply(row: CliEvent): void {
    const { id, model, usage, stop_reason } = objectOf(row.message);
    if (row.isApiErrorMessage === true) return void (facts.failure = failureEvents(row));
    if (model === "<synthetic>") return;
    // One reply is several rows.
    if (id !== reply || id === undefined) {
      Object.assign(facts, { turns: facts.turns + 1, failure: undefined });
      if (facts.state !== "answered") facts.state = "empty";
      replyTokens += sumOf(objectOf(usage), REPLY_TOKEN_COUNTS);
    }
    reply = id;
    facts.ranOn = nameOf(model) ?? facts.ranOn;
    if (facts.ranOn && !facts.models.includes(facts.ranOn)) facts.models.push(facts.ranOn);
    for (const block of blocksOf(row)) {
      const speaks = block.type === "text" && String(block.text).trim() !== "";
      if (speaks && facts.state === "empty") facts.state = "answered";
      if (block.type !== "tool_use") continue;
      const name = facts.lastStep = nameOf(block.name) ?? "a tool";
      facts.connector ??= connectorOf(name);
      const writes = isWriting(name, objectOf(block.input));
      underWay.set(block.id, { name, writes, at: activity.ended });
      facts.state = "at-tool";
    }
    if (stop_reason === "pause_turn") facts.state = "cut-turn";
  }

  function readResults(row: CliEvent): void {
    facts.prompted = true;
    if (isPrompt(row)) facts.grants = undefined;
    const denied = isDenial(row);
    for (const { tool_use_id, is_error, content } of blocksOf(row)) {
      const tool = underWay.get(tool_use_id);
      if (!tool) continue;
      underWay.delete(tool_use_id);
      facts.steps++;
      if (denied && !facts.denied.includes(tool.name)) facts.denied.push(tool.name);
      if (tool.writes && denied) facts.writeDenied = true;
      if (!denied && mayWrite(tool)) facts.mayHaveWritten = true;
      if (tool.name === "Agent") activity.delegated = true;
      if (row.toolDenialKind === UNCHECKED) {
        facts.unchecked = { tool: tool.name, isPassing: !/retrying won't help/.test(`${content}`) };
      }
      if (denied || is_error) continue;
      if (facts.unchecked?.tool === tool.name) facts.unchecked = undefined;
      if (tool.writes) [facts.wrote, activity.lastWrite] = [true, tool.at];
      if (!BOOKKEEPING.test(tool.name)) activity.lastUse = tool.at;
      if (tool.name === "TaskStop") activity.stopped.push(objectOf(row.toolUseResult).task_id);
    }
  }

  function readAttachment(attachment: CliEvent): void {
    const { type, commandName } = attachment;
    if (type === "command_permissions") {
      facts.grants = joinGrants(facts.grants, grantsIn(attachment));
    }
    if (type === "max_turns_reached") facts.failure = [OUT_OF_TURNS];
    if (type === "unknown_command_fallback") facts.unknownCommand = nameOf(commandName);
    if (type === "structured_output") facts.structuredOutput = true;
    facts.failedServers = failedServersIn(attachment) ?? facts.failedServers;
    facts.goalCheckFailure = failedGoalCheck(attachment) ?? facts.goalCheckFailure;
  }

  function readNotes(row: CliEvent): void {
    // An open goal outlasts a new request. What else was noted was about the one before.
    if (isNewRequest(row)) {
      facts.stopNote = undefined;
      if (facts.goal !== "open") facts.goal = undefined;
    }
    if (row.type === "assistant") facts.goalCheckFailure = undefined;
    facts.stopNote = stopNoteAfter(facts.stopNote, row);
    facts.goal = goalAfter(facts.goal, row);
  }

  for (const row of rows) {
    activity.ended = Date.parse(String(row.timestamp)) || activity.ended;
    activity.began ||= activity.ended;
    if (row.type === "assistant") readReply(row);
    else facts.state = stateAfter(facts.state, row);
    readNotes(row);
    if (row.type === "user") readResults(row);
    if (row.type === "attachment") readAttachment(objectOf(row.attachment));
    if (row.type === "api-request-route") facts.credential = nameOf(row.credential);
    // The model never saw what such a command was to do.
    if (isCommandOutput(row)) facts.prompted = false;
    if (row.type === "api-request" && !asked) {
      // What comes before the first request is a fork's copy of another conversation.
      Object.assign(facts, nothing(), { prompted: facts.prompted });
      [asked, copiedTokens] = [true, replyTokens];
    }
    // Other sources are side requests, such as for a title.
    if (row.type === "api-request" && /^(sdk|repl_main|undefined)/.test(`${row.querySource}`)) {
      facts.ranOn = nameOf(objectOf(row.params).model) ?? facts.ranOn;
    }
  }
  // A skill that the model calls on may name a model, and yet not get it.
  if (facts.grants && facts.grants.model !== facts.ranOn) facts.grants.model = undefined;
  const tools = [...underWay.values()];
  facts.mayHaveWritten ||= tools.some(mayWrite);
  const onlyWaits = tools.length > 0 && tools.every(({ name }) => DELEGATING.test(name));
  const isMidTurn = !facts.failure && (facts.state === "asking" || facts.state === "at-tool");
  facts.agentsAtWork = Number(isMidTurn && !onlyWaits);
  return { facts, activity, copiedTokens };
}

/**
 * A subagent that broke off is made up for if a parent, or a subagent begun later, then uses a tool:
 * one that writes, if it had been writing. `isOver` says that none can still be at work.
 */
function lostSubagent(
  main: AgentFacts,
  subagents: Map<string, AgentFacts>,
  isOver: boolean,
): TranscriptFacts["lostSubagent"] {
  const all = [main, ...subagents.values()].map(({ activity }) => activity);
  const lost = [...subagents].filter(([id, { facts, activity: { ended } }]) => {
    const brokeOff = facts.failure || facts.stopNote || facts.state === "interrupted" ||
      (isOver && facts.state === "at-tool");
    const makesUp = (other: Activity): boolean =>
      other.stopped.includes(id) ||
      (other === main.activity || other.delegated || other.began > ended) &&
        (facts.wrote ? other.lastWrite : other.lastUse) > ended;
    return brokeOff && !all.some(makesUp);
  });
  if (lost.length === 0) return undefined;
  return {
    failure: lost.map(([, { facts }]) => facts.failure).find(Boolean),
    stopNote: lost.map(([, { facts }]) => facts.stopNote).find(Boolean),
  };
}

/** A conversation that is taken up again lists its failed servers only if they have changed. */
function failedServersBefore({ transcript, offset }: Mark): string[] | undefined {
  const span = { from: Math.max(0, offset - LOOK_BACK_BYTES), to: offset };
  return transcriptRows(transcript, span, ['"failedMcpServers"']).toArray()
    .map((row) => failedServersIn(objectOf(row.attachment))).findLast(Boolean);
}

/** A conversation that is taken up again keeps a goal that was still open. */
function openGoalBefore({ transcript, offset }: Mark): GoalState | undefined {
  const span = { from: Math.max(0, offset - LOOK_BACK_BYTES), to: offset };
  const goal = transcriptRows(transcript, span, ['"goal_status"'])
    .reduce<GoalState | undefined>(goalAfter, undefined);
  return goal === "open" ? goal : undefined;
}

/** The facts from `mark` on, or up to the offset `to`. Undefined if it holds none that we know. */
export function factsSince(
  mark: Mark,
  to = statOf(mark.transcript)?.size ?? 0,
): TranscriptFacts | undefined {
  if (to - mark.offset > MOST_BYTES) return undefined;
  const rows = transcriptRows(mark.transcript, { from: mark.offset, to }, OF_INTEREST);
  const main = readAgent(rows.filter(({ isSidechain }) => isSidechain !== true));
  const { facts, copiedTokens } = main;
  if (!facts.prompted && !facts.state && !facts.failure) return undefined;
  const subagents = new Map<string, AgentFacts>();
  for (const path of subagentTranscripts(mark.transcript)) {
    const { mtime, size = 0 } = statOf(path) ?? {};
    if (Number(mtime) < mark.at || size > MOST_BYTES) continue;
    const subagent = readAgent(transcriptRows(path, {}, OF_INTEREST));
    subagents.set(idOfTranscript(path).replace(/^agent-/, ""), subagent);
    facts.denied = [...new Set([...facts.denied, ...subagent.facts.denied])];
    facts.models = [...new Set([...facts.models, ...subagent.facts.models])];
    facts.writeDenied ||= subagent.facts.writeDenied;
    facts.wrote ||= subagent.facts.wrote;
    facts.mayHaveWritten ||= subagent.facts.mayHaveWritten;
    facts.connector ??= subagent.facts.connector;
    facts.agentsAtWork = (facts.agentsAtWork ?? 0) + (subagent.facts.agentsAtWork ?? 0);
  }
  const { cost, tokens } = spendSince(mark, to);
  facts.lostSubagent = lostSubagent(main, subagents, cost !== undefined);
  facts.failedServers ??= failedServersBefore(mark);
  if (facts.turns > 0) facts.goal ??= openGoalBefore(mark);
  // A Stop hook of the user's own leaves the same row, and Claude Code means its failure to pass.
  if (facts.goal !== "open") facts.goalCheckFailure = undefined;
  if (!copiedTokens || mark.offset > 0 || !cost || !tokens) return { ...facts, cost, tokens };
  // A fork's totals include its original's, of which only the tokens are known.
  const own = Math.max(0, tokens - copiedTokens);
  return { ...facts, cost: cost * own / tokens, tokens: own };
}

export const EDITORS = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/** Commands that only look. Claude allows most of them unasked, so their success proves nothing. */
const LOOKS =
  /^(ls|cat|cd|pwd|echo|head|tail|wc|grep|rg|which|stat|file|diff|date|true|sort|uniq|tree|du|find(?!.* -(delete|exec))|git (status|log|diff|show|blame|ls-files|rev-parse))(\s|$)/;

export function onlyLooks(command: string): boolean {
  return LOOKS.test(command);
}

/** An MCP tool says nothing of what it does, so one is taken to write unless its name says otherwise. */
const MCP_THAT_LOOKS = /__([a-z]+[_-])?(get|list|search|read|fetch|find|query)([_A-Z-](?!.*__)|$)/;

function mayWrite({ name, writes }: { name: string; writes: boolean }): boolean {
  return writes || (name.startsWith("mcp__") && !MCP_THAT_LOOKS.test(name));
}

/** Whether this use of a tool may change files. */
export function isWriting(tool: string, input: CliEvent): boolean {
  if (tool !== "Bash") return EDITORS.includes(tool);
  const command = String(input.command).slice(0, 2000).replace(/\d?> ?(&\d|\/dev\/null)/g, "");
  return /[>`]|\$\(/.test(command) ||
    !command.split(/[;&|\n]+/).every((part) => part.trim() === "" || onlyLooks(part.trim()));
}
