// The outbox as a value: what waits, and when it may leave. Pure.

import * as is from "../store/shape.ts";
import { HOUR, MINUTE } from "../base/clock.ts";
import { count } from "../base/text.ts";
import { type Alert, alertShape } from "./alert.ts";

const MOST_WAITING = 50;
const PER_HOUR = 4;

const entryShape = is.object({
  id: is.string,
  at: is.number,
  alert: alertShape,
  /** Set while its topic is flapping. */
  held_until: is.optional(is.number),
  /** How many alerts it has taken the place of. */
  folded: is.or(is.number, 0),
  attempts: is.or(is.number, 0),
});

export const queueShape = is.object({
  waiting: is.array(entryShape),
  /** When the last hour's alerts left or will leave, by topic and cause. */
  recent: is.record(is.array(is.number)),
  dropped: is.or(is.number, 0),
  failures: is.or(is.number, 0),
  last_failure: is.or(is.string, ""),
  retry_at: is.or(is.number, 0),
  /** How many seconds the last send took. */
  took: is.or(is.number, 0),
  /** The latest sends, each with the call or job that it held up. */
  charges: is.array(is.object({ pid: is.number, at: is.number, seconds: is.number })),
  /** A webhook, by fingerprint, that asked to be left alone. With no `until`, it is gone. */
  spared: is.optional(is.object({ webhook: is.string, until: is.optional(is.number) })),
});

export type Entry = ReturnType<typeof entryShape>;
export type Queue = ReturnType<typeof queueShape>;

/** No wait is longer than an hour, so a later time was set under a clock that has gone back. */
export function hasCome(time: number, now: number): boolean {
  return time <= now || time > now + HOUR;
}

export function enqueue(
  queue: Queue,
  alert: Alert,
  { id, now }: { id: string; now: number },
): void {
  for (const [key, times] of Object.entries(queue.recent)) {
    queue.recent[key] = times.filter((at) => at > now - HOUR && at <= now + HOUR);
    if (queue.recent[key].length === 0) delete queue.recent[key];
  }
  const held = queue.waiting.find((entry) =>
    alert.topic && entry.alert.topic === alert.topic && !hasCome(entry.held_until ?? 0, now)
  );
  const entry: Entry = { id, at: now, alert, folded: held ? held.folded + 1 : 0, attempts: 0 };
  if (alert.topic && alert.cause) {
    const key = `${alert.topic} ${alert.cause}`;
    const sent = (queue.recent[key] ?? []).filter((at) => at <= now);
    if (sent.length >= PER_HOUR) entry.held_until = sent[0] + HOUR;
    queue.recent[key] = [...sent, entry.held_until ?? now];
  }
  queue.waiting = [...queue.waiting.filter((other) => other !== held), entry];
  queue.dropped += queue.waiting.splice(0, queue.waiting.length - MOST_WAITING).length;
}

/** The alerts that are not being held back, oldest first. */
export function ready(queue: Queue, now: number): Entry[] {
  return queue.waiting.filter((entry) => hasCome(entry.held_until ?? 0, now));
}

export function noteSent(queue: Queue, sent: Entry): void {
  const waiting = queue.waiting.filter(({ id }) => id !== sent.id);
  Object.assign(queue, { waiting, dropped: 0, failures: 0, retry_at: 0, last_failure: "" });
}

export function noteFailure(queue: Queue, why: string, now: number): void {
  for (const entry of ready(queue, now)) entry.attempts++;
  queue.last_failure = why;
  queue.retry_at = now + Math.min(MINUTE * 2 ** queue.failures++, 30 * MINUTE);
}

/** Why the webhook with this fingerprint must be left alone, if it must. */
export function whySpared({ spared }: Queue, webhook: string, now: number): string | undefined {
  if (spared?.webhook !== webhook) return undefined;
  if (spared.until === undefined) return "it no longer exists; set a new URL, then run test-alert";
  return hasCome(spared.until, now) ? undefined : "it asked us to wait";
}

/** What to add to an alert about those that it stands for. */
export function remarks(queue: Queue, entry: Entry): string[] {
  return [
    entry.folded ? `This is flapping: ${count(entry.folded, "earlier change")} went unsent.` : "",
    queue.dropped ? `The outbox was full: ${count(queue.dropped, "older alert")} went unsent.` : "",
  ].filter(Boolean);
}
