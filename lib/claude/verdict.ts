// Says how a call ended, from its exit status, its output and its transcript.

import { readArguments } from "./arguments.ts";
import { type CliEvent, numberOf, objectOf, readEvents, textsOf } from "./events.ts";
import type { GoalState } from "./goal.ts";
import { parseResetTime } from "./reset_time.ts";
import { type TranscriptFacts, wasWrappedUp } from "./transcript_facts.ts";
import { type CallWarning, undoneWork, warningsOf } from "./undone_work.ts";
import {
  type Accounting,
  familyOf,
  rateLimitInfos,
  readAccounting,
  type Reading,
  readUsage,
} from "./usage.ts";
import {
  classicMatch,
  type Classification,
  describeKind,
  failsOnExit0,
  type Kind,
  kindOfLine,
  knownWording,
  lastLines,
  limitedModel,
  LINE_LENGTH,
  looksLikeApiError,
  RESET_CLAUSE,
} from "./wordings.ts";
import { limitBehindAllowance, wrappedUpAtLimit } from "./wrap_up.ts";

/** A finished call. `stdout` and `stderr` may be only the tails. */
export interface CallEvidence {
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
  /** What its transcript says, if there is one. */
  transcript?: TranscriptFacts;
  /** We have ended it ourselves, in order to take it off the overflow key. */
  isPlanBack?: boolean;
  /** What became of its goal, where more is known than this part of the transcript says. */
  goal?: GoalState | "unseen";
  /** The connectors that its conversation has had, if its transcript says. */
  connectors?: string[];
}

export interface Verdict extends Required<Classification>, Accounting {
  /** Whether it rests on the CLI's result object, which the model cannot forge. */
  structured: boolean;
  usage: Reading[];
  warnings: CallWarning[];
  /** The model that it started on, which only a stream says. */
  startedOn?: string;
  /** The limit that has been reached, if it was answered out of the allowance for wrapping up. */
  reachedLimit?: Classification;
}

/** SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, as a shell or the CLI reports them. */
const SIGNAL_CODES = [129, 130, 137, 141, 143];

/** At --max-budget-usd with a subagent in the background, claude says this and reports success. */
export const CAP_IN_BACKGROUND = /^Budget limit reached \(.*\); stopping background agents/m;

/** Says how a call ended. */
export function judge(call: CallEvidence): Verdict {
  const { transcript } = call;
  const { structured } = readArguments(call.args);
  // Text says less of a failure than the transcript does.
  const more = call.events ?? (structured ? [] : transcript?.failure ?? []);
  const events = [...structured ? readEvents(call.stdout) : [], ...more];
  const result = events.findLast(({ type }) => type === "result");
  const found = find(call, events, result);
  const limited = found.kind === "quota";
  return {
    needsProbe: false,
    unplaced: false,
    interrupted: false,
    wrappedUp: false,
    reachedLimit: limitBehindAllowance(events),
    cause: describeKind(found.kind),
    warnings: found.kind === "ok" ? warningsOf({ ...call, events, result }) : [],
    structured: result !== undefined || transcript?.lostSubagent?.failure !== undefined,
    ...readAccounting(result),
    usage: readUsage(events),
    startedOn: textsOf(events.find(({ subtype }) => subtype === "init")?.model).at(0),
    ...found,
    model: limited ? found.model ?? limitedModel(found.line) : null,
    resetsAt: limited ? found.resetsAt ?? parseResetTime(found.line, call.now, call.zone) : null,
  };
}

/** Says how a call ended of which we have only the transcript. Its process is over. */
export function judgeTranscript(transcript: TranscriptFacts, now: number): Verdict {
  const { failure, unchecked, state = "", steps, cost } = transcript;
  const endedUnchecked = unchecked !== undefined && state === "answered";
  return judge({
    args: ["-p"],
    code: failure || endedUnchecked ? 1 : 0,
    signal: ["asking", "at-tool", "interrupted"].includes(state) ? "SIGTERM" : null,
    stdout: state === "empty" ? "" : "An answer",
    stderr: "",
    now,
    transcript,
    // Only a transcript that ends in its totals is known to be whole.
    toolsUsed: cost === undefined ? undefined : steps,
  });
}

function find(
  call: CallEvidence,
  events: CliEvent[],
  result: CliEvent | undefined,
): Classification {
  if (call.isPlanBack) return { kind: "plan-back", line: "" };
  const unchecked = call.code === 1 && uncheckedByAutoMode(call, result);
  if (unchecked) return unchecked;
  if (result && (result.is_error === true || String(result.subtype).startsWith("error"))) {
    const found = fromResult(result, events);
    return found.kind === "unknown" && knownWording(lastLines(call.stderr)) || found;
  }
  const killed = Boolean(call.signal) || SIGNAL_CODES.includes(call.code ?? 0);
  if (!killed && call.code === 0) {
    const cap = CAP_IN_BACKGROUND.exec(call.stderr)?.[0];
    if (cap) return { kind: "max-budget", line: cap };
    const cut = quietCut(call.transcript, events, result);
    if (cut) return cut;
    const found = fromExit0(result ? "" : call.stdout, call.stderr);
    return found.kind === "ok" && undoneWork({ ...call, events, result }) || found;
  }
  // Events carry what the model wrote and what tools returned, which is no evidence.
  const structured = readArguments(call.args).structured;
  const stdout = lastLines(call.stdout).filter((line) => !structured || !/^[[{]|":/.test(line));
  const stderr = lastLines(call.stderr);
  return killed ? fromKilled(stdout, stderr) : fromLines(stdout, stderr);
}

/** The agent has ended its turn, but claude fails since auto mode's check let no tool through. */
function uncheckedByAutoMode(
  { stderr, transcript }: CallEvidence,
  result: CliEvent | undefined,
): Classification | undefined {
  const line = (result ? textsOf(result.errors) : lastLines(stderr))
    .find((line) => /^(Error: )?Auto mode could not check some actions/.test(line));
  const hasAnswered = transcript?.state === "answered" && !transcript.failure;
  const seen = hasAnswered && !result ? transcript.unchecked : undefined;
  if (line === undefined && !seen) return undefined;
  const isPassing = line === undefined ? seen?.isPassing : line.includes("try again");
  if (isPassing) {
    return { kind: "overloaded", line: line ?? "", cause: "got no answer from auto mode's check" };
  }
  const cause = "has no check for auto mode here, and needs another --permission-mode";
  return { kind: "unfinished", line: line ?? "", cause };
}

/** The limit or fault that has cut short a call which reports success. */
function quietCut(
  transcript: TranscriptFacts | undefined,
  events: CliEvent[],
  result: CliEvent | undefined,
): Classification | undefined {
  if (!transcript) {
    // The note comes between two turns, and with no transcript nothing shows that it did not.
    const mayHaveBeenTold = limitBehindAllowance(events) && result?.num_turns !== 1;
    return mayHaveBeenTold ? wrappedUpAtLimit(events) : undefined;
  }
  const { lostSubagent, goalCheckFailure } = transcript;
  if (lostSubagent?.failure) {
    const found = fromResult(lostSubagent.failure.at(-1)!, lostSubagent.failure);
    return { ...found, cause: `${describeKind(found.kind)} in a subagent` };
  }
  if (wasWrappedUp(transcript)) return wrappedUpAtLimit(events);
  if (goalCheckFailure) {
    const found = fromResult(goalCheckFailure, []);
    return { ...found, cause: `${describeKind(found.kind)} as it checked its /goal` };
  }
}

/** With no exit status to go by, a limit that it had printed may equally be the model's answer. */
function fromKilled(stdout: string[], stderr: string[]): Classification {
  const limit = [knownWording(stdout), knownWording(stderr)]
    .find((found) => found?.kind === "quota" && !found.needsProbe);
  return limit ? { ...limit, needsProbe: true, interrupted: true } : { kind: "killed", line: "" };
}

function fromExit0(stdout: string, stderr: string): Classification {
  const whole = stdout.length < LINE_LENGTH && mayBeTrouble(stdout) ? lastLines(stdout) : [];
  if (whole.length === 1 && failsOnExit0(whole[0])) {
    return { kind: kindOfLine(whole[0]) ?? "unknown", line: whole[0] };
  }
  const warnings = mayBeTrouble(stderr) ? lastLines(stderr) : [];
  const line = [...whole.length === 1 ? whole : [], ...warnings]
    .find((line) => kindOfLine(line) === "quota" || line.startsWith("API Error")) ??
    classicMatch(warnings)?.line;
  return { kind: "ok", line: line ?? "", needsProbe: line !== undefined };
}

/** A cheap test that spares most good calls the compiling of every wording. */
function mayBeTrouble(text: string): boolean {
  const lower = text.toLowerCase();
  return ["error", "limit", "usage", "cap", "credit", "budget", "disabled", "quota", "reset"]
    .some((word) => lower.includes(word));
}

function fromLines(stdout: string[], stderr: string[]): Classification {
  const known = knownWording(stdout) ?? knownWording(stderr) ??
    classicMatch([...stderr, ...stdout]);
  if (known) return known;
  const refusal = stdout.findLast(looksLikeApiError) ??
    stderr.findLast((line) => line.startsWith("API Error"));
  if (refusal) return { kind: "unknown", line: refusal, unplaced: true };
  return { kind: "unknown", line: stderr.at(-1) ?? stdout.at(-1) ?? "" };
}

/** A limit message amid other text, such as a script's label for it, or JSON. */
const QUOTED_LIMIT = /(You['’](ve hit|re out of) |Claude AI usage limit|API Error: )[^"\\]*/;

/** The limit that some program's output may be passing on from a claude that we never saw. */
export function suspectedLimitIn(output: string): Pick<Verdict, "line" | "model"> | undefined {
  const line = lastLines(output).map((line) => QUOTED_LIMIT.exec(line)?.[0] ?? line)
    .findLast((line) => kindOfLine(line) === "quota" || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { line, model: limitedModel(line) };
}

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

/** What a result object says about a failure. Its fields come before its wording. */
function fromResult(result: CliEvent, events: CliEvent[]): Classification {
  const lines = lastLines([result.result, result.errors].flatMap(textsOf).join("\n"));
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
    ["rate-limited", "bad-request", "server", "unknown"].includes(guessed) &&
    !["model_not_found", "max_output_tokens"].includes(String(assistant.error));
  const found: Classification = settled
    ? { kind: settled, line, unplaced: settled === "server" && (worded?.unplaced ?? line !== "") }
    : worded ??
      (refused ? { kind: "quota", line } : classicMatch(lines)) ??
      { kind: guessed, line, unplaced };

  const named = objectOf(assistant.api_error_params).limit_model ??
    familyOf(String(rejected.rateLimitType));
  const model = typeof named === "string"
    ? familyOf(named) ?? /[a-z]+/.exec(named.toLowerCase())?.[0]
    : undefined;
  return { ...found, model, resetsAt: numberOf(rejected.resetsAt) || null };
}
