// One alert through the channels, within a given time.

import { sleep } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { warn } from "../base/output.ts";
import { redact, safeLine, safeText } from "../base/redact.ts";
import type { Settings, WebhookKind } from "../config/settings.ts";
import type { Alert } from "./alert.ts";
import { showOnDesktop } from "./channels/desktop.ts";
import { discord } from "./channels/discord.ts";
import { json } from "./channels/json.ts";
import { ntfy } from "./channels/ntfy.ts";
import { sendToScript } from "./channels/script.ts";
import { slack } from "./channels/slack.ts";
import { telegram } from "./channels/telegram.ts";
import { countdown, type TimeLeft } from "./queue.ts";
import { type Delivery, objectIn, post, REQUEST_SECONDS, type Webhook } from "./webhook.ts";

/** A service that asks for a wait this short gets it, and a second try. */
const SHORT_WAIT = 3;
/** What a script that hangs must leave for the webhook. */
const WEBHOOK_SHARE = 1.5;
export const DESKTOP_SECONDS = 3;
/** In less than this, no channel has a chance. */
const LEAST_SECONDS = 1;

export interface SendOptions {
  timeLeft: TimeLeft;
  /** Try the webhook even after the script has delivered. */
  everyChannel?: boolean;
  /** Why the webhook must be left alone, if it must. */
  spareWebhook?: string;
  failedBefore?: boolean;
}

type Channel = (alert: Alert) => Promise<Delivery>;

function between(least: number, seconds: number, most: number): number {
  return Math.min(Math.max(least, seconds), most);
}

/** Tries the notify script, then the webhook. Gives no deliveries if neither is set up. */
export async function send(
  alert: Alert,
  { notifyScript, webhookUrl, webhookKind: kind }: Settings,
  options: SendOptions,
): Promise<Delivery[]> {
  const { timeLeft, spareWebhook } = options;
  // A script cannot show buttons.
  const everyChannel = options.everyChannel || alert.buttons !== undefined;
  const hasWebhook = webhookUrl !== undefined && !spareWebhook;
  const seconds = (kept = 0): number => between(LEAST_SECONDS, timeLeft() - kept, REQUEST_SECONDS);
  const tried: Delivery[] = [];
  if (statOf(notifyScript)) {
    const script: Channel = (alert) =>
      sendToScript(alert, notifyScript, seconds(hasWebhook ? WEBHOOK_SHARE : 0));
    tried.push(await (hasWebhook ? script(alert) : persevere(script, alert, options)));
  }
  if (!webhookUrl || (wasDelivered(tried) && !everyChannel)) return tried;
  if (spareWebhook) return [...tried, { channel: "webhook", failure: spareWebhook }];
  const webhook: Channel = (alert) =>
    sendToWebhook(alert, webhookUrl, { kind, seconds: seconds() });
  return [...tried, await persevere(webhook, alert, options)];
}

/** Tries again after a short wait that is asked for, and in plainer forms after a refusal. */
async function persevere(
  channel: Channel,
  alert: Alert,
  { timeLeft, failedBefore }: SendOptions,
): Promise<Delivery> {
  const atStart = timeLeft();
  let delivery = await channel(alert);
  const took = atStart - timeLeft();
  const hasTime = (wait = 0): boolean => timeLeft() > wait + took + LEAST_SECONDS;
  if (delivery.retryAfter && delivery.retryAfter <= SHORT_WAIT && hasTime(delivery.retryAfter)) {
    await sleep(delivery.retryAfter);
    delivery = await channel(alert);
  }
  const refusal = delivery.failure;
  for (const form of plainerForms(alert)) {
    const { forContent } = delivery;
    if (!(forContent === "likely" || (forContent && failedBefore)) || !hasTime()) break;
    delivery = await channel(form);
    if (!delivery.failure) return { ...delivery, shortenedAfter: refusal };
  }
  return delivery;
}

export function wasDelivered(deliveries: Delivery[]): boolean {
  return deliveries.some(({ failure }) => failure === undefined);
}

export function failuresOf(deliveries: Delivery[]): string {
  return deliveries.filter(({ failure }) => failure)
    .map(({ channel, failure }) => `${channel}: ${failure}`).join("; ");
}

/** Says on stderr what went wrong on the way, and tries the desktop if nobody was told. */
export async function reportDelivery(
  alert: Alert,
  deliveries: Delivery[],
  { next, timeLeft }: { next: string; timeLeft: TimeLeft },
): Promise<void> {
  const failures = failuresOf(deliveries);
  if (wasDelivered(deliveries)) {
    const other = deliveries.at(-1)!.failure ? "notify script" : "webhook";
    if (failures) warn(`The alert went to the ${other} instead of the ${failures}`);
    const { channel, shortenedAfter } = deliveries.at(-1)!;
    if (shortenedAfter) {
      warn(`${alert.title}: the ${channel} refused this (${shortenedAfter}), so less was sent`);
    }
    return;
  }
  await showOnDesktop(alert, between(LEAST_SECONDS, timeLeft(), DESKTOP_SECONDS));
  const why = failures
    ? `${failures}. ${next}`
    : "no alert channel is set up. Set CLAUDE_GUARD_WEBHOOK_URL, or webhook_url in the config";
  warn(`${alert.title}, but nobody was told: ${why}`);
}

const NEXT = "To see what happened, run: claude-quota-guard status";

/**
 * What to send in turn when a service refuses an alert for what it says. The last has nobody's words
 * but ours, so a service that refuses it too is broken, and the alert must be kept.
 */
function plainerForms({ quote, caption: _, ...alert }: Alert): Alert[] {
  const leftOut = (what: string): string => `${what} left out, because the service refused it.`;
  return [
    ...quote ? [{ ...alert, lines: [...alert.lines, leftOut("The quoted text is")] }] : [],
    {
      ...alert,
      buttons: undefined,
      commands: [],
      lines: [leftOut("The rest of this alert is"), NEXT],
    },
    {
      headline: "An alert could not be shown",
      title: "alert REFUSED",
      lines: [leftOut("The text of an alert is"), NEXT],
    },
  ];
}

/** A firewall answers 403 to text that it dislikes, but so does a service to a wrong credential. */
const FOR_CONTENT: Record<number, Delivery["forContent"]> = {
  400: "likely",
  403: "possible",
  406: "likely",
  413: "likely",
  422: "likely",
  451: "likely",
};

/** In the order in which they are offered a URL. */
export const WEBHOOKS: Record<WebhookKind, Webhook> = { discord, slack, telegram, ntfy, json };

export function kindOfUrl(url: string): WebhookKind {
  const kinds = Object.keys(WEBHOOKS) as WebhookKind[];
  return kinds.find((kind) => WEBHOOKS[kind].owns(new URL(url))) ?? "json";
}

/** Follows a chat that has moved, or no alert could say that it has. */
async function postAlert(
  webhook: Webhook,
  alert: Alert,
  { url, seconds }: { url: string; seconds: number },
): Promise<[Response, string]> {
  const timeLeft = countdown(seconds);
  const [response, text] = await post(await webhook.post(alert, new URL(url)), seconds);
  const moved = response.ok ? undefined : webhook.movedTo?.(new URL(url), objectIn(text));
  if (!moved) return [response, text];
  return await post(await webhook.post(withAdvice(alert, moved.advice), moved.url), timeLeft());
}

function withAdvice(alert: Alert, advice: string): Alert {
  const { lines, shorter } = alert;
  return {
    ...alert,
    lines: [...lines, advice],
    buttons: undefined,
    shorter: shorter && (() => withAdvice(shorter(), advice)),
  };
}

export async function sendToWebhook(
  alert: Alert,
  url: string,
  { kind = kindOfUrl(url), seconds }: { kind?: WebhookKind; seconds: number },
): Promise<Delivery> {
  const channel = `webhook (${kind})`;
  try {
    const [response, text] = await postAlert(WEBHOOKS[kind], alert, { url, seconds });
    const body = objectIn(text);
    if (response.ok) return { channel, message: WEBHOOKS[kind].wayBack?.messageIn?.(body) };
    const refusal = WEBHOOKS[kind].readRefusal?.(response.status, body);
    // An error page may quote the path, which is the secret.
    const said = safeText(text).replace(/\/[^\s"']{4,}/g, "/…");
    return {
      channel,
      failure: `HTTP ${response.status} ${safeLine(said, 120)}`.trim(),
      forContent: FOR_CONTENT[response.status],
      gone: refusal?.gone,
      retryAfter: refusal?.retryAfter || Number(response.headers.get("Retry-After")) || undefined,
    };
  } catch (error) {
    return { channel, failure: redact(messageOf(error)) };
  }
}
