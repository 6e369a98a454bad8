// A firing that was ended while it waited for Claude is owed: it is started again, or told of.

import { raise } from "../../alert/outbox.ts";
import { MINUTE, zonedTime } from "../../base/clock.ts";
import { count } from "../../base/text.ts";
import { commandToContinue } from "../../call/conversation_words.ts";
import { noteCutShort } from "../../call/settle.ts";
import { keyOf, openCircuits, type State } from "../../circuit/state.ts";
import type { Settings } from "../../config/settings.ts";
import { isPaused } from "../condition.ts";
import { commandFor } from "../condition_words.ts";
import type { Job } from "../state.ts";

/** A scheduler that has been asked starts a job within seconds. */
const RESTART_SECONDS = 4 * MINUTE;

const WHY_NOT = {
  "begun": "Its script had begun, so it is not repeated. With --retry it would be.",
  "late": "The time that --catch-up allows has run out, so it is not started again.",
  "no-entry": "No scheduler could be made to start it again.",
  "fired": "It cannot go on from there, and the job has now fired anew.",
};

export type WhyNot = keyof typeof WHY_NOT;

/** What to do now about a job that is owed and not running. Pure. */
export function dueFor(job: Job, state: State, now: number): "wait" | "restart" | WhyNot {
  const { restart, until, circuit, restarted_at } = job.owed!;
  if (isPaused(job, now)) return "wait";
  if (!restart) return "begun";
  if (restarted_at) return now - restarted_at < RESTART_SECONDS ? "wait" : "no-entry";
  if (now > until) return "late";
  const isStopped = openCircuits(state, now).some((open) => open.manual || keyOf(open) === circuit);
  return isStopped ? "wait" : "restart";
}

export async function tellLost(
  settings: Settings,
  { label, line, owed }: Job,
  why: WhyNot,
): Promise<void> {
  const { at, progress, circuit } = owed!;
  const conversation = progress?.conversation;
  const given = line && why !== "begun" ? line.words.slice(line.words.indexOf("--") + 2) : [];
  const byHand = conversation &&
    commandToContinue(conversation, given, progress?.grants);
  await raise(settings, {
    title: `job ${label} was ENDED while it waited for Claude`,
    lines: [
      `It had waited since ${zonedTime(at)}, when it was killed or the machine stopped.`,
      conversation ? `It was cut short after ${count(conversation.steps, "step")}.` : "",
      WHY_NOT[why],
      byHand
        ? `Next: to continue it by hand, run: ${byHand}`
        : `Next: to run it now: ${commandFor("run", label)}`,
    ],
  });
  if (!circuit || !byHand) return;
  const cutShort = { job: label, steps: conversation.steps, command: byHand, continues: false };
  await noteCutShort(settings, circuit, cutShort);
}
