// Sends what waits in the outbox, oldest first. One process does so at a time, so that no alert
// leaves twice.

import { HOUR, MINUTE, now, stopwatch, zonedTime } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { fingerprint } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { tryLock, waitForLock } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import {
  charge,
  countdown,
  secondsNeeded,
  sharedSeconds,
  type TimeLeft,
  UNHURRIED_SECONDS,
} from "./allowance.ts";
import * as queues from "./queue.ts";
import { failuresOf, report, send, wasDelivered } from "./send.ts";

/** The most old alerts that one flush sends, so that a backlog does not flood a channel. */
const BATCH = 10;
/** A sender that has held the lock for longer than this, over one alert, is stuck. */
const STUCK_AFTER = UNHURRIED_SECONDS + 3;

export interface Round {
  settings: Settings;
  store: Store<queues.Queue>;
  isDue(queue: queues.Queue): boolean;
  /** How many of the alerts this process has just raised. */
  fresh: number;
}

/** Sends as many as there is time for. Only an alert of our own is worth a wait for the lock. */
export async function sendInTime(round: Round, timeLeft: TimeLeft): Promise<void> {
  const left = (queue: queues.Queue): number => Math.min(timeLeft(), sharedSeconds(queue));
  const spare = (queue: queues.Queue): number => left(queue) - secondsNeeded(queue.took);
  const path = round.settings.paths.lock("sender");
  const patience = round.fresh > 0 ? spare(round.store.read()) : 0;
  // If no lock can be made, there is nobody to wait for.
  const without = { [Symbol.dispose]() {} };
  using lock = patience > 0
    ? await waitForLock(path, patience).catch(() => without)
    : attempt(() => tryLock(path));
  if (!lock) return;
  const isDue = (queue: queues.Queue): boolean => round.isDue(queue) && spare(queue) >= 0;
  await sendBatch({ ...round, isDue }, (queue) => countdown(left(queue)));
}

/** Gives each alert all the time that it may need, and goes around a sender that is stuck. */
export async function sendUnhurried(round: Round): Promise<void> {
  const path = round.settings.paths.lock("sender");
  const progress = (): unknown => statOf(round.store.path)?.mtime?.getTime();
  using _lock = await waitForLock(path, STUCK_AFTER, progress).catch(() => undefined);
  await sendBatch(round, () => countdown(UNHURRIED_SECONDS));
}

async function sendBatch(
  round: Round,
  timeForOne: (queue: queues.Queue) => TimeLeft,
): Promise<void> {
  for (let sent = 0; sent < BATCH + round.fresh; sent++) {
    const queue = round.store.read();
    if (!round.isDue(queue) || !await sendOldest(round, queue, timeForOne(queue))) return;
  }
}

/** Says whether to go on to the next. */
async function sendOldest(
  { settings, store }: Round,
  queue: queues.Queue,
  timeLeft: TimeLeft,
): Promise<boolean> {
  const entries = queues.ready(queue, now());
  const [entry] = entries;
  const late = now() - entry.at > 5 * MINUTE ? [`Raised at ${zonedTime(entry.at)}.`] : [];
  const lines = [...entry.alert.lines, ...late, ...queues.remarks(queue, entry)];
  const webhook = await fingerprint(settings.webhookUrl ?? "");
  const elapsed = stopwatch();
  const deliveries = await send({ ...entry.alert, lines }, settings, {
    timeLeft,
    spareWebhook: queues.whySpared(queue, webhook, now()),
    failedBefore: entry.attempts > 0,
  });
  // With no channel at all there is nothing to retry.
  const done = wasDelivered(deliveries) || deliveries.length === 0;

  const { saved } = await store.tryUpdate((queue) => {
    const { gone, retryAfter } = deliveries.at(-1) ?? {};
    if (gone) queue.spared = { webhook };
    if (retryAfter) queue.spared = { webhook, until: now() + Math.min(retryAfter, HOUR) };
    queue.took = elapsed();
    charge(queue, queue.took);
    if (done) queues.noteSent(queue, entry);
    else queues.noteFailure(queue, failuresOf(deliveries), now());
  });
  const untried = (done ? [entry] : entries).filter(({ attempts }) => attempts === 0);
  await Promise.all(
    untried.map(({ alert }) => report(alert, deliveries, { next: "It will be retried", timeLeft })),
  );
  return done && saved;
}
