// What the CLI's result object says about a failure. Its fields come before its wording.

import { type CliEvent, numberOf, objectOf } from "./events.ts";
import { classicMatch, type Finding, knownWording, lastLines } from "./finding.ts";
import { familyOf } from "./models.ts";
import { looksLikeApiError } from "./refusals.ts";
import { rateLimitInfos } from "./usage.ts";
import type { Kind } from "./kinds.ts";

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
