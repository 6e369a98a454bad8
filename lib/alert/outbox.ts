// An alert is raised first, which stores it, and flushed later, which sends it.

import { now } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { RUN } from "../config/variables.ts";
import type { Settings } from "../config/settings.ts";
import { Store } from "../store/store.ts";
import { type Alert, sanitize } from "./alert.ts";
import { countdown, type TimeLeft, UNHURRIED_SECONDS, withinAllowance } from "./allowance.ts";
import * as queues from "./queue.ts";
import { type Round, sendInTime, sendUnhurried } from "./sender.ts";
import { sendUnstored } from "./unstored.ts";

/** The alerts that this process has raised and not yet tried to send. */
const raised: string[] = [];
/** Those that it could not store. */
const unstored: Alert[] = [];

export function outboxStore({ paths }: Settings): Store<queues.Queue> {
  return new Store(paths.outbox, { decode: queues.queueShape });
}

/**
 * Stores an alert for `flush` to send. It sends nothing, so it may be called under a lock. If its
 * cause could not be `remembered`, every invocation will raise it anew, so it goes unstored.
 */
export async function raise(
  settings: Settings,
  given: Alert,
  { remembered = true } = {},
): Promise<void> {
  const alert = sanitize({ ...given, lines: [`Host: ${Deno.hostname()}`, ...given.lines] });
  const id = crypto.randomUUID();
  const enqueue = (queue: queues.Queue): void => queues.enqueue(queue, alert, { id, now: now() });
  if (remembered && (await outboxStore(settings).tryUpdate(enqueue)).saved) raised.push(id);
  else unstored.push(alert);
}

export interface FlushOptions {
  /** Do not wait for the back-off to pass. */
  retryNow?: boolean;
  /** No work waits on this process, so the allowance of a call or job does not apply. */
  unhurried?: boolean;
}

/** Sends what this process raised, and what waits from earlier if its back-off has passed. */
export async function flush(
  settings: Settings,
  { retryNow = false, unhurried = retryNow }: FlushOptions = {},
): Promise<void> {
  // Old alerts are left to the job around us, or each of its calls would add a wait of its own.
  if (!unhurried && !hasRaised() && Deno.env.has(RUN)) return;
  const ours = raised.splice(0);
  const untried = (queue: queues.Queue): queues.Entry[] =>
    queues.ready(queue, now()).filter(({ id, attempts }) => ours.includes(id) && attempts === 0);
  const isDue = (queue: queues.Queue): boolean =>
    queues.ready(queue, now()).length > 0 &&
    (retryNow || queues.hasCome(queue.retry_at, now()) || untried(queue).length > 0);
  const store = outboxStore(settings);
  const round: Round = { settings, store, isDue, fresh: ours.length };
  if (unstored.length === 0 && !isDue(store.read())) return;

  if (unhurried) {
    await flushUnstored(settings, countdown(UNHURRIED_SECONDS));
    if (isDue(store.read())) await sendUnhurried(round);
    return;
  }
  await withinAllowance(async (timeLeft) => {
    await flushUnstored(settings, timeLeft);
    if (isDue(store.read())) await sendInTime(round, timeLeft);
  });
  for (const { alert } of untried(store.read())) {
    warn(`${alert.title}: alerts are slow to leave, so this one waits for the next tick or call`);
  }
}

/** Like `flush`, but only if this process has raised something: work need not wait on old alerts. */
export async function flushRaised(settings: Settings): Promise<void> {
  if (hasRaised()) await flush(settings);
}

function hasRaised(): boolean {
  return raised.length > 0 || unstored.length > 0;
}

/** Nobody can send these later, so they go first. */
async function flushUnstored(settings: Settings, timeLeft: TimeLeft): Promise<void> {
  for (const alert of unstored.splice(0)) await sendUnstored(settings, alert, timeLeft);
}
