import { DAY, HOUR, MINUTE, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { zonedTime } from "../base/local_time.ts";
import { type Lock, tryLock, waitForLock } from "../store/lock.ts";
import { warn } from "../base/output.ts";
import { makeScratch, scratchPath } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import { Store } from "../store/store.ts";
import { fingerprint } from "../base/text.ts";
import { type Alert, sanitize } from "./alert.ts";
import type { Delivery } from "./channels/channel.ts";
import { showOnDesktop } from "./channels/desktop.ts";
import { isOutboxEmpty, outboxPath } from "./outbox_file.ts";
import * as queues from "./queue.ts";
import { send, wasDelivered } from "./send.ts";

/** The most that one invocation sends, so that a backlog neither holds it up nor floods a channel. */
const BATCH = 10;
/** Long enough for another sender to time out on the script and then on the webhook. */
const SENDER_PATIENCE = 30;

/** The alerts that this process has raised and not yet tried to send. */
const raised = new Set<string>();
/** Those that it could not store. */
const unstored: Alert[] = [];

export function outboxStore(settings: Settings): Store<queues.Queue> {
  return new Store(outboxPath(settings), { decode: queues.queueShape });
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
  if (remembered && (await outboxStore(settings).tryUpdate(enqueue)).saved) raised.add(id);
  else unstored.push(alert);
}

/** Sends what this process raised, and what waits from earlier if its back-off has passed. */
export async function flush(settings: Settings, { retryNow = false } = {}): Promise<void> {
  for (const alert of unstored.splice(0)) await sendUnstored(settings, alert);
  const store = outboxStore(settings);
  const urgent = raised.size > 0;
  const isDue = (queue: queues.Queue): boolean =>
    queues.ready(queue, now()).length > 0 &&
    (retryNow || queues.hasCome(queue.retry_at, now()) ||
      queue.waiting.some(({ id, attempts }) => raised.has(id) && attempts === 0));
  if (!isOutboxEmpty(settings) && isDue(store.read())) {
    using sender = await senderLock(settings, urgent);
    for (let sent = 0; (sender || urgent) && sent < BATCH + raised.size; sent++) {
      const queue = store.read();
      if (!isDue(queue) || !await sendNext(settings, queue)) break;
    }
  }
  raised.clear();
}

/** Like `flush`, but only if this process has raised something: work need not wait on old alerts. */
export async function flushRaised(settings: Settings): Promise<void> {
  if (raised.size > 0 || unstored.length > 0) await flush(settings);
}

/** One process sends at a time, so that no alert leaves twice. */
async function senderLock(settings: Settings, wait: boolean): Promise<Lock | undefined> {
  const path = settings.paths.lock("sender");
  if (!wait) return attempt(() => tryLock(path));
  const progress = (): unknown => statOf(outboxPath(settings))?.mtime?.getTime();
  return await waitForLock(path, SENDER_PATIENCE, progress).catch(() => undefined);
}

/** Sends the oldest alert. Says whether to go on to the next. */
async function sendNext(settings: Settings, queue: queues.Queue): Promise<boolean> {
  const entries = queues.ready(queue, now());
  const [entry] = entries;
  const late = now() - entry.at > 5 * MINUTE ? [`Raised at ${zonedTime(entry.at)}.`] : [];
  const lines = [...entry.alert.lines, ...late, ...queues.remarks(queue, entry)];
  const webhook = await fingerprint(settings.webhookUrl ?? "");
  const spareWebhook = whySpared(queue, webhook);
  const deliveries = await send({ ...entry.alert, lines }, settings, { spareWebhook });
  // With no channel at all there is nothing to retry.
  const done = wasDelivered(deliveries) || deliveries.length === 0;

  const { saved } = await outboxStore(settings).tryUpdate((queue) => {
    const { gone, retryAfter } = deliveries.at(-1) ?? {};
    if (gone) queue.spared = { webhook };
    if (retryAfter) queue.spared = { webhook, until: now() + Math.min(retryAfter, HOUR) };
    if (done) {
      const waiting = queue.waiting.filter(({ id }) => id !== entry.id);
      Object.assign(queue, { waiting, dropped: 0, failures: 0, retry_at: 0, last_failure: "" });
      return;
    }
    queues.noteFailure(queue, failuresOf(deliveries), now());
    for (const waiting of queues.ready(queue, now())) waiting.attempts++;
  });
  for (const { alert, attempts } of done ? [entry] : entries) {
    if (attempts === 0) await report(alert, deliveries, "It will be retried");
  }
  return done && saved;
}

function whySpared({ spared }: queues.Queue, webhook: string): string | undefined {
  if (spared?.webhook !== webhook) return undefined;
  if (spared.until === undefined) return "it no longer exists; set a new URL, then run test-alert";
  return queues.hasCome(spared.until, now()) ? undefined : "it asked us to wait";
}

/** With no outbox, a mark in the temporary folder keeps each firing from sending the same alert. */
async function sendUnstored(settings: Settings, alert: Alert): Promise<void> {
  const about = [settings.paths.data, alert.title, Math.floor(now() / DAY)];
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
  const deliveries = await send({ ...alert, lines }, settings);
  if (!wasDelivered(deliveries)) attempt(() => Deno.removeSync(mark));
  await report(alert, deliveries, "It could not be stored either");
}

function failuresOf(deliveries: Delivery[]): string {
  return deliveries.filter(({ failure }) => failure)
    .map(({ channel, failure }) => `${channel}: ${failure}`).join("; ");
}

async function report(alert: Alert, deliveries: Delivery[], next: string): Promise<void> {
  const failures = failuresOf(deliveries);
  if (wasDelivered(deliveries)) {
    if (failures) warn(`The alert went to the webhook instead of the ${failures}`);
    return;
  }
  await showOnDesktop(alert);
  const why = failures
    ? `${failures}. ${next}`
    : "no alert channel is set up. Set CLAUDE_GUARD_WEBHOOK_URL, or webhook_url in the config";
  warn(`${alert.title}, but nobody was told: ${why}`);
}

/** Sends a test through every channel, and says how each did. */
export async function sendTestAlert(settings: Settings): Promise<Delivery[]> {
  const lines = [`Host: ${Deno.hostname()}`, "Alerts reach you here. There is nothing to do."];
  const alert = sanitize({ title: "test alert", lines, good: true });
  const deliveries = await send(alert, settings, { everyChannel: true });
  const store = outboxStore(settings);
  if (!wasDelivered(deliveries)) await showOnDesktop(alert);
  else if (statOf(store.path)) {
    await store.update((queue) => {
      if (!deliveries.at(-1)?.failure) delete queue.spared;
      queue.retry_at = 0;
    });
  }
  return deliveries;
}
