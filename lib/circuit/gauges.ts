// The latest reading of each window, and the warning when one is nearly full.

import { HOUR } from "../base/clock.ts";
import { type Reading, WINDOW_SECONDS } from "../claude/usage.ts";
import type { Event } from "./events.ts";
import { accountIn, type Turn } from "./turn.ts";

const WARN_AT = 0.9;

export function recordReading(
  turn: Turn,
  event: Event & { type: "usage" },
  reading: Reading,
): void {
  const { now } = turn;
  const { window, utilization, resetsAt } = reading;
  const { usage } = accountIn(turn, event.account);
  const warned_until = usage[window]?.warned_until ?? 0;
  const gauge = usage[window] = {
    utilization,
    resets_at: resetsAt,
    read_at: event.readAt ?? now,
    warned_until,
  };
  const warned = resetsAt === null ? now < warned_until : resetsAt < warned_until + HOUR;
  if (utilization < WARN_AT || warned) return;
  gauge.warned_until = resetsAt ?? now + WINDOW_SECONDS[window];
  // At the limit or past it, the circuit's alert or that of extra usage says it all.
  if (!event.limited && !reading.extra) {
    turn.notices.push({ type: "near-limit", account: event.account, window, gauge });
  }
}
