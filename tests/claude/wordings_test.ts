import assert from "node:assert/strict";
import { kindOfLine, limitedModel } from "../../lib/claude/wordings.ts";

/** One line for each family of wording. */
const FAMILIES = {
  "quota": [
    "You've hit your team's shared budget · ask your admin to raise it",
    "You’ve reached your Fable 5.1 limit for this week",
    "Your organization is out of usage credits. Ask an owner for more.",
    "  ⎿  Sonnet weekly limit reached ∙ resets Mar 3",
    "Your seat type doesn't include extra usage",
    "Your team's usage limit is set to $0",
    "Your organization's usage credit cap is reached for now",
    "Fable 5.1 requires usage credits · /model to change",
    "API Error: 400 You have reached your specified workspace API usage limits.",
    'API Error: 400 {"error":{"message":"You\'re out of extra usage. Add more."}}',
    "API Error: Request rejected (429) · spend limit reached (weekly)",
    "API Error: Request rejected (429) · Too many tokens per day, please wait.",
    "API Error: Request rejected (429) · Usage limit reached for 5 hour. It resets later",
    "Mythos weekly limit reached ∙ resets Mar 3",
    "This request exceeds your group's budget",
    "The organization you're using is out of usage credits",
    "Fable 5 now uses usage credits",
  ],
  "billing": [
    "API Error: 402 Payment required",
    "API Error: 400 Budget has been exceeded! Current cost: 3.5, Max budget: 2",
    "Claude Code can't use your Claude subscription, usually because a payment is past due",
    "Your Claude Code trial has ended.",
  ],
  "auth": [
    "Please run /login · API Error: 401 expired",
    "Login reached its time limit",
    "Your session has expired. Sign in again.",
    "Invalid ANTHROPIC_CUSTOM_HEADERS · Fix the variable",
    "OAuth account is on hold",
    "Could not refresh your login: the Keychain is locked",
    "Your account is on hold and cannot be used",
    "API Error: 400 This organization has been disabled.",
    "Microsoft Foundry authentication failed · check your role",
    "Anthropic profile login expired",
    "API Error: Failed to resolve AWS credentials from the chain",
    "Gateway refused the request · ask your administrator",
    "Claude Code did not send this request. Your organization uses a gateway",
    "Something new went wrong · Run /login to sign in again",
  ],
  "rate-limited": [
    "API Error: Server is temporarily limiting requests (not your usage limit) · slow down",
    "You've hit your fast limit · resets in 9m",
    "API Error: Too many tokens, please wait",
  ],
  "overloaded": [
    "API Error: The API is at capacity",
    "Fable is experiencing high load. Switch to Sonnet.",
    'API Error: {"type":"error","error":{"type":"overloaded_error"}}',
  ],
  "server": [
    "API Error: 503 no healthy upstream",
    'API Error: {"type":"error","error":{"type":"api_error"}}',
    "claude-sonnet-5 is temporarily unavailable, so auto mode cannot judge Bash",
  ],
  "network": [
    "API Error: 403 host_not_allowed",
    "API Error: Can't reach the API server (ENOTFOUND)",
    "API Error: Connection lost before a response was produced.",
    "Waiting for API response · will retry in 4s",
    "API Error: Stream idle timeout",
    "API Error: fetch failed",
    "API Error: The response stream was malformed.",
    "API Error: Your computer went to sleep before a response was produced.",
    "API Error: SSL certificate has expired",
    "Error: getaddrinfo EAI_AGAIN gateway.example",
    'API Error: Bedrock streaming response has content-type "text/html"',
  ],
  "max-turns": ["Error: Reached max turns (7)"],
  "max-budget": ["Budget limit reached ($2.10 of $2)"],
  "bad-request": [
    'API Error: 429 {"error":{"message":"Extra usage is required for long context requests."}}',
    "Fast mode requires usage credits · /usage-credits to turn them on",
    "You've reached the context window limit",
    "Input is too long for this model",
    "Autocompact is thrashing: the context refilled to the limit",
    "Error: Input contained only whitespace",
    "API Error: Claude's response exceeded the 8000 output token maximum.",
    'Model "opsu" is not a recognized model id',
    "Claude Fable 5 is not available with your plan",
    "Claude Code 2.0.1 does not support this model; version 2.1.0 or newer is required",
    "PDF is password protected",
    "API Error: Output blocked by content filtering policy",
    "API Error: Opus 5.6's safeguards flagged this message.",
    "API Error: Sonnet 5 can't help with this. Start a new session.",
  ],
  "usage-error": [
    "error: unknown option '--frob'",
    "Error: --json-schema is not valid",
    "Error: Settings file not found: team.json",
    "Error: MCP tool mcp__a__b (passed via --permission-prompt-tool) not found",
    "Error: Claude Code cannot be launched inside another session.",
  ],
  "killed": ["API Error: Request was aborted."],
};

for (const [kind, lines] of Object.entries(FAMILIES)) {
  Deno.test(`each family of ${kind} wording is known`, () => {
    assert.deepEqual(lines.map((line) => [line, kindOfLine(line)]), lines.map((l) => [l, kind]));
  });
}

Deno.test("warnings, and prose about limits, are no failure", () => {
  const lines = [
    "Approaching your weekly limit · resets 4pm",
    "You've used 91% of your session limit",
    "You're now using usage credits",
    "Your usage limit has reset",
    "The log says: You've hit your weekly limit",
    "You've hit your stride. The only limit is time.",
    "GitHub API rate limit exceeded",
    "If that fails, run /login and try again.",
  ];
  assert.deepEqual(lines.filter(kindOfLine), []);
});

Deno.test("a limit is on a model only if it names that model as limited", () => {
  const models = {
    "You've hit your Opus usage limit": "opus",
    "Sonnet 5 weekly limit reached": "sonnet",
    "Fable 5.1 requires usage credits": "fable",
    "You're out of usage credits. Buy more to keep using Fable 5.": "fable",
    "You've hit your weekly limit · switch to Sonnet": null,
  };
  assert.deepEqual(Object.keys(models).map(limitedModel), Object.values(models));
});
