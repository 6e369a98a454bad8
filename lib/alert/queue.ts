// The outbox as a value: what waits, when it may leave, and how long it may hold work up.

import { HOUR, MINUTE, now, stopwatch } from "../base/clock.ts";
import { count } from "../base/text.ts";
import { inheritedContext } from "../config/variables.ts";
import { type Alert, joinAlerts } from "./alert.ts";

const MOST_WAITING = 50;
const PER_HOUR = 4;
const MOST_RESULTS_WAITING = 20;
/** For each job. ntfy.sh takes 250 messages a day, and one job must leave room for alerts. */
const RESULTS_PER_HOUR = 6;

export interface QueuedAlert {
  id: string;
  at: number;
  alert: Alert;
  /** Set while its topic is flapping. */
  held_until?: number;
  /** How many alerts it has taken the place of. */
  folded: number;
  attempts: number;
}

export interface Queue {
  waiting: QueuedAlert[];
  /** When the last hour's alerts left or will leave, by topic and cause. */
  recent: Record<string, number[]>;
  dropped: number;
  dropped_results?: number;
  failures: number;
  last_failure: string;
  retry_at: number;
  /** How many seconds the last send took. */
  took: number;
  /** The latest sends, each with the call or job that it held up. */
  charges: { pid: number; at: number; seconds: number }[];
  /** A webhook, by fingerprint, that asked to be left alone. With no `until`, it is gone. */
  spared?: { webhook: string; until?: number };
}

export function emptyQueue(): Queue {
  const counts = { dropped: 0, failures: 0, retry_at: 0, took: 0 };
  return { waiting: [], recent: {}, charges: [], last_failure: "", ...counts };
}

/** No wait is longer than an hour, so a later time was set under a clock that has gone back. */
export function hasCome(time: number, now: number): boolean {
  return time <= now || time > now + HOUR;
}

function qualifies(alert: Alert, { good, topic }: Alert): boolean {
  return good === true && topic !== undefined && topic === alert.qualifies;
}

/** Two alerts of one event as one. Undefined if they are not. */
function asOne(earlier: Alert, later: Alert): Alert | undefined {
  if (later.replaces && later.topic === earlier.topic) return { ...later, also: [earlier.title] };
  // A second join would lose the documented line of the first.
  if (qualifies(later, earlier)) return { ...joinAlerts(later, [earlier]), qualifies: undefined };
  if (qualifies(earlier, later)) return { ...joinAlerts(earlier, [later]), qualifies: undefined };
}

/** If an unsent alert is of the same event, takes it out of the queue and gives the two as one. */
function mergeWithUnsent(queue: Queue, alert: Alert): Alert {
  for (const entry of queue.waiting.toReversed()) {
    const both = asOne(entry.alert, alert);
    if (!both) continue;
    queue.waiting = queue.waiting.filter((other) => other !== entry);
    return both;
  }
  return alert;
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
  const merged = mergeWithUnsent(queue, alert);
  const entry: QueuedAlert = {
    id,
    at: now,
    alert: merged,
    folded: held ? held.folded + 1 : 0,
    attempts: 0,
  };
  if (alert.topic && alert.cause) {
    const key = `${alert.topic} ${alert.cause}`;
    const sent = (queue.recent[key] ?? []).filter((at) => at <= now);
    const most = alert.isResult ? RESULTS_PER_HOUR : PER_HOUR;
    if (sent.length >= most) entry.held_until = sent[0] + HOUR;
    queue.recent[key] = [...sent, entry.held_until ?? now];
  }
  queue.waiting = [...queue.waiting.filter((other) => other !== held), entry];
  dropOldest(queue);
}

/** Alerts and results each have their own room. Whatever goes is counted, and the next one says so. */
function dropOldest(queue: Queue): void {
  const alerts = queue.waiting.filter(({ alert }) => !alert.isResult);
  const results = queue.waiting.filter(({ alert }) => alert.isResult);
  const countOf = (entries: QueuedAlert[]): number =>
    entries.reduce((sum, { folded }) => sum + 1 + folded, 0);
  queue.dropped += alerts.splice(0, alerts.length - MOST_WAITING).length;
  const gone = results.splice(0, results.length - MOST_RESULTS_WAITING);
  if (gone.length > 0) queue.dropped_results = (queue.dropped_results ?? 0) + countOf(gone);
  queue.waiting = [...alerts, ...results];
}

/** The alerts that are not being held back, oldest first, and then the results. */
export function readyAlerts(queue: Queue, now: number): QueuedAlert[] {
  return queue.waiting.filter((entry) => hasCome(entry.held_until ?? 0, now));
}

export function noteSent(queue: Queue, sent: QueuedAlert): void {
  const waiting = queue.waiting.filter(({ id }) => id !== sent.id);
  Object.assign(queue, { waiting, dropped: 0, failures: 0, retry_at: 0, last_failure: "" });
  delete queue.dropped_results;
}

export function noteFailure(queue: Queue, why: string, now: number): void {
  for (const entry of readyAlerts(queue, now)) entry.attempts++;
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
export function unsentLines(queue: Queue, { alert, folded }: QueuedAlert): string[] {
  const { dropped, dropped_results } = queue;
  const whyFolded = alert.isResult
    ? `A job sends ${RESULTS_PER_HOUR} results an hour at most: ${count(folded, "earlier one")}`
    : `This is flapping: ${count(folded, "earlier change")}`;
  return [
    folded ? `${whyFolded} went unsent.` : "",
    dropped ? `The outbox was full: ${count(dropped, "older alert")} went unsent.` : "",
    dropped_results ? `The outbox was full: ${count(dropped_results, "result")} went unsent.` : "",
  ].filter(Boolean);
}

// How long a call or job may be held up by delivery.

const SEND_SECONDS = 10;
/** After so long at its own work, a process has the whole time again. */
const RENEWED_AFTER = 5 * MINUTE;
const MOST_CHARGES = 100;

/** The seconds that are left, each time that it is asked. */
export type TimeLeft = () => number;

export function countdown(seconds: number): TimeLeft {
  const elapsed = stopwatch();
  return () => Math.max(0, seconds - elapsed());
}

let left = SEND_SECONDS;
let renewedAt = 0;

/** Runs `work` on what remains until this process's send deadline, and charges it for the time taken. */
export async function withinSendDeadline(
  work: (timeLeft: TimeLeft) => Promise<void>,
): Promise<void> {
  if (Math.abs(now() - renewedAt) >= RENEWED_AFTER) [left, renewedAt] = [SEND_SECONDS, now()];
  const timeLeft = countdown(left);
  try {
    await work(timeLeft);
  } finally {
    left = timeLeft();
  }
}

/** The process whose work delivery holds up: the job around us, or else this one. */
function payer(): number {
  return inheritedContext()?.pid ?? Deno.pid;
}

function recentCharges({ charges }: Queue): Queue["charges"] {
  return charges.filter(({ at }) => Math.abs(now() - at) < RENEWED_AFTER);
}

/** Notes a send in the outbox, where a job and all its calls can see it. */
export function charge(queue: Queue, seconds: number): void {
  const charges = [...recentCharges(queue), { pid: payer(), at: now(), seconds }];
  queue.charges = charges.slice(-MOST_CHARGES);
}

/** What remains of the time that this process shares with the rest of its job. */
export function sharedSeconds(queue: Queue): number {
  const own = recentCharges(queue).filter(({ pid }) => pid === payer());
  return own.reduce((left, { seconds }) => left - seconds, SEND_SECONDS);
}

/**
 * The time that must be left for a send to begin, given how long the last one took. One that is cut
 * short may have arrived all the same, and would then be sent twice.
 */
export function secondsNeeded(lastTook: number): number {
  return Math.min(Math.max(SEND_SECONDS / 2, lastTook + 1), SEND_SECONDS - 1);
}

/** What one alert may take, through every channel and in every form, when nothing waits on us. */
export const UNHURRIED_SECONDS = 27;
