// Gathers all the evidence on one leg of a call, from its output and its transcript.

import { now } from "../base/clock.ts";
import { describeKind } from "../claude/wordings.ts";
import { judge, type Verdict } from "../claude/verdict.ts";
import { stopSignal } from "../process/signals.ts";
import { commandToContinue } from "./conversation_words.ts";
import type { Trail } from "./following/trail.ts";
import type { Judged } from "./report.ts";
import type { Request } from "./request.ts";
import type { Ran } from "./run.ts";
import type { CutShort } from "./settle.ts";
import { canFallBack } from "./waiting/next_leg.ts";

/** Whether it is expected to go on, and the process that will wait to. */
function prospects(
  { settings, terms }: Request,
  { model, resetsAt }: Verdict,
  ran: Ran,
  steps: number,
): Pick<CutShort, "continues" | "kept" | "waiter"> {
  const fallsBack = model !== null && canFallBack(settings, ran.model);
  return {
    continues: fallsBack || (terms.deadline ?? 0) > (resetsAt ?? now()),
    kept: terms.keeps && steps > 0,
    waiter: { pid: Deno.pid, owed: terms.outlives ?? false },
  };
}

/** With no transcript, a job that could have gone on is still named. Each step starts a turn. */
function untraced(
  { job, terms, continuable, manyTurns }: Request,
  { turns }: Verdict,
): CutShort | undefined {
  const wantedNone = !continuable && !manyTurns;
  if (job === undefined || !(wantedNone || terms.deadline)) return undefined;
  return { job, steps: Math.max(0, (turns ?? 0) - 1), command: "", continues: false };
}

export function judgeLeg(request: Request, trail: Trail, ran: Ran): Judged {
  const { account, modelIsSure, job, run, manyTurns } = request;
  const { model, startedAt, seconds, code, signal } = ran;
  const wasContinued = trail.progress !== undefined;
  const facts = trail.read();
  const { conversation, transcript, grants } = trail.progress ?? {};
  const verdict = judge({
    ...ran,
    now: now(),
    transcript: facts,
    toolsUsed: facts && !manyTurns ? conversation?.steps : undefined,
  });
  if (ran.lostOutput === "reader-gone" && verdict.kind === "unknown") {
    Object.assign(verdict, { kind: "killed", cause: describeKind("killed") });
  }

  const wasStopped = stopSignal() !== undefined || signal !== null || code > 128;
  const hasPrompt = facts !== undefined && (facts.prompted || facts.turns > 0 || wasContinued);
  const resumable = hasPrompt && Boolean(ran.output?.mendable) && !wasStopped && !ran.lostOutput;
  const cutShort = conversation && {
        job,
        steps: conversation.steps,
        command: commandToContinue(conversation, request.args, grants),
        ...resumable ? prospects(request, verdict, ran, conversation.steps) : { continues: false },
      } || untraced(request, verdict);
  return {
    ...{ account, model, modelIsSure, job, run, startedAt, seconds, exit: code },
    ...{ verdict, facts, conversation, transcript, resumable, cutShort },
    spend: trail.count(facts, verdict),
    progress: cutShort?.kept && verdict.kind !== "ok" ? trail.progress : undefined,
  };
}
