// What the stand-in API can answer. Each answer is a function of the request.

const HOUR = 3600;

/** The real CLI reads the real clock, so a reset must lie ahead of it. Printed times drop seconds. */
export function hoursFromNow(hours) {
  return (Math.floor(Date.now() / 60_000) * 60) + hours * HOUR;
}

export function unified(fields) {
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [
      `anthropic-ratelimit-unified-${name}`,
      String(value),
    ]),
  );
}

export function say(text, headers = {}) {
  return () => ({ content: [{ type: "text", text }], headers });
}

/** A good answer, with the 5-hour window this full. */
export function withUsage(utilization, reset) {
  const status = utilization >= 0.9 ? "allowed_warning" : "allowed";
  const window = { "5h-status": status, "5h-utilization": utilization, "5h-reset": reset };
  return say("OK", unified({ status, reset, "representative-claim": "five_hour", ...window }));
}

export function refuse(status, type, message, headers = {}) {
  const error = { type, message };
  return () => ({ status, error, headers: { "x-should-retry": "false", ...headers } });
}

/** A subscription's limit. `claim` names the window, such as `seven_day` or `seven_day_opus`. */
export function limit(claim, reset) {
  const headers = unified({ status: "rejected", reset, "representative-claim": claim });
  return refuse(429, "rate_limit_error", "This request would exceed your rate limit.", headers);
}

export const LOGIN_EXPIRED = refuse(401, "authentication_error", "OAuth token has expired.");

export function onlyFor(family, answer) {
  return (request) => (request.family === family ? answer : say("OK"))(request);
}

/**
 * Calls these tools, given as `{id: [name, input]}`, whether or not they were offered, as a model
 * that had been talked into it would. Then says `last`.
 */
export function useTools(calls, last = "Done.") {
  const content = Object.entries(calls)
    .map(([id, [name, input]]) => ({ type: "tool_use", id, name, input }));
  return ({ results }) => Object.keys(results).length > 0 ? say(last)() : { content };
}

/** The command of one step of `agent`, which leaves its number in steps.txt. */
export const step = (number) => ["Bash", { command: `echo ${number} >> steps.txt` }];

/**
 * An agent that takes `steps` steps, one a request, and then says "All done.". `instead` may give
 * another answer, by the number of steps done. A request with no tools is a probe.
 */
export function agent(steps, instead = () => undefined) {
  return (request) => {
    const done = request.tools.length > 0 ? Object.keys(request.results).length : undefined;
    const other = instead(done, request);
    if (other) return other(request);
    if (done === undefined || done >= steps) return say("All done.")();
    const [name, input] = step(done + 1);
    return { content: [{ type: "tool_use", id: `step_${done + 1}`, name, input }] };
  };
}

/** For `agent`: gives `answer` once when each of these numbers of steps is done. */
export function onceAfter(numbers, answer) {
  const left = new Set(numbers);
  return (done) => left.delete(done) ? answer : undefined;
}
