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
  | "killed"
  | "unknown";

/**
 * What the CLI prints when it fails. The first row that matches a line wins. Rows are anchored to
 * the start of the line, or of the text after `API Error:`, so that prose about limits matches none.
 */
const WORDINGS: [Kind, RegExp][] = [
  // These three mention limits or credits, and stop nobody but the caller.
  ["rate-limited", /^Server is temporarily limiting requests/i],
  ["bad-request", /^(usage credits|extra usage)( is| are)? required for (1M|long) context/i],
  ["max-budget", /^(Exceeded USD budget|Budget limit reached|Reached maximum budget)/i],

  ["bad-request", /^(You('ve| have) (hit|reached) (your|the) )?context (window )?limit/i],
  ["rate-limited", /^(You('ve| have) (hit|reached|exceeded) (your|the|a) )?rate limit/i],
  ["quota", /^You('ve| have) (hit|reached) your [^.·]{0,50}(limit|budget|cap)s?\b/i],
  ["quota", /^(You're|You are|Your (org|organization|team) is) out of (extra )?(usage|credits)/i],
  [
    "quota",
    /^((Claude|AI|Code|usage|session|daily|weekly|monthly|spend(ing)?|[\d.]+(-hour)?|Opus|Sonnet|Haiku|Fable) ){0,4}(limit|cap) reached/i,
  ],
  ["quota", /^Your (usage allocation has been disabled|seat type doesn't include)/i],
  ["quota", /^(Your [\w' ]{0,20}usage limit is set to|This service is disabled for your org)/i],
  ["quota", /^(\w+ ){1,3}requires usage credits/i],
  [
    "quota",
    /^(\d{3}|Request rejected).*(reached your [\w ]{0,30}usage limits|spend limit reached)/i,
  ],

  ["billing", /^(Your )?credit balance (is )?too low|^400\b.*credit balance is too low|^402\b/i],

  [
    "auth",
    /^(Not logged in|Login expired|Invalid (API key|auth|bearer)|Authentication (error|fail))/i,
  ],
  [
    "auth",
    /^(Failed to (authenticate|refresh OAuth)|OAuth (token|session|authentication|refresh))/i,
  ],
  ["auth", /^Your (apiKeyHelper|ANTHROPIC_\w+ belongs|account (does not have access|is on hold))/i],
  ["auth", /^(400\b.*)?(Your|This) organization (has (been )?disabled|does not have access)/i],
  [
    "auth",
    /^(AWS|Google Cloud|Azure|Microsoft Foundry|Anthropic profile) .{0,40}(credential|auth|login)/i,
  ],
  ["auth", /^(Could not (load .{0,30}credentials|resolve authentication)|40[13]\b)/i],

  ["rate-limited", /^(Request rejected \(429\)|429\b)/i],
  [
    "overloaded",
    /^((Repeated )?529\b|Overloaded|\w+( [\d.]+)? is experiencing high (load|demand))/i,
  ],
  ["overloaded", /^\{.*"overloaded_error"/],
  ["server", /^(5\d\d\b|(Internal )?Server error)/i],

  ["network", /^(Unable to|Can't|Cannot|Couldn't|Could not) (connect|reach)\b/i],
  [
    "network",
    /^Connection (error|refused|dropped|closed|lost|reset|stalled|timed out|to .{0,20}lost)/i,
  ],
  ["network", /^(Request timed out|The operation timed out|Stream idle timeout|408\b)/i],
  ["network", /^(No internet route|No response from API|Network error|fetch failed|terminated$)/i],
  ["network", /^((The )?response (stopped arriving|stalled)|Your computer went to sleep)/i],
  ["network", /^(SSL |Self-signed cert|(The )?Socket (is closed|connection|hang up))/i],
  ["network", /^API returned an empty or malformed response/i],

  ["max-turns", /^Reached max(imum number of)? turns/i],

  [
    "bad-request",
    /^(Prompt is too long|Input is too long|Request too large|Conversation too long)/i,
  ],
  ["bad-request", /^(There's an issue with the selected model|Input must be provided|4\d\d\b)/i],
  ["bad-request", /^(Claude )?\w+( [\d.]+)? is not available with/i],
  ["bad-request", /^(Image|PDF|The PDF)( file)? (was|is|too) |^Unable to resize image/i],
  [
    "bad-request",
    /^(Error during compaction|Claude's response exceeded|Claude Code is unable to)/i,
  ],

  ["usage-error", /^(unknown (option|command)|option '|(missing|too many) (required )?argument)/i],
  ["usage-error", /^(When using --print|--[a-z-]+\b|No conversation found|Session ID )/i],
  ["usage-error", /^(Invalid (MCP config|session ID|JSON|setting)|[\w ]{1,30} file not found)/i],
  ["usage-error", /^(Claude Code cannot be launched inside|claude-quota-guard: )/],

  ["killed", /^Execution error$/],

  // Advice that the CLI appends, whatever came before it.
  ["auth", /· Please run \/login$/],
];

/** Failures that some versions print as their whole output, and yet exit 0. */
const FAILURE_ON_EXIT_0 =
  /^(Error: (Reached max turns|Exceeded USD budget) \([\d.]+\)|Execution error|API Error: Rate limit reached)$/;

/** The classic guard's seven patterns: the last resort, and never believed without a probe. */
export const CLASSIC_PATTERNS =
  /weekly (usage )?limit|usage limit|rate limit|quota (exceeded|limit|reached)|hit your limit|limit reached|resets? (at|in|on|tomorrow)/i;

const LIMITED_MODEL =
  /\b(Opus|Sonnet|Haiku|Fable)( [\d.]+)?( weekly)? (limit|requires)|keep using (Opus|Sonnet|Haiku|Fable)/i;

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
  return (match?.[1] ?? match?.[5])?.toLowerCase() ?? null;
}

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
  "killed": "was killed",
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

/** Failures that the caller brought about, which say nothing of whether Claude is up. */
export function isCallersOwn(kind: Kind): boolean {
  return ["max-turns", "max-budget", "bad-request", "usage-error", "killed"].includes(kind);
}
