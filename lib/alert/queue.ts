// The outbox as a value: what waits, and when it may leave. Pure.

import * as v from "valibot";
import { HOUR, MINUTE } from "../system/clock.ts";
import { count } from "../system/text.ts";
import { type Alert, AlertSchema } from "./alert.ts";

export const MOST_WAITING = 50;
const PER_HOUR = 4;

const EntrySchema = v.object({
  id: v.string(),
  at: v.number(),
  alert: AlertSchema,
  /** Set while its topic is flapping. */
  held_until: v.optional(v.number()),
  /** How many alerts it has taken the place of. */
  folded: v.optional(v.number(), 0),
  attempts: v.optional(v.number(), 0),
});

export const QueueSchema = v.looseObject({
  waiting: v.optional(v.array(EntrySchema), () => []),
  /** When the last hour's alerts left or will leave, by topic and cause. */
  recent: v.optional(v.record(v.string(), v.array(v.number())), () => ({})),
  dropped: v.optional(v.number(), 0),
  failures: v.optional(v.number(), 0),
  last_failure: v.optional(v.string(), ""),
  retry_at: v.optional(v.number(), 0),
  /** A webhook, by fingerprint, that asked to be left alone. With no `until`, it is gone. */
  spared: v.optional(v.object({ webhook: v.string(), until: v.optional(v.number()) })),
});

export type Entry = v.InferOutput<typeof EntrySchema>;
export type Queue = v.InferOutput<typeof QueueSchema>;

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

export function noteFailure(queue: Queue, why: string, now: number): void {
  queue.last_failure = why;
  queue.retry_at = now + Math.min(MINUTE * 2 ** queue.failures++, 30 * MINUTE);
}

/** What to add to an alert about those that it stands for. */
export function remarks(queue: Queue, entry: Entry): string[] {
  return [
    entry.folded ? `This is flapping: ${count(entry.folded, "earlier change")} went unsent.` : "",
    queue.dropped ? `The outbox was full: ${count(queue.dropped, "older alert")} went unsent.` : "",
  ].filter(Boolean);
}
