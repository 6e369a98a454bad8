// What the person is told of a conversation that no circuit's alert can speak for.

import type { Alert } from "../alert/alert.ts";
import { count } from "../base/text.ts";
import type { Checkpoint } from "../db/schema.ts";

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

export function unsavedWaitAlert(
  job: string | undefined,
  { conversation, by_hand }: Checkpoint,
): Alert {
  return {
    headline: `${job ?? "A call"} waits for Claude, but its place could not be saved`,
    title: `${job ? `job ${job}` : "a call"} waits UNSAVED`,
    lines: [
      "It goes on by itself, unless it is ended first, as by a restart.",
      `Next: nothing. If it is ended, continue it by hand: ${by_hand}`,
    ],
    topic: conversation.id,
  };
}
