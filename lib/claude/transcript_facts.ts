// What a transcript says of one call. Facts only: no prompt, answer or tool result leaves here.

import { statOf } from "../base/files.ts";
import { type CliEvent, objectOf } from "./events.ts";
import {
  type Mark,
  type Spend,
  spendSince,
  subagentTranscripts,
  sumOf,
  transcriptRows,
} from "./transcript.ts";

/** A call that wrote more than this is not read, so that it is not held up either. */
const MOST_BYTES = 256 * 1024 * 1024;
const REPLY_TOKEN_COUNTS = [
  "input_tokens",
  "output_tokens",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
];
const OUT_OF_TURNS = { type: "result", subtype: "error_max_turns", is_error: true };
const OF_INTEREST = [
  '"assistant"',
  '"user"',
  '"api-request"',
  '"api-request-route"',
  '"max_turns_reached"',
  '"unknown_command_fallback"',
  '"command_permissions"',
];

/** What skills have set until the next prompt: rules for tools, and the model that it then ran on. */
export interface Grants {
  tools: string[];
  model?: string;
}

export interface TranscriptFacts extends Spend {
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
  wrote: boolean;
  /** Whether the last reply has any text. */
  answered: boolean;
  /** The slash command that Claude did not know, and gave to the model as text. */
  unknownCommand?: string;
  grants?: Grants;
  /** If it ends in the API's own error: that, as the events which the CLI prints for it. */
  failure?: CliEvent[];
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

function withGrantsOf({ allowedTools, model }: CliEvent, earlier?: Grants): Grants {
  const rules = [allowedTools].flat().filter((rule) => typeof rule === "string");
  return {
    tools: [...new Set([...earlier?.tools ?? [], ...rules])],
    model: nameOf(model) ?? earlier?.model,
  };
}

function isPrompt(row: CliEvent): boolean {
  return !row.isMeta && !row.isCompactSummary && !blocksOf(row).some((block) => block.tool_use_id);
}

function nothing(): TranscriptFacts {
  const no = { prompted: false, writeDenied: false, wrote: false, answered: false };
  const none = { lastStep: undefined, failure: undefined };
  return { ...no, ...none, turns: 0, steps: 0, models: [], denied: [] };
}

/** The facts of some rows, and the tokens of the replies that a fork has copied into them. */
function gather(rows: Iterable<CliEvent>): TranscriptFacts & { copiedTokens: number } {
  const facts = nothing();
  const underWay = new Map<unknown, { name: string; writes: boolean }>();
  let reply: unknown;
  let [asked, replyTokens, copiedTokens] = [false, 0, 0];

  function readReply(row: CliEvent): void {
    const { id, model, usage } = objectOf(row.message);
    if (row.isApiErrorMessage === true) return void (facts.failure = failureEvents(row));
    if (model === "<synthetic>") return;
    // One reply is several rows.
    if (id !== reply || id === undefined) {
      Object.assign(facts, { turns: facts.turns + 1, answered: false, failure: undefined });
      replyTokens += sumOf(objectOf(usage), REPLY_TOKEN_COUNTS);
    }
    reply = id;
    facts.ranOn = nameOf(model) ?? facts.ranOn;
    if (facts.ranOn && !facts.models.includes(facts.ranOn)) facts.models.push(facts.ranOn);
    for (const block of blocksOf(row)) {
      facts.answered ||= block.type === "text" && String(block.text).trim() !== "";
      if (block.type !== "tool_use") continue;
      const name = facts.lastStep = nameOf(block.name) ?? "a tool";
      underWay.set(block.id, { name, writes: isWriting(name, objectOf(block.input)) });
    }
  }

  function readResults(row: CliEvent): void {
    facts.prompted = true;
    if (isPrompt(row)) facts.grants = undefined;
    const denied = row.toolDenialKind || objectOf(row.permissionDecision).decision === "reject";
    for (const { tool_use_id, is_error } of blocksOf(row)) {
      const tool = underWay.get(tool_use_id);
      if (!tool) continue;
      underWay.delete(tool_use_id);
      facts.steps++;
      if (denied && !facts.denied.includes(tool.name)) facts.denied.push(tool.name);
      if (tool.writes && denied) facts.writeDenied = true;
      if (tool.writes && !denied && !is_error) facts.wrote = true;
    }
  }

  for (const row of rows) {
    if (row.type === "assistant") readReply(row);
    if (row.type === "user") readResults(row);
    if (row.type === "api-request-route") facts.credential = nameOf(row.credential);
    const attachment = objectOf(row.attachment);
    const { type: attached, commandName } = attachment;
    if (attached === "command_permissions") facts.grants = withGrantsOf(attachment, facts.grants);
    if (attached === "max_turns_reached") facts.failure = [OUT_OF_TURNS];
    if (attached === "unknown_command_fallback") facts.unknownCommand = nameOf(commandName);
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
  return { ...facts, copiedTokens };
}

/** The facts from `mark` on, or up to the offset `to`. Undefined if it holds none that we know. */
export function factsSince(
  mark: Mark,
  to = statOf(mark.transcript)?.size ?? 0,
): TranscriptFacts | undefined {
  if (to - mark.offset > MOST_BYTES) return undefined;
  const main = transcriptRows(mark.transcript, { from: mark.offset, to }, OF_INTEREST);
  const { copiedTokens, ...facts } = gather(main.filter(({ isSidechain }) => isSidechain !== true));
  if (!facts.prompted && !facts.turns && !facts.failure) return undefined;
  for (const path of subagentTranscripts(mark.transcript)) {
    const { mtime, size = 0 } = statOf(path) ?? {};
    if (Number(mtime) < mark.at || size > MOST_BYTES) continue;
    const { denied, models, writeDenied, wrote } = gather(transcriptRows(path, {}, OF_INTEREST));
    facts.denied = [...new Set([...facts.denied, ...denied])];
    facts.models = [...new Set([...facts.models, ...models])];
    facts.writeDenied ||= writeDenied;
    facts.wrote ||= wrote;
  }
  const { cost, tokens } = spendSince(mark, to);
  if (!copiedTokens || mark.offset > 0 || !cost || !tokens) return { ...facts, cost, tokens };
  // A fork's totals include its original's, of which only the tokens are known.
  const own = Math.max(0, tokens - copiedTokens);
  return { ...facts, cost: cost * own / tokens, tokens: own };
}

const EDITORS = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/** Commands that only look. Claude allows most of them unasked, so their success proves nothing. */
const LOOKS =
  /^(ls|cat|cd|pwd|echo|head|tail|wc|grep|rg|which|stat|file|diff|date|true|sort|uniq|tree|du|find(?!.* -(delete|exec))|git (status|log|diff|show|blame|ls-files|rev-parse))(\s|$)/;

/** Whether this use of a tool may change files. */
export function isWriting(tool: string, input: CliEvent): boolean {
  if (tool !== "Bash") return EDITORS.includes(tool);
  const command = String(input.command).slice(0, 2000).replace(/\d?> ?(&\d|\/dev\/null)/g, "");
  return /[>`]|\$\(/.test(command) ||
    !command.split(/[;&|\n]+/).every((part) => part.trim() === "" || LOOKS.test(part.trim()));
}
