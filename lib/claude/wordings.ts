// The ways in which a call can end, and the words by which the CLI tells each.

import { safeText } from "../base/redact.ts";
import { LONGEST_SECRET } from "../base/secret_shapes.ts";
import { FAMILIES } from "./usage.ts";

/** How a call ended. */
export type Kind =
  | "ok"
  | "quota"
  | "rate-limited"
  | "overloaded"
  | "server"
  | "network"
  | "auth"
  | "billing"
  | "max-turns"
  | "max-budget"
  | "bad-request"
  | "usage-error"
  | "unknown-command"
  | "empty-answer"
  | "unfinished"
  | "killed"
  | "plan-back"
  | "unknown";

const PLAIN_WORDS: Record<Kind, string> = {
  "ok": "succeeded",
  "quota": "hit a usage limit",
  "rate-limited": "was throttled",
  "overloaded": "found the API overloaded",
  "server": "met a server error",
  "network": "met a network fault",
  "auth": "could not log in",
  "billing": "met a billing error",
  "max-turns": "reached its max turns",
  "max-budget": "reached its max budget",
  "bad-request": "made a request that the API refused",
  "usage-error": "was given bad arguments",
  "unknown-command": "does not know that slash command",
  "empty-answer": "gave an empty answer and used no tool",
  "unfinished": "left its work unfinished",
  "killed": "was killed",
  "plan-back": "was taken off the overflow key, since the plan works again",
  "unknown": "failed",
};

/** A kind in plain words, to follow "claude". */
export function describeKind(kind: Kind): string {
  return PLAIN_WORDS[kind] ?? PLAIN_WORDS.unknown;
}

/** Faults of the service that pass by themselves, so that trying again can help. */
export function isTransient(kind: Kind): boolean {
  return ["rate-limited", "overloaded", "server", "network"].includes(kind);
}

const CALLERS_OWN: Kind[] = [
  "max-turns",
  "max-budget",
  "bad-request",
  "usage-error",
  "unknown-command",
  "empty-answer",
  "unfinished",
  "killed",
  "plan-back",
];

/** Failures that the caller brought about, which say nothing of whether Claude is up. */
export function isCallersOwn(kind: Kind): boolean {
  return CALLERS_OWN.includes(kind);
}

/**
 * What the CLI prints when it fails. The first row that matches a line wins. Rows are anchored to
 * the start of the line, or of the text after `API Error:`, so that prose about limits matches none.
 */
function listWordings(): [Kind, RegExp][] {
  return [
    // These mention limits or credits, and stop nobody but the caller.
    ["rate-limited", /^Server is temporarily limiting requests/i],
    ["rate-limited", /^(You('ve| have) (hit|reached|exceeded) (your|the|a) )?(rate|fast) limit/i],
    ["bad-request", /^(429\b.*)?(usage credits|extra usage)( is| are)? required for (1M|long) /i],
    ["bad-request", /^Fast mode (requires|needs) /i],
    ["bad-request", /^(You('ve| have) (hit|reached) (your|the) )?context (window )?limit/i],
    ["bad-request", /^You('ve| have) (hit|reached) your [\w ]{0,20}(token|turn)s? limit/i],
    ["max-budget", /^(Exceeded USD budget|Budget limit reached|Reached maximum budget)/i],

    ["quota", /^You('ve| have) (hit|reached) your ([^.·]|\.\d){0,50}(limit|budget|cap)s?\b/i],
    [
      "quota",
      /^(You're |You are |You've run |Your (org|organization|team) is |The organization you're using is )?out of (extra )?(usage|credits)/i,
    ],
    [
      "quota",
      /^((Claude|AI|Code|usage|session|daily|weekly|monthly|spend(ing)?|[\d.]+(-hour)?|Opus|Sonnet|Haiku|Fable|Mythos) ){0,4}(limit|cap) reached($|[.|:]| [·∙(—-]| resets)/i,
    ],
    ["quota", /^Your (usage allocation has been disabled|seat type doesn't include)/i],
    ["quota", /^(Your [\w' ]{0,20}usage limit is set to|This service is disabled for your org)/i],
    ["quota", /^Your [\w' ]{0,20}usage credit(s are (capped|used up)| cap is reached)/i],
    ["quota", /^([\w.]+ ){1,3}(requires|now uses) usage credits/i],
    [
      "quota",
      /^((\d{3}|Request rejected).*)?This request (would )?exceeds? your [\w' ]{0,30}budget/i,
    ],
    ["quota", /^(\d{3}|Request rejected).*reached your [\w ]{0,30}usage limits/i],
    ["quota", /^(\d{3}|Request rejected).*(spend limit reached|You're out of (extra )?usage)/i],
    ["quota", /^429\b.*"You've hit your [\w -]{0,20}limit ·/i],
    // Other providers' limits.
    ["quota", /^(429|Request rejected).*(Too many tokens per day|Usage limit reached for \d)/i],

    ["billing", /^(4\d\d|Request rejected).*Budget has been exceeded/i],
    ["billing", /^(Your )?credit balance (is )?too low|^400\b.*credit balance is too low|^402\b/i],
    [
      "billing",
      /^(Claude Code can't use your Claude subscription|Your [\w ]{0,20}trial has ended)/i,
    ],

    // A proxy's refusal, though its status is that of a bad login.
    ["network", /^403\b.*host.not.(allowed|in allowlist)/i],

    ["auth", /^(Not logged in|Please run \/login|Authentication (error|fail|required))/i],
    ["auth", /^(Claude\.ai )?Login (expired|was rejected|reached its time limit)/i],
    ["auth", /^(Your )?(session (has )?expired|sign-in was not accepted)/i],
    ["auth", /^(Invalid (API key|auth|bearer)|Missing API key|Invalid [^·]{1,40} · Fix )/i],
    ["auth", /^(Failed to authenticate|OAuth (token|session|authentication|refresh|account))/i],
    ["auth", /^(Failed to|Could not|JWT) refresh (OAuth|your login|access token|failed)/i],
    [
      "auth",
      /^Your (apiKeyHelper|ANTHROPIC_\w+ belongs|account (does not have access|is on hold))/i,
    ],
    ["auth", /^(400\b.*)?(Your|This) organization (has (been )?disabled|does not have access)/i],
    ["auth", /^(AWS|GCP|Google Cloud|Azure|Microsoft Foundry) .{0,40}(credential|auth|login)/i],
    ["auth", /^(Anthropic profile .{0,40}(credential|auth|login)|40[13]\b)/i],
    ["auth", /^(Could not|Failed to) (load|resolve) .{0,30}(credentials|authentication)/i],
    ["auth", /^(Gateway refused the request|Not (connected|signed in) to .{0,20}gateway)/i],
    ["auth", /^Claude Code (did not send this request\. Your org|can't use the .{0,30}sign-in)/i],

    ["rate-limited", /^(Request rejected \(429\)|429\b|Too many (requests|tokens))/i],
    ["overloaded", /^((Repeated )?529\b|Overloaded|The API is at capacity)/i],
    ["overloaded", /^\w+( [\d.]+)? is experiencing high (load|demand)/i],
    ["overloaded", /^\{.*"overloaded_error"/],
    ["server", /^(5\d\d\b|(Internal )?Server error|spend limit unavailable)/i],
    ["server", /^\{.*"api_error"/],
    ["server", /^\S{1,60}( [\d.]+)? is temporarily unavailable.{0,40} so auto mode cannot/i],

    ["network", /^(Unable to|Can't|Cannot|Couldn't|Could not) (connect|reach)\b/i],
    ["network", /^Connection (error|refused|dropped|closed|lost|reset|stalled|timed out)/i],
    ["network", /^(Connection to .{0,20}lost|Waiting for API response)/i],
    ["network", /^(Request timed out|The operation timed out|Stream idle timeout|408\b)/i],
    [
      "network",
      /^(No internet route|No response from API|Network error|fetch failed|terminated$)/i,
    ],
    ["network", /^(The )?response (stopped arriving|stalled|stream was malformed)/i],
    ["network", /^(Your computer went to sleep|Streaming response ended before)/i],
    ["network", /^(SSL |Self-signed cert|(The )?Socket (is closed|connection|hang up))/i],
    ["network", /^(getaddrinfo|connect|read|write) E(NOTFOUND|AI_AGAIN|CONN|TIMEDOUT|\w+UNREACH)/],
    ["network", /^(API returned an empty or malformed response|Bedrock streaming response has)/i],

    ["max-turns", /^Reached max(imum number of)? turns/i],

    ["bad-request", /^((Prompt|Input) is too long|Request too large|Conversation too long)/i],
    ["bad-request", /^(Context exceeds the|Error during compaction|Autocompact is thrashing)/i],
    ["bad-request", /^(Input (must be provided|contained only whitespace)|Blank prompt|4\d\d\b)/i],
    ["bad-request", /^(There's an issue with the selected model|Claude's response exceeded)/i],
    ["bad-request", /^Model \S{1,100} is (not a recognized|restricted by)/i],
    ["bad-request", /^(Claude )?\w+( [\d.]+)? is not available with/i],
    ["bad-request", /^Claude Code \S+ (does not support this model|is older than the minimum)/i],
    ["bad-request", /^(Image|PDF|The PDF)( file)? (was|is|too) |^Unable to resize image/i],
    ["bad-request", /^(Claude Code is unable to|Output blocked by content filtering)/i],
    ["bad-request", /^[\w.' -]{1,40} (can't help with this\.|(safeguards|measures that) flagged)/i],

    [
      "usage-error",
      /^(unknown (option|command)|option '|(missing|too many) (required )?argument)/i,
    ],
    ["usage-error", /^(When using --print|--[a-z-]+\b|No conversation found|Session ID )/i],
    ["usage-error", /^(Invalid (MCP config|session ID|JSON|setting)|[\w ]{1,30} file not found)/i],
    ["usage-error", /^(Settings file exceeds|Failed to resume |MCP tool \S+ \(passed via)/i],
    ["usage-error", /^(Claude Code cannot be launched inside|claude-quota-guard: )/],

    ["killed", /^(Execution error|Request was aborted\.)$/],

    // Advice that the CLI appends, whatever came before it.
    ["auth", /· (Please run|Run) \/login\b[^·]{0,120}$/],
  ];
}

const WORDINGS = listWordings();

/** Failures that some versions print as their whole output, and yet exit 0. */
const FAILURE_ON_EXIT_0 =
  /^(Error: (Reached max turns|Exceeded USD budget) \([\d.]+\)|Execution error|API Error: Rate limit reached)$/;

/** How the CLI appends a reset to any limit, however it words the rest. */
export const RESET_CLAUSE = /[·∙] resets /;

/** The classic guard's seven patterns: the last resort, and never believed without a probe. */
export const CLASSIC_PATTERNS =
  /weekly (usage )?limit|usage limit|rate limit|quota (exceeded|limit|reached)|hit your limit|limit reached|resets? (at|in|on|tomorrow)/i;

const FAMILY = `(${FAMILIES.join("|")})`;
const LIMITED_MODEL = new RegExp(
  String
    .raw`\b${FAMILY}(?: [\d.]+| Preview)?(?: weekly| usage| session| 5-hour)? (?:limit|requires|now uses)|` +
    `(?:keep using|limit for) ${FAMILY}`,
  "i",
);

export function kindOfLine(line: string): Kind | undefined {
  const message = line.replace(/^[⎿●⏺\s]*((API )?Error(: | \())?/i, "").replaceAll("’", "'");
  return WORDINGS.find(([, wording]) => wording.test(message))?.[0];
}

export function failsOnExit0(output: string): boolean {
  return FAILURE_ON_EXIT_0.test(output);
}

/** The model family that a limit message is about, if it names one. */
export function limitedModel(line: string): string | null {
  const match = LIMITED_MODEL.exec(line);
  return (match?.[1] ?? match?.[2])?.toLowerCase() ?? null;
}

/** Which limit a message is about, to go before the word "limit". */
export function limitName(line: string): string {
  const name = /\b(weekly|session|5-hour|daily|monthly|spend)\b/i.exec(line)?.[1] ?? "usage";
  return name.toLowerCase();
}

/** Whether a limit is one that an organisation has set, and only its admin can lift. */
export function needsAnAdmin(line: string): boolean {
  return /\b(org|organi[sz]ation|admin|administrator|owner|group|team|workspace|seat|channel)\b|Budget has been exceeded/i
    .test(line);
}

/** What the CLI puts before the server's own text, and after it. */
const LEAD_IN =
  /^[⎿●⏺\s]*API Error(: | \()(Request rejected \(429\)( · )?|Server is temporarily limiting requests[^·]*(· )?|[45]\d\d\b ?)/i;
const ADVICE = /\.? ?This is a server-side issue.*/;

/** Server texts that are known to be about a passing fault, or about the request itself. */
const PLACED =
  /^$|^Rate limit(ed| reached)\.?$|would exceed [\w' ]{0,30}rate limit|per.min|Too many tokens, |temporary capacity|not_found_error|(invalid|unknown|unsupported) model|model.{0,80}(not found|not exist|is invalid)|(prompt|input) is too long|required for (1M|long) |^Internal\b|server error|"api_error"|overloaded|bad gateway|service unavailable|gateway time|upstream connect|\(no body\)/i;

/**
 * Whether a line is a refusal in words that we do not know. Gateways and providers write their own,
 * in any language and under any status, so only a probe can tell whether one stops the account.
 */
function isUnplacedRefusal(line: string): boolean {
  return LEAD_IN.test(line) && !PLACED.test(line.replace(LEAD_IN, "").replace(ADVICE, ""));
}

/** Whether a line that no wording knows is nevertheless in the form of the CLI's API errors. */
export function looksLikeApiError(line: string): boolean {
  return /^API Error\b| [·∙] /.test(line);
}

/** Whether two refusals are the same, but for their amounts, times and request ids. */
export function isSameRefusal(one: string, other: string): boolean {
  const words = (line: string): string =>
    line.replace(/[\w-]+/g, (word) => /\d|^req_/.test(word) ? "" : word).replace(/\P{L}/gu, "")
      .slice(0, 200);
  return words(one) === words(other);
}

const LINES_READ = 20;
export const LINE_LENGTH = 1000;

export interface Classification {
  kind: Kind;
  /** The line that shows it, redacted. */
  line: string;
  /** The family that a limit is about, or null for all models. */
  model?: string | null;
  resetsAt?: number | null;
  /** This looks like a limit, on evidence that only a probe can confirm. */
  needsProbe?: boolean;
  /** The API refused in words that we do not know, so its kind is a guess from the status. */
  unplaced?: boolean;
  /** What happened, to follow "claude", where the kind alone says too little. */
  cause?: string;
  /** It printed this, then hung, and was ended by a signal. */
  interrupted?: boolean;
  /** It exited 0, since Claude Code had told the model to wrap up at a limit. */
  wrappedUp?: boolean;
}

/** The last lines that are not blank. They are redacted before they are cut. */
export function lastLines(text: string): string[] {
  const length = LINES_READ * LINE_LENGTH;
  return safeText(text.slice(-length - LONGEST_SECRET)).slice(-length).split("\n")
    .map((line) => line.trim().slice(0, LINE_LENGTH)).filter((line) => line !== "")
    .slice(-LINES_READ);
}

/** The last line that we know. The CLI's message comes after anything that the model wrote. */
export function knownWording(lines: string[]): Classification | undefined {
  const index = lines.findLastIndex((line) => kindOfLine(line) !== undefined);
  if (index < 0) return undefined;
  const kind = kindOfLine(lines[index])!;
  // A limit in the midst of other text may be a quotation. Two lines of advice may follow a real one.
  const standsAlone = index === lines.length - 1 || (index === 0 && lines.length <= 3);
  const line = lines[index];
  const unplaced = ["bad-request", "rate-limited", "server"].includes(kind) &&
    isUnplacedRefusal(line);
  return { kind, line, needsProbe: kind === "quota" && !standsAlone, unplaced };
}

export function classicMatch(lines: string[]): Classification | undefined {
  const line = lines.findLast((line) => CLASSIC_PATTERNS.test(line) || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { kind: "quota", line, needsProbe: true };
}
