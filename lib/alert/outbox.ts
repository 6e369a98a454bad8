// An alert is raised first, which stores it, and flushed later, which sends it.

import { DAY, HOUR, MINUTE, now, stopwatch, zonedTime } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { tryLock, waitForLock } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import { fingerprint } from "../base/text.ts";
import { makeScratch, scratchPath } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { RUN } from "../config/variables.ts";
import { alertedAt, noteAlerted } from "../db/alerted.ts";
import { damagedDatabases, database, startedAnewAt, Stored } from "../db/database.ts";
import { newId } from "../db/schema.ts";
import { type Alert, joinAlerts, MOST_JOINED, sanitize } from "./alert.ts";
import { showOnDesktop } from "./channels/desktop.ts";
import { noteNeed } from "./needs.ts";
import {
  charge,
  countdown,
  emptyQueue,
  enqueue,
  hasCome,
  noteFailure,
  noteSent,
  type Queue,
  type QueuedAlert,
  readyAlerts,
  secondsNeeded,
  sharedSeconds,
  type TimeLeft,
  UNHURRIED_SECONDS,
  unsentLines,
  whySpared,
  withinSendDeadline,
} from "./queue.ts";
import { noteOffered, wayBackOf, withButtons, withOffer } from "./replies.ts";
import { DESKTOP_SECONDS, failuresOf, reportDelivery, send, wasDelivered } from "./send.ts";
import type { Delivery } from "./webhook.ts";

/** The alerts that this process has raised and not yet tried to send. */
const raised: string[] = [];
/** Those that it could not store. */
const unstored: Alert[] = [];

/** Set while `raiseTogether` gathers the alerts of one event. */
let gathered: Alert[] | undefined;

export function outboxStore(settings: Settings): Stored<Queue> {
  return new Stored(settings, "outbox", emptyQueue);
}

/**
 * Stores an alert for `flush` to send, in the transaction under way if there is one. If its cause
 * could not be `remembered`, every invocation will raise it anew, so it goes unstored.
 */
export function raise(settings: Settings, given: Alert, { remembered = true } = {}): void {
  if (gathered) return void gathered.push(given);
  const alert = sanitize(given);
  const db = database(settings);
  if (!remembered || !db.lasting) return void unstored.push(alert);
  outboxStore(settings).update((queue) => {
    const id = newId();
    enqueue(queue, withOffer(settings, alert), { id, now: now() });
    if (alert.log) noteAlerted(settings, `log ${alert.log}`);
    raised.push(id);
    db.ifUnsaved(() => unstored.push(alert));
  });
}

/**
 * Raises an alert unless one with this key has been, and has not been forgotten since. Until then,
 * one that needs a person stands under "Needs you".
 */
export function raiseOnce(settings: Settings, key: string, alert: Alert): void {
  if (alertedAt(settings, key) !== undefined) return noteNeed(settings, key, alert);
  database(settings).write(() => {
    noteNeed(settings, key, alert);
    if (alertedAt(settings, key) !== undefined) return;
    noteAlerted(settings, key);
    raise(settings, alert);
  });
}

/** Joins the bad news that `event` raises to the last of it, which must be the gravest. */
export function raiseTogether<T>(settings: Settings, event: () => T): T {
  const alerts: Alert[] = gathered = [];
  try {
    return event();
  } finally {
    gathered = undefined;
    const bad = alerts.filter(({ good }) => !good);
    const [main, others] = [bad.pop(), bad.splice(-MOST_JOINED)];
    for (const alert of alerts.filter((alert) => !others.includes(alert))) {
      raise(settings, alert === main && others.length > 0 ? joinAlerts(main, others) : alert);
    }
  }
}

function damageAlert(path: string | undefined): Alert {
  return {
    headline: "The guard's database was damaged",
    needsYou: true,
    title: "found its database DAMAGED",
    lines: [
      "It has started a new one. Holds, pauses and circuits still stand, but history, streaks " +
      "and runs that were waiting are not known any more.",
      path
        ? `The damaged file is kept for 30 days: ${path}`
        : "The file had been emptied or removed.",
      "Next: check the disk, and see that your jobs run: claude-quota-guard status",
    ],
  };
}

export interface FlushOptions {
  /** Do not wait for the back-off to pass. */
  retryNow?: boolean;
  /** No work waits on this process, so the send deadline of a call or job does not apply. */
  unhurried?: boolean;
}

/** Sends what this process raised, and what waits from earlier if its back-off has passed. */
export async function flush(
  settings: Settings,
  { retryNow = false, unhurried = retryNow }: FlushOptions = {},
): Promise<void> {
  // Old alerts are left to the job around us, or each of its calls would add a wait of its own.
  if (!unhurried && !hasRaised() && Deno.env.has(RUN)) return;
  const damagedAt = startedAnewAt(settings) ?? -Infinity;
  if (now() - damagedAt < 30 * DAY) {
    const alert = damageAlert(damagedDatabases(settings.paths).at(-1));
    raiseOnce(settings, "started-anew", alert);
  }
  const ours = raised.splice(0);
  const untried = (queue: Queue): QueuedAlert[] =>
    readyAlerts(queue, now()).filter(({ id, attempts }) => ours.includes(id) && attempts === 0);
  const isDue = (queue: Queue): boolean =>
    readyAlerts(queue, now()).length > 0 &&
    (retryNow || hasCome(queue.retry_at, now()) || untried(queue).length > 0);
  const store = outboxStore(settings);
  const round: Round = { settings, store, isDue, fresh: ours.length };
  if (unstored.length === 0 && !isDue(store.read())) return;

  if (unhurried) {
    await flushUnstored(settings, countdown(UNHURRIED_SECONDS));
    if (isDue(store.read())) await sendUnhurried(round);
    return;
  }
  await withinSendDeadline(async (timeLeft) => {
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

export function hasRaised(): boolean {
  return raised.length > 0 || unstored.length > 0;
}

/** Nobody can send these later, so they go first. */
async function flushUnstored(settings: Settings, timeLeft: TimeLeft): Promise<void> {
  for (const alert of unstored.splice(0)) await sendUnstored(settings, alert, timeLeft);
}

// Sends what waits in the outbox, oldest first. One process does so at a time, so that no alert
// leaves twice.

/** The most old alerts that one flush sends, so that a backlog does not flood a channel. */
const BATCH = 10;
/** A sender that has held the lock for longer than this, over one alert, is stuck. */
const STUCK_AFTER = UNHURRIED_SECONDS + 3;

interface Round {
  settings: Settings;
  store: Stored<Queue>;
  isDue(queue: Queue): boolean;
  /** How many of the alerts this process has just raised. */
  fresh: number;
}

/** Sends as many as there is time for. Only an alert of our own is worth a wait for the lock. */
async function sendInTime(round: Round, timeLeft: TimeLeft): Promise<void> {
  const left = (queue: Queue): number => Math.min(timeLeft(), sharedSeconds(queue));
  const spare = (queue: Queue): number => left(queue) - secondsNeeded(queue.took);
  const path = round.settings.paths.lock("sender");
  const patience = round.fresh > 0 ? spare(round.store.read()) : 0;
  // If no lock can be made, there is nobody to wait for.
  const without = { [Symbol.dispose]() {} };
  using lock = patience > 0
    ? await waitForLock(path, patience).catch(() => without)
    : attempt(() => tryLock(path));
  if (!lock) return;
  const isDue = (queue: Queue): boolean => round.isDue(queue) && spare(queue) >= 0;
  await sendBatch({ ...round, isDue }, (queue) => countdown(left(queue)));
}

/** Gives each alert all the time that it may need, and goes around a sender that is stuck. */
async function sendUnhurried(round: Round): Promise<void> {
  const path = round.settings.paths.lock("sender");
  const progress = (): unknown => JSON.stringify(round.store.read().charges.at(-1));
  using _lock = await waitForLock(path, STUCK_AFTER, progress).catch(() => undefined);
  await sendBatch(round, () => countdown(UNHURRIED_SECONDS));
}

async function sendBatch(
  round: Round,
  timeForOne: (queue: Queue) => TimeLeft,
): Promise<void> {
  for (let sent = 0; sent < BATCH + round.fresh; sent++) {
    const queue = round.store.read();
    if (!round.isDue(queue) || !await sendOldest(round, queue, timeForOne(queue))) return;
  }
}

/** Says whether to go on to the next. */
async function sendOldest(
  { settings, store }: Round,
  queue: Queue,
  timeLeft: TimeLeft,
): Promise<boolean> {
  const entries = readyAlerts(queue, now());
  const [entry] = entries;
  const late = now() - entry.at > 5 * MINUTE ? [`Raised at ${zonedTime(entry.at)}.`] : [];
  const lines = [...entry.alert.lines, ...late, ...unsentLines(queue, entry)];
  const webhook = await fingerprint(settings.webhookUrl ?? "");
  const elapsed = stopwatch();
  const alert = await withButtons(settings, { ...entry.alert, lines });
  const deliveries = await send(alert, settings, {
    timeLeft,
    spareWebhook: whySpared(queue, webhook, now()),
    failedBefore: entry.attempts > 0,
  });
  // With no channel at all there is nothing to retry.
  const done = wasDelivered(deliveries) || deliveries.length === 0;

  const { saved } = store.update((queue) => {
    const { gone, retryAfter } = deliveries.at(-1) ?? {};
    if (gone) queue.spared = { webhook };
    if (retryAfter) queue.spared = { webhook, until: now() + Math.min(retryAfter, HOUR) };
    queue.took = elapsed();
    charge(queue, queue.took);
    noteOffered(settings, alert, { webhook, delivery: deliveries.at(-1) });
    if (done) noteSent(queue, entry);
    else noteFailure(queue, failuresOf(deliveries), now());
  });
  const untried = (done ? [entry] : entries).filter(({ attempts }) => attempts === 0);
  await Promise.all(
    untried.map(({ alert }) =>
      reportDelivery(alert, deliveries, { next: "It will be retried", timeLeft })
    ),
  );
  return done && saved;
}

/** A mark in the temporary folder keeps each firing from sending the same alert. */
async function sendUnstored(
  settings: Settings,
  alert: Alert,
  timeLeft: TimeLeft,
): Promise<void> {
  const about = [settings.paths.data, alert.title, alert.topic, Math.floor(now() / DAY)];
  const mark = `${scratchPath()}/${await fingerprint(about.join())}`;
  try {
    makeScratch();
    Deno.mkdirSync(mark);
  } catch (error) {
    if (error instanceof Deno.errors.AlreadyExists) return;
  }
  const lines = [
    ...alert.lines,
    `The guard cannot write its state in ${settings.stateDir}: fix that too.`,
  ];
  const deliveries = await send({ ...alert, lines }, settings, { timeLeft });
  if (!wasDelivered(deliveries)) attempt(() => Deno.removeSync(mark));
  await reportDelivery(alert, deliveries, { next: "It could not be stored either", timeLeft });
}

/** Sends a message that must not be stored, and that its caller has redacted. Nothing retries it. */
export async function sendNow(settings: Settings, alert: Alert): Promise<Delivery[]> {
  const [store, webhook] = [outboxStore(settings), await fingerprint(settings.webhookUrl ?? "")];
  const spareWebhook = whySpared(store.read(), webhook, now());
  const options = { timeLeft: countdown(UNHURRIED_SECONDS), spareWebhook, failedBefore: true };
  const deliveries = await send(alert, settings, options);
  if (deliveries.at(-1)?.gone) store.update((queue) => queue.spared = { webhook });
  return deliveries;
}

/** Sends a test through every channel, and says how each did. With an `offer`, it has a button. */
export async function sendTestAlert(
  settings: Settings,
  { hasButton }: { hasButton: boolean },
): Promise<{ deliveries: Delivery[]; offer?: string }> {
  const howToPress = wayBackOf(settings)?.howToPress;
  const test = withOffer(settings, {
    headline: "Alerts reach you here",
    lines: [
      hasButton ? "Press the button, to see that replies come back." : "There is nothing to do.",
      ...hasButton && howToPress ? [howToPress] : [],
    ],
    title: "test alert",
    good: true,
    subject: hasButton ? { kind: "test" } : undefined,
  });
  const alert = await withButtons(settings, test);
  const timeLeft = countdown(UNHURRIED_SECONDS);
  const deliveries = await send(alert, settings, { timeLeft, everyChannel: true });
  const store = outboxStore(settings);
  if (!wasDelivered(deliveries)) await showOnDesktop(alert, DESKTOP_SECONDS);
  else if (statOf(settings.paths.database)) {
    store.update((queue) => {
      if (!deliveries.at(-1)?.failure) delete queue.spared;
      queue.retry_at = 0;
    });
  }
  return { deliveries, offer: alert.offer };
}
