import { attempt, messageOf } from "../../base/errors.ts";
import { redact } from "../../base/redact.ts";
import type { WebhookKind } from "../../config/settings.ts";
import { keepStart, oneLine } from "../../base/text.ts";
import type { Alert } from "../alert.ts";
import type { Delivery, Post, Webhook } from "./channel.ts";
import { discord } from "./discord.ts";
import { json } from "./json.ts";
import { ntfy } from "./ntfy.ts";
import { slack } from "./slack.ts";
import { telegram } from "./telegram.ts";

const TIMEOUT_SECONDS = 10;

/** In the order in which they are offered a URL. */
const WEBHOOKS: Record<WebhookKind, Webhook> = { discord, slack, telegram, ntfy, json };

export function kindOfUrl(url: string): WebhookKind {
  const kinds = Object.keys(WEBHOOKS) as WebhookKind[];
  return kinds.find((kind) => WEBHOOKS[kind].owns(new URL(url))) ?? "json";
}

/** Posts with a time limit. What it throws names the cause and never the URL. */
export async function post({ url, headers, body }: Post): Promise<[Response, string]> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      // Following a 301 would turn the POST into a GET, whose 200 delivers nothing.
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    });
    const reader = response.body?.getReader();
    const start = await reader?.read().catch(() => undefined);
    await reader?.cancel().catch(() => {});
    return [response, new TextDecoder().decode(start?.value)];
  } catch (error) {
    if ((error as Error).name === "TimeoutError") {
      throw new Error(`no answer in ${TIMEOUT_SECONDS} s`);
    }
    const cause = messageOf((error as Error).cause ?? error).replace(/https?:\/\/\S+/g, "");
    throw new Error(cause.split(": ").at(-1));
  }
}

export async function sendToWebhook(
  alert: Alert,
  url: string,
  kind: WebhookKind = kindOfUrl(url),
): Promise<Delivery> {
  const channel = `webhook (${kind})`;
  try {
    const [response, text] = await post(WEBHOOKS[kind].post(alert, new URL(url)));
    if (response.ok) return { channel };
    const body = Object(attempt(() => JSON.parse(text)));
    const refusal = WEBHOOKS[kind].readRefusal?.(response.status, body);
    // An error page may quote the path, which is the secret.
    const said = oneLine(text).replace(/\/[^\s"']{4,}/g, "/…");
    return {
      channel,
      failure: `HTTP ${response.status} ${keepStart(redact(said), 120)}`.trim(),
      gone: refusal?.gone,
      retryAfter: refusal?.retryAfter || Number(response.headers.get("Retry-After")) || undefined,
    };
  } catch (error) {
    return { channel, failure: redact(messageOf(error)) };
  }
}
