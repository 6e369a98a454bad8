// Gathers all the evidence on one leg of a call, from its output and its transcript.

import { now } from "../base/clock.ts";
import { continuingByHand } from "../claude/continuation.ts";
import { judge, type Verdict } from "../claude/verdict.ts";
import { stopSignal } from "../process/signals.ts";
import { commandIn } from "./conversation_words.ts";
import type { Trail } from "./following/trail.ts";
import type { Judged } from "./report.ts";
import type { Request } from "./request.ts";
import type { Ran } from "./run.ts";

/** Whether the outage is expected to end, or be got round, within the time allowed. */
function willContinue({ settings, terms }: Request, { model, resetsAt }: Verdict): boolean {
  const fallsBack = model !== null && settings.fallbackModel !== undefined;
  return fallsBack || (terms.deadline ?? 0) > (resetsAt ?? now());
}

export function judgeLeg(request: Request, trail: Trail, ran: Ran): Judged {
  const { account, modelIsSure, job, run, format, manyTurns } = request;
  const { model, startedAt, seconds, code, signal } = ran;
  const facts = trail.read();
  const { conversation, transcript } = trail.progress ?? {};
  const verdict = judge({
    ...ran,
    now: now(),
    // Text says less of a failure than the transcript does.
    events: format === "text" ? facts?.failure : ran.events,
    unknownCommand: facts?.unknownCommand,
    toolsUsed: facts && !manyTurns ? conversation?.steps : undefined,
  });
  if (ran.lostOutput === "reader-gone" && verdict.kind === "unknown") verdict.kind = "killed";

  const wasStopped = stopSignal() !== undefined || signal !== null || code > 128;
  const resumable = Boolean(facts?.prompted && ran.output?.mendable) && !wasStopped &&
    !ran.lostOutput;
  const cutShort = conversation && !manyTurns
    ? {
      job,
      steps: conversation.steps,
      command: commandIn(conversation, continuingByHand(request.args, conversation.id)),
      continues: resumable && willContinue(request, verdict),
    }
    : undefined;
  return {
    ...{ account, model, modelIsSure, job, run, startedAt, seconds, exit: code },
    ...{ verdict, facts, conversation, transcript, resumable, cutShort },
    spend: trail.count(facts, verdict),
  };
}
