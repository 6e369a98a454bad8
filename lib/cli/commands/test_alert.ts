import { flush, sendTestAlert } from "../../alert/outbox.ts";
import { wasDelivered } from "../../alert/send.ts";
import { shortPath } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { proxyNotes } from "../../schedule/environment.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";

export const definition = {
  name: "test-alert",
  summary: "Send a test through each alert channel",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard test-alert

Sends a test through the notify script and the webhook, and reports on each.
Exits 1 if neither delivered it.`;

/** Sends a test and prints how each channel did. Says whether any delivered it. */
export async function testAlert(settings: Settings): Promise<boolean> {
  const deliveries = await sendTestAlert(settings);
  for (const { channel, failure } of deliveries) {
    print(`${channel}: ${failure ? `FAILED, ${failure}` : "delivered"}`);
  }
  if (deliveries.length === 0) {
    warn(
      `No alert channel is set up, so nobody was told. Set CLAUDE_GUARD_WEBHOOK_URL, or ` +
        `webhook_url in ${shortPath(settings.configPath)}, or create ${
          shortPath(settings.notifyScript)
        }`,
    );
  }
  const delivered = wasDelivered(deliveries);
  if (delivered) await flush(settings, { retryNow: true });
  return delivered;
}

export function plan(_: Input, settings: Settings): Plan {
  async function run(): Promise<number> {
    const delivered = await testAlert(settings);
    // Or this test would pass where scheduled alerts cannot leave.
    for (const note of proxyNotes()) warn(note);
    return delivered ? 0 : 1;
  }
  return { scope: stateScope(settings), run };
}
