// What the scripted claude can say. NOW is Friday 2027-01-01 12:00 UTC.

export const NOW = 1798804800;
export const HOUR = 3600;
export const DAY = 86400;

/** When WEEKLY_LIMIT and OPUS_LIMIT reset, and when SESSION_LIMIT does. */
export const WEEKLY_RESET = 1799211600;
export const SESSION_RESET = NOW + 3 * HOUR;

export function failure(line) {
  return { stdout: `${line}\n`, exit: 1 };
}

export const OK = { stdout: "OK\n" };
export const WEEKLY_LIMIT = failure("You've hit your weekly limit · resets Jan 6, 5am (UTC)");
export const SESSION_LIMIT = failure("You've hit your 5-hour limit · resets 3pm (UTC)");
export const OPUS_LIMIT = failure("You've hit your Opus limit · resets Jan 6, 5am (UTC)");
export const LOGGED_OUT = failure("Not logged in · Please run /login");
export const NO_CREDIT = failure("Credit balance is too low");
export const OFFLINE = failure("API Error: Connection dropped (ECONNRESET)");
export const OVERLOADED = failure("API Error: 529 Overloaded");
export const MAX_TURNS = failure("Error: Reached max turns (2)");

/** `stream-json` output: these events, then a result with these fields. */
export function streamed(result = {}, ...events) {
  const last = { type: "result", subtype: "success", is_error: false, result: "OK", ...result };
  const stdout = [...events, last].map((event) => `${JSON.stringify(event)}\n`).join("");
  return { stdout, exit: last.is_error ? 1 : 0 };
}

/** A good streamed answer that reports how full the windows are. */
export function withUsage(fiveHour, weekly = 0.1) {
  const unifiedWindows = {
    five_hour: { utilization: fiveHour, resetsAt: SESSION_RESET },
    seven_day: { utilization: weekly, resetsAt: WEEKLY_RESET },
  };
  const rate_limit_info = { status: "allowed", unifiedWindows };
  return streamed({}, { type: "rate_limit_event", rate_limit_info });
}

export const STREAM_JSON = ["--output-format", "stream-json", "--verbose"];
