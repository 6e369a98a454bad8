// The buttons that alerts carry, and the replies that come back. This is the one way in from the
// network: all that a reply can do is to pick a stored button, or to be the text of an answer.

import { DAY, HOUR, now } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { safeLine, safeText } from "../base/redact.ts";
import { fingerprint } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { Stored } from "../db/database.ts";
import { newId } from "../db/schema.ts";
import type { Alert, Button, Subject } from "./alert.ts";
import { countdown } from "./queue.ts";
import { kindOfUrl, WEBHOOKS } from "./send.ts";
import type { Delivery, Inbox, Reply, ReplyTrouble, WayBack } from "./webhook.ts";

/** A button does nothing after this long. That of a test is not worth a week of polling. */
const [LIFETIME, TEST_LIFETIME] = [7 * DAY, HOUR];
const MOST_OFFERS = 200;
const MOST_ROWS = 6;
/** What one look for replies may take. */
const COLLECT_SECONDS = 15;

/** The buttons of one alert. It is forgotten once a reply has been acted on, or it is too old. */
export interface Offer {
  id: string;
  at: number;
  subject: Subject;
  buttons: Button[];
  /** What it takes to ask again. */
  alert: Alert;
  /** When its buttons last left, and the messages in which they have. */
  sent_at?: number;
  messages: string[];
  /** Nobody read replies for so long that the service may have forgotten one. */
  missed?: boolean;
  /** When it was found to have been dealt with in another way. A reply now changes nothing. */
  overtaken_at?: number;
  /** The label of the first button that was pressed, or the text that was typed. */
  reply?: string;
}

export interface Replies {
  /** Starts each of our tokens, and tells them from another machine's. */
  machine: string;
  offers: Offer[];
  /** The jobs that a reply has asked to start, unless a run newer than the id `after` has begun. */
  starts: { job: string; after: string }[];
  /** When the last of those was started. */
  started_at?: number;
  /** How reading went for the webhook with this fingerprint. */
  reading?: { webhook: string; cursor?: string; read_at?: number; trouble?: ReplyTrouble };
}

function randomHex(bytes: number): string {
  return crypto.getRandomValues(new Uint8Array(bytes)).toHex();
}

export function replyStore(settings: Settings): Stored<Replies> {
  return new Stored(settings, "replies", () => ({ machine: randomHex(2), offers: [], starts: [] }));
}

/** How replies come back from the webhook's service, if they can. */
export function wayBackOf({ webhookUrl, webhookKind }: Settings): WayBack | undefined {
  return webhookUrl ? WEBHOOKS[webhookKind ?? kindOfUrl(webhookUrl)].wayBack : undefined;
}

/** Why the settings ask for replies and cannot have them. */
export function whyNoReplies(settings: Settings): ReplyTrouble | undefined {
  const wayBack = wayBackOf(settings);
  if (wayBack) return wayBack.checkSettings?.(new URL(settings.webhookUrl!), settings.repliesFrom);
  return {
    problem: "only ntfy and Telegram can take replies",
    fix: "set webhook_url to one of those, or take replies out of the config",
  };
}

export function takesReplies(settings: Settings): boolean {
  return settings.replies && !whyNoReplies(settings);
}

export async function readingOf(settings: Settings): Promise<NonNullable<Replies["reading"]>> {
  const webhook = await fingerprint(settings.webhookUrl ?? "");
  const { reading } = replyStore(settings).read();
  return reading?.webhook === webhook ? reading : { webhook };
}

export const RUN_AGAIN = "Run again";
export const PAUSE = "Pause";
export const STOP = "Stop";

function labelsOf(subject: Subject): string[] {
  if (subject.kind === "question") return subject.choices.length ? subject.choices : ["Yes", "No"];
  const labels = {
    hold: ["Resume"],
    change: ["Resume", STOP],
    failure: [RUN_AGAIN, PAUSE],
    test: ["Press me"],
  };
  return labels[subject.kind];
}

/** Tells a button from its like under another alert. */
export function subjectName(subject: Subject): string {
  if (subject.kind === "question") return `question ${subject.number}`;
  return subject.kind === "test" ? "test" : `job ${subject.job}`;
}

/** Stores buttons for an alert that has a subject, and gives the alert that is to carry them. */
export function withOffer(settings: Settings, { subject, ...alert }: Alert): Alert {
  if (!subject || !takesReplies(settings)) return alert;
  const id = newId();
  replyStore(settings).update((stored) => {
    const buttons = labelsOf(subject).map((label) => (
      { label, token: stored.machine + randomHex(8), of: subjectName(subject) }
    ));
    const { headline, title, lines, commands, caption, quote, keep } = alert;
    const again = { headline, title, lines, commands, caption, quote, keep };
    stored.offers.push({ id, at: now(), subject, buttons, alert: again, messages: [] });
    stored.offers.splice(0, stored.offers.length - MOST_OFFERS);
  });
  return { ...alert, offer: id };
}

/** Buttons that are sent again last from then on. `grace` is in seconds. */
export function isExpired({ at, sent_at = at, subject }: Offer, grace = 0): boolean {
  return Math.abs(now() - sent_at) > grace + (subject.kind === "test" ? TEST_LIFETIME : LIFETIME);
}

/** Only in its first week, or a machine that sleeps every night would ask for ever. */
export function mayAskAgain({ at, subject }: Offer): boolean {
  return subject.kind !== "test" && Math.abs(now() - at) <= LIFETIME;
}

function isUnanswered(offer: Offer): boolean {
  return offer.reply === undefined && !isExpired(offer);
}

function isOpen(offer: Offer): boolean {
  return isUnanswered(offer) && offer.overtaken_at === undefined;
}

/** The buttons of what has just been dealt with are still on the phone, and may be pressed. */
export function expectsReplies(settings: Settings): boolean {
  return replyStore(settings).read().offers.filter(isUnanswered)
    .some(({ overtaken_at = now() }) => now() - overtaken_at < DAY);
}

/** The newest open offer for each question and job, the newest first. */
export function openOffers(settings: Settings): Offer[] {
  const open = replyStore(settings).read().offers.filter(isOpen).reverse();
  return [...Map.groupBy(open, ({ subject }) => subjectName(subject)).values()].map(([it]) => it);
}

/** The alert as it is to leave now. Buttons whose press we would not read are left off. */
export async function withButtons(settings: Settings, alert: Alert): Promise<Alert> {
  if (!alert.offer || !takesReplies(settings)) return alert;
  if ((await readingOf(settings)).trouble?.stops) return alert;
  const own = replyStore(settings).read().offers.filter(isOpen)
    .find(({ id }) => id === alert.offer);
  const others = openOffers(settings).filter(({ id }) => id !== own?.id).slice(0, MOST_ROWS - 1);
  return { ...alert, buttons: { own: own?.buttons ?? [], others: others.map((it) => it.buttons) } };
}

/** Notes that the webhook with this fingerprint has taken an alert's buttons. */
export function noteOffered(
  settings: Settings,
  alert: Alert,
  { webhook, delivery }: { webhook: string; delivery?: Delivery },
): void {
  if (!alert.buttons?.own.length || !delivery || delivery.failure) return;
  replyStore(settings).update(({ offers }) => {
    const offer = offers.find(({ id }) => id === alert.offer);
    if (!offer) return;
    offer.sent_at = now();
    if (delivery.message) offer.messages.push(`${webhook} ${delivery.message}`);
  });
}

/** Gives each reply to the offer that it is for, unless an earlier one has won. */
export function takeReplies({ offers }: Replies, replies: Reply[], webhook: string): void {
  for (const reply of replies) {
    for (const offer of offers.filter(isUnanswered)) {
      if ("token" in reply) {
        offer.reply = offer.buttons.find(({ token }) => token === reply.token)?.label;
      } else if (
        offer.subject.kind === "question" && offer.messages.includes(`${webhook} ${reply.to}`)
      ) {
        offer.reply = safeText(reply.text).trim() || undefined;
      }
    }
  }
}

/**
 * Reads and stores the replies that have come. The caller must hold the lock `replies`, or Telegram
 * would take us for two readers. Only a test reads from a service that has been found to have another.
 */
export async function collectReplies(
  settings: Settings,
  { isTest = false } = {},
): Promise<{ trouble?: ReplyTrouble }> {
  const [store, reading] = [replyStore(settings), await readingOf(settings)];
  if (reading.trouble?.stops && !isTest) return reading;
  const [{ machine }, wayBack] = [store.read(), wayBackOf(settings)!];
  const inbox: Inbox = {
    ...{ cursor: reading.cursor, people: settings.repliesFrom, isTest },
    timeLeft: countdown(COLLECT_SECONDS),
    isOurs: (token) => token.startsWith(machine),
    keep(replies, cursor) {
      const { saved } = store.update((stored) => {
        takeReplies(stored, replies, reading.webhook);
        for (const offer of stored.offers) {
          const unread = now() - Math.max(offer.sent_at ?? now(), reading.read_at ?? 0);
          offer.missed ||= unread > wayBack.keptSeconds;
        }
        stored.reading = { ...reading, cursor, read_at: now() };
      });
      if (!saved) throw new Error("they could not be stored");
      Object.assign(reading, { cursor, read_at: now() });
    },
  };
  const trouble = await wayBack.read(new URL(settings.webhookUrl!), inbox)
    .catch((error): ReplyTrouble => ({
      problem: `replies could not be read: ${safeLine(messageOf(error), 200)}`,
      fix: "check the network and the service; the next tick tries again",
      // Only a test that gets through shows that the other reader has gone.
      ...reading.trouble?.stops ? reading.trouble : { passes: true },
    }));
  store.update((stored) => stored.reading = { ...reading, trouble });
  return { trouble };
}

/** What went wrong at the last look for replies. A fault that may pass counts while any is awaited. */
export async function lastReplyTrouble(settings: Settings): Promise<ReplyTrouble | undefined> {
  const { trouble } = await readingOf(settings);
  return trouble?.passes && openOffers(settings).length === 0 ? undefined : trouble;
}
