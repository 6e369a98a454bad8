import { sleep } from "../base/clock.ts";
import { statOf } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import type { Alert } from "./alert.ts";
import type { Delivery } from "./channels/channel.ts";
import { sendToScript } from "./channels/script.ts";
import { sendToWebhook } from "./channels/webhook.ts";

/** A service that asks for a wait this short gets it, and a second try. */
const SHORT_WAIT = 3;

export interface SendOptions {
  /** Try the webhook even after the script has delivered. */
  everyChannel?: boolean;
  /** Why the webhook must be left alone, if it must. */
  spareWebhook?: string;
}

/** Tries the notify script, then the webhook. Gives no deliveries if neither is set up. */
export async function send(
  alert: Alert,
  { notifyScript, webhookUrl, webhookKind }: Settings,
  { everyChannel, spareWebhook }: SendOptions = {},
): Promise<Delivery[]> {
  const tried = statOf(notifyScript) ? [await sendToScript(alert, notifyScript)] : [];
  if (!webhookUrl || (wasDelivered(tried) && !everyChannel)) return tried;
  if (spareWebhook) return [...tried, { channel: "webhook", failure: spareWebhook }];
  let delivery = await sendToWebhook(alert, webhookUrl, webhookKind);
  if (delivery.retryAfter && delivery.retryAfter <= SHORT_WAIT) {
    await sleep(delivery.retryAfter);
    delivery = await sendToWebhook(alert, webhookUrl, webhookKind);
  }
  return [...tried, delivery];
}

export function wasDelivered(deliveries: Delivery[]): boolean {
  return deliveries.some(({ failure }) => failure === undefined);
}
