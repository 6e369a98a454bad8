import { flush, sendTestAlert } from "../../alert/outbox.ts";
import { collectReplies, replyStore, wayBackOf, whyNoReplies } from "../../alert/replies.ts";
import { wasDelivered } from "../../alert/send.ts";
import type { ReplyTrouble } from "../../alert/webhook.ts";
import { formatDuration, now, wait } from "../../base/clock.ts";
import { shortPath } from "../../base/files.ts";
import { waitForLock } from "../../base/lock.ts";
import { print, warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { proxyNotes } from "../../schedule/environment.ts";
import { forgetStaleOffers } from "../../tick/replies.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";

export const definition = {
  name: "test-alert",
  summary: "Send a test through each alert channel",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard test-alert

Sends a test through the notify script and the webhook, and reports on each.
With replies on, it has a button, and waits a minute for you to press that.
Exits 1 if neither delivered it, or if replies cannot come back.`;

const PRESS_SECONDS = 60;

/** Looks for replies once. What comes for other alerts is stored, and left for the next tick. */
async function look(settings: Settings): Promise<ReplyTrouble | undefined> {
  using lock = await waitForLock(settings.paths.lock("replies"), PRESS_SECONDS);
  if (!lock) return { problem: "a tick is stuck reading them", fix: "try again later" };
  forgetStaleOffers(settings);
  return (await collectReplies(settings, { isTest: true })).trouble;
}

async function whyNoPress(settings: Settings): Promise<ReplyTrouble | undefined> {
  return whyNoReplies(settings) ?? await look(settings) ??
    // If the service cannot be reached, the alert's own failure says so.
    await wayBackOf(settings)!.checkPress?.(new URL(settings.webhookUrl!)).catch(() => undefined);
}

async function awaitPress(settings: Settings, offer: string): Promise<ReplyTrouble | undefined> {
  warn(`Press the button in the test alert. Waiting for ${formatDuration(PRESS_SECONDS)}`);
  const store = replyStore(settings);
  const isAwaited = (): boolean =>
    store.read().offers.some(({ id, reply }) => id === offer && !reply);
  for (const end = now() + PRESS_SECONDS; isAwaited();) {
    if (now() >= end) return void print("replies: no press came back; tick confirms a later one");
    // ntfy allows a request every five seconds, after a burst of 60.
    await wait(2);
    const trouble = await look(settings);
    if (trouble && isAwaited()) return trouble;
  }
  store.update((stored) => stored.offers = stored.offers.filter(({ id }) => id !== offer));
  print("replies: the press came back");
}

/** Sends a test and prints how each channel did. Says whether any delivered it, and how replies did. */
export async function testAlert(
  settings: Settings,
): Promise<{ delivered: boolean; repliesFail: boolean }> {
  let trouble = settings.replies ? await whyNoPress(settings) : undefined;
  const hasButton = settings.replies && !trouble;
  const { deliveries, offer } = await sendTestAlert(settings, { hasButton });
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
  if (offer && !deliveries.at(-1)!.failure) trouble = await awaitPress(settings, offer);
  if (trouble) print(`replies: FAILED, ${trouble.problem}. Fix: ${trouble.fix}`);
  return { delivered, repliesFail: trouble !== undefined };
}

export function plan(_: Input, settings: Settings): Plan {
  async function run(): Promise<number> {
    const { delivered, repliesFail } = await testAlert(settings);
    // Or this test would pass where scheduled alerts cannot leave.
    for (const note of proxyNotes()) warn(note);
    return delivered && !repliesFail ? 0 : 1;
  }
  return { scope: stateScope(settings), run };
}
