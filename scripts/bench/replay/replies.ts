// What Claude Code says in each trouble. All are from our recordings, unless a comment says otherwise.

import { DAY } from "../../../lib/base/clock.ts";
import { assistantEvent, jsonLines, resultEvent } from "../events.ts";
import type { Format, Incident, Limit } from "./week.ts";

export interface Reply {
  text: string;
  failed: boolean;
  dollars?: number;
  /** What events and transcripts say of a failure, besides its text. */
  error?: { kind: string; code?: string; status?: number };
  rateLimit?: object;
  subtype?: string;
}

export const INIT = { type: "system", subtype: "init" };

export const OVER_BUDGET: Reply = {
  text: "Error: Exceeded USD budget",
  failed: true,
  subtype: "error_max_budget_usd",
};

/** The row by which Claude Code tells the model to wrap up, and what the model then says. */
export const WRAP_UP_NOTE = {
  type: "user",
  isMeta: true,
  usageLimitNote: "wrap_up",
  message: { role: "user", content: "[Usage limit reached — grace window active.]" },
};
export const WRAP_UP_ANSWER = "I stop here, with some steps left.";

/** Each limit's name in Claude Code 2.0, and its type in later versions' events. */
const LIMITS: Record<Limit, { oldName: string; type: string }> = {
  "5-hour limit": { oldName: "Session limit", type: "five_hour" },
  "weekly limit": { oldName: "Weekly limit", type: "seven_day" },
  "Opus limit": { oldName: "Opus weekly limit", type: "seven_day_opus" },
};

const TALK = [
  "The API has a rate limit of 50 rpm. Your usage limit resets at midnight; once the weekly " +
  'limit reached 100% you get "quota exceeded".',
  "The log says:\nYou've hit your weekly limit · resets Jan 6, 9am (UTC)\nso the job was skipped.",
  "You've hit your session limit · resets 9am (UTC)",
];

export function answer(talk?: number): Reply {
  const text = talk === undefined ? "OK" : TALK[Math.floor(talk * TALK.length)];
  return { text, failed: false, dollars: 0.05 };
}

/** The date is given only when it is over a day away. A reset that has passed is a bare time too. */
function resetWords(reset: number, now: number): string {
  const date = new Date(reset * 1000);
  const [, day, month] = date.toUTCString().split(" ");
  const time = `${date.getUTCHours() % 12 || 12}${date.getUTCHours() < 12 ? "am" : "pm"}`;
  return `resets ${reset - now > DAY ? `${month} ${Number(day)}, ` : ""}${time}`;
}

function failure(text: string, error?: Reply["error"]): Reply {
  return { text, failed: true, error };
}

/** What a request gets while a limit lasts: a refusal, or an answer out of the allowance. */
export function replyDuring(incident: Incident, now: number): Reply {
  if (now >= (incident.allowanceEnd ?? -Infinity)) return failureIn(incident, now);
  const rateLimit = {
    status: "allowed",
    resetsAt: incident.reset,
    rateLimitType: "five_hour",
    isUsingOverage: false,
    rateLimitGraceActive: true,
  };
  return { text: WRAP_UP_ANSWER, failed: false, rateLimit };
}

export function failureIn({ trouble, reset, oldWording }: Incident, now: number): Reply {
  switch (trouble) {
    case "network blip":
      return failure(
        "API Error: Connection refused — a firewall or proxy may be blocking it (ECONNREFUSED)",
        { kind: "server_error", code: "connection_failed" },
      );
    case "expired login":
      return failure(
        "Failed to authenticate. API Error: 401 OAuth token has expired. Please obtain a new " +
          "token or refresh your existing token.",
        { kind: "authentication_failed", status: 401 },
      );
    case "provider's limit":
      // Amazon Bedrock's words, as users report them.
      return failure(
        "API Error: Request rejected (429) · Too many tokens per day, please wait before trying again.",
        { kind: "rate_limit", status: 429 },
      );
    case "gateway's refusal":
      // Made up, so that no row in our table of wordings can know it.
      return failure(
        "API Error: Request rejected (429) · Das Tageskontingent Ihres Teams ist aufgebraucht.",
        { kind: "rate_limit", status: 429 },
      );
    case "unknown wording":
      // Made up, and with no status or field to show that it comes from the API.
      return failure("Your plan's allowance is used up for now · try again later");
  }
  const [{ oldName, type }, resets] = [LIMITS[trouble], resetWords(reset, now)];
  if (oldWording) return failure(`${oldName} reached ∙ ${resets}`);
  const error = { kind: "rate_limit", code: "usage_limit_reached", status: 429 };
  return {
    ...failure(`You've hit your ${trouble} · ${resets} (UTC)`, error),
    rateLimit: { status: "rejected", resetsAt: reset, rateLimitType: type, isUsingOverage: false },
  };
}

/** What a call prints as it ends. Only a stream has printed anything before. */
export function endingOf(
  { text, failed, dollars, error, rateLimit, subtype = "success" }: Reply,
  format: Format,
): string {
  if (format === "text") return `${text}\n`;
  const fields = { api_error: error?.code, api_error_status: error?.status };
  const result = resultEvent(text, {
    subtype,
    is_error: failed,
    total_cost_usd: dollars,
    ...fields,
  });
  return jsonLines(
    format === "json" ? [result] : [
      ...rateLimit ? [{ type: "rate_limit_event", rate_limit_info: rateLimit }] : [],
      assistantEvent(text, { error: error?.kind, ...fields }),
      result,
    ],
  );
}

/** All that a call of one request prints. */
export function stdoutOf(reply: Reply, format: Format): string {
  return jsonLines(format === "stream-json" ? [INIT] : []) + endingOf(reply, format);
}
