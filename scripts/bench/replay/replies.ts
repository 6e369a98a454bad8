// What Claude Code says in each trouble. All but the unknown wording are from our recordings.

import { DAY } from "../../../lib/base/clock.ts";
import { assistantEvent, jsonLines, resultEvent } from "../events.ts";
import type { Format, Incident, Limit } from "./week.ts";

export interface Reply {
  text: string;
  failed: boolean;
  /** The fields of the result, of the assistant's event, and of the rate limit's. */
  result?: object;
  assistant?: object;
  rateLimit?: object;
}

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
  return { text, failed: false, result: { total_cost_usd: 0.05 } };
}

/** The date is given only when it is over a day away. A reset that has passed is a bare time too. */
function resetWords(reset: number, now: number): string {
  const date = new Date(reset * 1000);
  const [, day, month] = date.toUTCString().split(" ");
  const time = `${date.getUTCHours() % 12 || 12}${date.getUTCHours() < 12 ? "am" : "pm"}`;
  return `resets ${reset - now > DAY ? `${month} ${Number(day)}, ` : ""}${time}`;
}

function failure(text: string, error: string, fields: object): Reply {
  return { text, failed: true, result: fields, assistant: { error, ...fields } };
}

export function failureIn({ trouble, reset, oldWording }: Incident, now: number): Reply {
  switch (trouble) {
    case "network blip":
      return failure(
        "API Error: Connection refused — a firewall or proxy may be blocking it (ECONNREFUSED)",
        "server_error",
        { api_error: "connection_failed" },
      );
    case "expired login":
      return failure(
        "Failed to authenticate. API Error: 401 OAuth token has expired. Please obtain a new " +
          "token or refresh your existing token.",
        "authentication_failed",
        { api_error_status: 401 },
      );
    case "unknown wording":
      // Made up, and with no field to give it away: a limit in words that neither guard knows.
      return { text: "Your plan's allowance is used up for now · try again later", failed: true };
  }
  const [{ oldName, type }, resets] = [LIMITS[trouble], resetWords(reset, now)];
  if (oldWording) return { text: `${oldName} reached ∙ ${resets}`, failed: true };
  const fields = { api_error_status: 429, api_error: "usage_limit_reached" };
  return {
    ...failure(`You've hit your ${trouble} · ${resets} (UTC)`, "rate_limit", fields),
    rateLimit: { status: "rejected", resetsAt: reset, rateLimitType: type, isUsingOverage: false },
  };
}

export function stdoutOf(reply: Reply, format: Format): string {
  if (format === "text") return `${reply.text}\n`;
  const result = resultEvent(reply.text, { is_error: reply.failed, ...reply.result });
  return jsonLines(
    format === "json" ? [result] : [
      { type: "system", subtype: "init" },
      ...reply.rateLimit ? [{ type: "rate_limit_event", rate_limit_info: reply.rateLimit }] : [],
      assistantEvent(reply.text, reply.assistant),
      result,
    ],
  );
}
