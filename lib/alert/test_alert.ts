import { statOf } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import { sanitize } from "./alert.ts";
import { countdown, UNHURRIED_SECONDS } from "./allowance.ts";
import type { Delivery } from "./channels/channel.ts";
import { showOnDesktop } from "./channels/desktop.ts";
import { outboxStore } from "./outbox.ts";
import { DESKTOP_SECONDS, send, wasDelivered } from "./send.ts";

/** Sends a test through every channel, and says how each did. */
export async function sendTestAlert(settings: Settings): Promise<Delivery[]> {
  const lines = [`Host: ${Deno.hostname()}`, "Alerts reach you here. There is nothing to do."];
  const alert = sanitize({ title: "test alert", lines, good: true });
  const timeLeft = countdown(UNHURRIED_SECONDS);
  const deliveries = await send(alert, settings, { timeLeft, everyChannel: true });
  const store = outboxStore(settings);
  if (!wasDelivered(deliveries)) await showOnDesktop(alert, DESKTOP_SECONDS);
  else if (statOf(store.path)) {
    await store.update((queue) => {
      if (!deliveries.at(-1)?.failure) delete queue.spared;
      queue.retry_at = 0;
    });
  }
  return deliveries;
}
