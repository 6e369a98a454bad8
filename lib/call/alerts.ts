// The alerts of a call that was cut short or cannot be followed, where no circuit's alert says so.

import type { Alert } from "../alert/alert.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { count } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { checkpointsOf } from "../db/run_facts.ts";
import { type Checkpoint, jobKey } from "../db/schema.ts";
import { leftConversationsKey } from "../gate/paying.ts";
import { byHandLines } from "../gate/paying_alerts.ts";
import { type Call, payerOf } from "./request.ts";

export function cutShortAlert(
  job: string | undefined,
  { conversation, by_hand }: Checkpoint,
): Alert {
  const steps = count(conversation.steps, "step");
  return {
    headline: `${job ?? "A call"} was cut short, and cannot go on by itself`,
    needsYou: true,
    title: `${job ? `job ${job}` : "a call"} was CUT SHORT after ${steps}`,
    lines: [
      `It had made ${steps}, which are kept.`,
      `Next: to continue it by hand, run: ${by_hand}`,
    ],
    topic: conversation.id,
  };
}

/** With --overflow, all of a run's calls lose the key at once, so one alert names them all. */
export function alertOfCutCall(call: Call, checkpoint: Checkpoint): void {
  const alert = cutShortAlert(call.job, checkpoint);
  const payer = payerOf(call);
  const run = call.run?.read();
  if (!payer || !run) return raise(call.settings, alert);
  const others = checkpointsOf(run)
    .filter(({ conversation }) => conversation.id !== checkpoint.conversation.id);
  const lines = [...alert.lines, ...byHandLines(others)];
  raiseOnce(call.settings, leftConversationsKey(payer.job, payer.run), { ...alert, lines });
}

/** `claude --bg` exits at once, and its conversation goes on where we cannot see it. */
export function alertOfBackgroundCall(settings: Settings, job: string): void {
  raiseOnce(settings, jobKey(job, "background"), {
    headline: `${job} runs Claude in the background, where the guard cannot see it`,
    needsYou: true,
    title: `job ${job} calls claude --bg, which the guard CANNOT FOLLOW`,
    lines: [
      "Its runs count as ok, and its tasks as done, whatever becomes of that conversation. " +
      "This is told once.",
      "Next: use claude -p in its place.",
    ],
  });
}
