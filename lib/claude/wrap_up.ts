// At a limit the server may allow a few more requests instead of refusing. Claude Code then tells
// the model to wrap up, and the call exits 0 with its work half done.

import { type CliEvent, numberOf } from "./events.ts";
import { rateLimitInfos, WINDOW_NAMES } from "./usage.ts";
import type { Classification } from "./wordings.ts";

/** Why the model was told to stop: at a limit, or for a reason that waiting may not end. */
export type StopNote = "limit" | "other";

/** The note that is in force after a row of the transcript. */
export function stopNoteAfter(note: StopNote | undefined, row: CliEvent): StopNote | undefined {
  const written = row.usageLimitNote;
  if (typeof written !== "string") return note;
  if (written.endsWith("release")) return undefined;
  return written === "wrap_up" ? "limit" : "other";
}

/** The limit that has been reached, if the last request was answered out of the allowance. */
export function limitBehindAllowance(events: CliEvent[]): Classification | undefined {
  const info = rateLimitInfos(events).at(-1);
  if (info?.rateLimitGraceActive !== true) return undefined;
  // Extra usage takes over when the allowance ends, so nothing will be cut.
  if (info.isUsingOverage === true || /^allowed/.test(String(info.overageStatus))) return undefined;
  const window = String(info.rateLimitType).startsWith("seven_day") ? "seven_day" : "five_hour";
  return {
    kind: "quota",
    line: `Claude ${WINDOW_NAMES[window]} limit reached: only an allowance to wrap up is left`,
    resetsAt: numberOf(info.resetsAt) || null,
  };
}

/** How a call has ended that was told to wrap up. Only a stream or a probe gives the reset. */
export function wrappedUpAtLimit(events: CliEvent[]): Classification {
  const limit = limitBehindAllowance(events);
  return {
    kind: "quota",
    line: "Claude Code told the agent to wrap up at a usage limit",
    ...limit,
    cause: "was told to wrap up at a usage limit",
    needsProbe: !limit?.resetsAt,
    wrappedUp: true,
  };
}
