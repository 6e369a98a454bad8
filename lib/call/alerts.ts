// What the person is told of a conversation that no circuit's alert can speak for.

import type { Alert } from "../alert/alert.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { count } from "../base/text.ts";
import { checkpointsOf } from "../db/run_facts.ts";
import type { Checkpoint } from "../db/schema.ts";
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

/** What keeps one call off the overflow key stops all of its run's, so they are one alert. */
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
