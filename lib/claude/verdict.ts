import { safeLine } from "../base/redact.ts";
import { readArguments, split } from "./arguments.ts";
import { type CliEvent, numberOf, objectOf, readEvents } from "./events.ts";
import type { Kind } from "./kinds.ts";
import { familyOf } from "./models.ts";
import { parseResetTime } from "./reset_time.ts";
import {
  type Accounting,
  rateLimitInfos,
  readAccounting,
  type Reading,
  readUsage,
} from "./usage.ts";
import {
  classicMatch,
  failsOnExit0,
  type Finding,
  kindOfLine,
  knownWording,
  lastLines,
  limitedModel,
  LINE_LENGTH,
  looksLikeApiError,
  RESET_CLAUSE,
} from "./wordings.ts";

/** A finished call. `stdout` and `stderr` may be only the tails. */
export interface CallFacts {
  args: string[];
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
  now: number;
  /** The zone of a reset time that names none. The machine's own by default. */
  zone?: string;
  /** More of the CLI's events, which come after any in `stdout`. They count in every format. */
  events?: CliEvent[];
  /** How many tools the conversation used, if that is known. */
  toolsUsed?: number;
  /** A slash command that the transcript says was not found, and was left to the model. */
  unknownCommand?: string;
}

export interface Verdict extends Required<Finding>, Accounting {
  /** Whether it rests on the CLI's result object, which the model cannot forge. */
  structured: boolean;
  usage: Reading[];
}

/** SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, as a shell or the CLI reports them. */
const SIGNAL_CODES = [129, 130, 137, 141, 143];

/** Says how a call ended. Pure. */
export function judge(facts: CallFacts): Verdict {
  const printed = readArguments(facts.args).structured ? readEvents(facts.stdout) : [];
  const events = [...printed, ...facts.events ?? []];
  const result = events.findLast(({ type }) => type === "result");
  const finding = find(facts, events, result);
  const limited = finding.kind === "quota";
  return {
    doubtful: false,
    unplaced: false,
    interrupted: false,
    structured: result !== undefined,
    ...readAccounting(result),
    usage: readUsage(events),
    ...finding,
    model: limited ? finding.model ?? limitedModel(finding.line) : null,
    resetsAt: limited
      ? finding.resetsAt ?? parseResetTime(finding.line, facts.now, facts.zone)
      : null,
  };
}

function find(facts: CallFacts, events: CliEvent[], result: CliEvent | undefined): Finding {
  if (result && (result.is_error === true || String(result.subtype).startsWith("error"))) {
    const finding = fromResult(result, events);
    return finding.kind === "unknown" && knownWording(lastLines(facts.stderr)) || finding;
  }
  const killed = Boolean(facts.signal) || SIGNAL_CODES.includes(facts.code ?? 0);
  if (!killed && facts.code === 0) {
    const finding = fromExit0(result ? "" : facts.stdout, facts.stderr);
    return finding.kind === "ok" && !finding.doubtful && nonAnswer(facts, result) || finding;
  }
  // Events carry what the model wrote and what tools returned, which is no evidence.
  const structured = readArguments(facts.args).structured;
  const stdout = lastLines(facts.stdout).filter((line) => !structured || !/^[[{]|":/.test(line));
  const stderr = lastLines(facts.stderr);
  return killed ? fromKilled(stdout, stderr) : fromLines(stdout, stderr);
}

/** With no exit status to go by, a limit that it had printed may equally be the model's answer. */
function fromKilled(stdout: string[], stderr: string[]): Finding {
  const limit = [knownWording(stdout), knownWording(stderr)]
    .find((finding) => finding?.kind === "quota" && !finding.doubtful);
  return limit ? { ...limit, doubtful: true, interrupted: true } : { kind: "killed", line: "" };
}

function fromExit0(stdout: string, stderr: string): Finding {
  const whole = stdout.length < LINE_LENGTH && mayBeTrouble(stdout) ? lastLines(stdout) : [];
  if (whole.length === 1 && failsOnExit0(whole[0])) {
    return { kind: kindOfLine(whole[0]) ?? "unknown", line: whole[0] };
  }
  const warnings = mayBeTrouble(stderr) ? lastLines(stderr) : [];
  const line = [...whole.length === 1 ? whole : [], ...warnings]
    .find((line) => kindOfLine(line) === "quota") ?? classicMatch(warnings)?.line;
  return { kind: "ok", line: line ?? "", doubtful: line !== undefined };
}

/** A cheap test that spares most good calls the compiling of every wording. */
function mayBeTrouble(text: string): boolean {
  const lower = text.toLowerCase();
  return ["error", "limit", "usage", "cap", "credit", "budget", "disabled", "quota", "reset"]
    .some((word) => lower.includes(word));
}

function fromLines(stdout: string[], stderr: string[]): Finding {
  const known = knownWording(stdout) ?? knownWording(stderr) ??
    classicMatch([...stderr, ...stdout]);
  if (known) return known;
  const refusal = stdout.findLast(looksLikeApiError);
  if (refusal) return { kind: "unknown", line: refusal, unplaced: true };
  return { kind: "unknown", line: stderr.at(-1) ?? stdout.at(-1) ?? "" };
}

/** A limit message amid other text, such as a script's label for it, or JSON. */
const QUOTED_LIMIT = /(You['’](ve hit|re out of) |Claude AI usage limit|API Error: )[^"\\]*/;

/** The limit that some program's output may be passing on from a claude that we never saw. */
export function doubtOf(output: string): Pick<Verdict, "line" | "model"> | undefined {
  const line = lastLines(output).map((line) => QUOTED_LIMIT.exec(line)?.[0] ?? line)
    .findLast((line) => kindOfLine(line) === "quota" || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { line, model: limitedModel(line) };
}

// What the CLI's result object says about a failure. Its fields come before its wording.

/** The values of `subtype`, `terminal_reason` and `api_error` that settle the kind. */
const FIELD_KINDS = new Map<unknown, Kind>([
  ["error_max_turns", "max-turns"],
  ["error_max_budget_usd", "max-budget"],
  ["error_max_structured_output_retries", "bad-request"],
  ["max_turns", "max-turns"],
  ["budget_exhausted", "max-budget"],
  ["prompt_too_long", "bad-request"],
  ["aborted_streaming", "killed"],
  ["aborted_tools", "killed"],
  ["usage_limit_reached", "quota"],
  ["connection_failed", "network"],
  ["request_timeout", "network"],
  ["no_credential", "auth"],
  ["token_revoked", "auth"],
  ["request_forbidden", "auth"],
  ["org_disabled_credential", "auth"],
  ["long_context_credits_required", "bad-request"],
]);

/** The `error` of an assistant event. It is coarser than the wording, so it comes after. */
const ASSISTANT_KINDS = new Map<unknown, Kind>([
  ["rate_limit", "rate-limited"],
  ["overloaded", "overloaded"],
  ["authentication_failed", "auth"],
  ["oauth_org_not_allowed", "auth"],
  ["billing_error", "billing"],
  ["invalid_request", "bad-request"],
  ["model_not_found", "bad-request"],
  ["max_output_tokens", "bad-request"],
  ["server_error", "server"],
]);

/** The kind of an HTTP status. 400 and 429 can each be several things, so they are left out. */
function kindOfStatus(status: number): Kind | undefined {
  if (status === 401 || status === 403) return "auth";
  if (status === 402) return "billing";
  if (status === 529) return "overloaded";
  if (status >= 500) return "server";
}

export function fromResult(result: CliEvent, events: CliEvent[]): Finding {
  const texts = [result.result, result.errors].flat().filter((text) => typeof text === "string");
  const lines = lastLines(texts.join("\n"));
  const worded = knownWording(lines);
  const line = worded?.line ?? lines[0] ?? "";
  const status = numberOf(result.api_error_status) ?? 0;
  const assistant = objectOf(events.findLast(({ type, error }) => type === "assistant" && error));
  // "rejected" is also sent with a plain throttle, but then it names neither a window nor a reset.
  const info = objectOf(rateLimitInfos(events).at(-1));
  const rejected = info.status === "rejected" && (info.rateLimitType || info.resetsAt) ? info : {};
  const refused = rejected.status && !info.isUsingOverage &&
    (status === 429 || assistant.error === "rate_limit");

  const settled = FIELD_KINDS.get(result.api_error) ?? FIELD_KINDS.get(result.subtype) ??
    FIELD_KINDS.get(result.terminal_reason) ??
    // A 403 may be a proxy's, or a plan that is past due, and only its wording says so.
    (status === 403 && worded ? undefined : kindOfStatus(status));
  const guessed = ASSISTANT_KINDS.get(assistant.error) ??
    (status === 429 ? "rate-limited" : status >= 400 ? "bad-request" : "unknown");
  const fromApi = status >= 400 || assistant.error !== undefined ||
    result.terminal_reason === "api_error" || looksLikeApiError(line);
  const unplaced = fromApi && line !== "" && status !== 404 &&
    ["rate-limited", "bad-request", "unknown"].includes(guessed) &&
    !["model_not_found", "max_output_tokens"].includes(String(assistant.error));
  const finding: Finding = settled ? { kind: settled, line } : worded ??
    (refused ? { kind: "quota", line } : classicMatch(lines)) ?? { kind: guessed, line, unplaced };

  const named = objectOf(assistant.api_error_params).limit_model ??
    familyOf(String(rejected.rateLimitType));
  const model = typeof named === "string"
    ? familyOf(named) ?? /[a-z]+/.exec(named.toLowerCase())?.[0]
    : undefined;
  return { ...finding, model, resetsAt: numberOf(rejected.resetsAt) || null };
}

// Calls that exit 0 and report success, yet did nothing.

const UNKNOWN_COMMAND = /^Unknown (?:(?:slash )?command|skill): \/?(\S+?)(?:\. Did you mean .*)?$/;
/** Slash commands that do their work and print nothing. */
const SILENT_COMMANDS = ["/compact", "/clear"];

interface Facts {
  args: string[];
  stdout: string;
  toolsUsed?: number;
  unknownCommand?: string;
}

export function nonAnswer(facts: Facts, result: CliEvent | undefined): Finding | undefined {
  const { args, stdout, toolsUsed, unknownCommand } = facts;
  // With a tool, the model may have done what the command was meant to.
  if (unknownCommand && toolsUsed === 0) {
    return { kind: "unknown-command", line: safeLine(`Unknown command: /${unknownCommand}`, 300) };
  }
  const given = result ? result.result : readArguments(args).structured ? undefined : stdout;
  if (typeof given !== "string") return undefined;
  const answer = given.trim();
  const firstWords = split(args).filter(({ flag }) => !flag)
    .map(({ value = "" }) => value.trim().split(/\s/, 1)[0]);

  const name = answer.startsWith("Unknown ") && UNKNOWN_COMMAND.exec(answer)?.[1];
  // With no operand, the prompt came on stdin, which we do not read.
  if (name && (firstWords.length === 0 || firstWords.includes(`/${name}`))) {
    return { kind: "unknown-command", line: safeLine(answer, 300) };
  }
  // Each use of a tool starts another turn.
  const usedNoTool = toolsUsed === undefined ? numberOf(result?.num_turns) === 1 : toolsUsed === 0;
  const empty = answer === "" && result?.structured_output === undefined &&
    !firstWords.some((word) => SILENT_COMMANDS.includes(word));
  return empty && usedNoTool ? { kind: "empty-answer", line: "" } : undefined;
}
