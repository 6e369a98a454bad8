import { attempt, messageOf } from "../../base/errors.ts";
import { redact, safeLine, safeText } from "../../base/redact.ts";
import type { WebhookKind } from "../../config/settings.ts";
import type { Alert } from "../alert.ts";
import type { Delivery, Webhook } from "./channel.ts";
import { discord } from "./discord.ts";
import { post } from "./http.ts";
import { json } from "./json.ts";
import { ntfy } from "./ntfy.ts";
import { slack } from "./slack.ts";
import { telegram } from "./telegram.ts";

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
const WEBHOOKS: Record<WebhookKind, Webhook> = { discord, slack, telegram, ntfy, json };

export function kindOfUrl(url: string): WebhookKind {
  const kinds = Object.keys(WEBHOOKS) as WebhookKind[];
  return kinds.find((kind) => WEBHOOKS[kind].owns(new URL(url))) ?? "json";
}

export async function sendToWebhook(
  alert: Alert,
  url: string,
  { kind = kindOfUrl(url), seconds }: { kind?: WebhookKind; seconds: number },
): Promise<Delivery> {
  const channel = `webhook (${kind})`;
  try {
    const [response, text] = await post(WEBHOOKS[kind].post(alert, new URL(url)), seconds);
    if (response.ok) return { channel };
    const body = Object(attempt(() => JSON.parse(text)));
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
