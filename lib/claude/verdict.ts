import { printable } from "../base/text.ts";
import { type Accounting, readAccounting } from "./accounting.ts";
import { readArguments } from "./arguments.ts";
import { type CliEvent, numberOf, objectOf, readEvents } from "./events.ts";
import { parseResetTime } from "./reset_time.ts";
import { rateLimitInfos, type Reading, readUsage } from "./usage.ts";
import {
  CLASSIC_PATTERNS,
  failsOnExit0,
  type Kind,
  kindOfLine,
  limitedModel,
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
}

export interface Verdict extends Accounting {
  kind: Kind;
  /** The family that a limit is about, or null for all models. */
  model: string | null;
  resetsAt: number | null;
  /** The line that shows it. Not redacted. */
  line: string;
  /** This looks like a limit, on evidence that only a probe can confirm. */
  doubtful: boolean;
  /** Whether it rests on the CLI's result object, which the model cannot forge. */
  structured: boolean;
  usage: Reading[];
}

type Finding = Pick<Verdict, "kind" | "line"> & Partial<Verdict>;

/** SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, as a shell or the CLI reports them. */
const SIGNAL_CODES = [129, 130, 137, 141, 143];
const LINES_READ = 20;
const LINE_LENGTH = 1000;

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

/** Says how a call ended. Pure. */
export function judge(facts: CallFacts): Verdict {
  const printed = readArguments(facts.args).structured ? readEvents(facts.stdout) : [];
  const events = [...printed, ...facts.events ?? []];
  const result = events.findLast(({ type }) => type === "result");
  const finding = find(facts, events, result);
  const limited = finding.kind === "quota";
  return {
    doubtful: false,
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
  if (facts.signal || SIGNAL_CODES.includes(facts.code ?? 0)) return { kind: "killed", line: "" };
  if (facts.code === 0) return fromExit0(result ? "" : facts.stdout, facts.stderr);
  // Events carry what the model wrote and what tools returned, which is no evidence.
  const structured = readArguments(facts.args).structured;
  const stdout = lastLines(facts.stdout).filter((line) => !structured || !/^[[{]|":/.test(line));
  return fromLines(stdout, lastLines(facts.stderr));
}

function lastLines(text: string): string[] {
  return printable(text.slice(-LINES_READ * LINE_LENGTH)).split("\n")
    .map((line) => line.trim().slice(0, LINE_LENGTH)).filter((line) => line !== "")
    .slice(-LINES_READ);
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
  return knownWording(stdout) ?? knownWording(stderr) ?? classicMatch([...stderr, ...stdout]) ??
    { kind: "unknown", line: stderr.at(-1) ?? stdout.at(-1) ?? "" };
}

/** The last line that we know. The CLI's message comes after anything that the model wrote. */
function knownWording(lines: string[]): Finding | undefined {
  const index = lines.findLastIndex((line) => kindOfLine(line) !== undefined);
  if (index < 0) return undefined;
  const kind = kindOfLine(lines[index])!;
  // A limit in the midst of other text may be a quotation. Two lines of advice may follow a real one.
  const standsAlone = index === lines.length - 1 || (index === 0 && lines.length <= 3);
  return { kind, line: lines[index], doubtful: kind === "quota" && !standsAlone };
}

function classicMatch(lines: string[]): Finding | undefined {
  const line = lines.findLast((line) => CLASSIC_PATTERNS.test(line) || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { kind: "quota", line, doubtful: true };
}

/** The kind of an HTTP status. 400 and 429 can each be several things, so they are left out. */
function kindOfStatus(status: number): Kind | undefined {
  if (status === 401 || status === 403) return "auth";
  if (status === 402) return "billing";
  if (status === 529) return "overloaded";
  if (status >= 500) return "server";
}

function fromResult(result: CliEvent, events: CliEvent[]): Finding {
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
  const finding: Finding = settled ? { kind: settled, line } : worded ??
    (refused ? { kind: "quota", line } : classicMatch(lines)) ?? {
    kind: ASSISTANT_KINDS.get(assistant.error) ??
      (status === 429 ? "rate-limited" : status >= 400 ? "bad-request" : "unknown"),
    line,
  };

  const named = objectOf(assistant.api_error_params).limit_model ??
    /^seven_day_(opus|sonnet)$/.exec(String(rejected.rateLimitType))?.[1];
  const model = typeof named === "string" ? /[a-z]+/.exec(named.toLowerCase())?.[0] : undefined;
  return { ...finding, model, resetsAt: numberOf(rejected.resetsAt) || null };
}
