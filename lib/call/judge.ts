// Gathers all the evidence on one invocation, and decides whether its call goes on.

import { now } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { AUTH, type Circuit, QUOTA } from "../circuit/state.ts";
import { type Account, isLoginName } from "../claude/account.ts";
import { hasFlag, split } from "../claude/arguments.ts";
import { connectorsNamedIn, connectorsOfferedIn } from "../claude/connectors.ts";
import { setsGoal } from "../claude/goal.ts";
import { isOn } from "../claude/surroundings.ts";
import { type CallSpend, hasGap, transcriptLines } from "../claude/transcript.ts";
import type { TranscriptFacts } from "../claude/transcript_facts.ts";
import { type CallEvidence, judge, type Verdict } from "../claude/verdict.ts";
import { describeKind, isTransient } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import type { CutConversation } from "../db/cut_conversations.ts";
import type { CallRecord, Checkpoint } from "../db/schema.ts";
import { stopSignal } from "../process/signals.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import type { Invocation } from "./invoke.ts";
import { type Call, hasScriptsToken, type NextInvocation, payerOf } from "./request.ts";
import type { TranscriptReader } from "./transcript_reader.ts";

/** How often a call goes on after a passing fault, such as an overloaded API. */
const MOST_FAULTS = 3;
/** Claude has already retried for minutes, so the first rest is short. */
export const FIRST_REST_SECONDS = 5;

export interface Judged {
  account: Account;
  model: string | null;
  /** False if a skill, an agent or an earlier conversation may have chosen another model. */
  modelIsSure?: boolean;
  job?: string;
  /** The run of the job that made it. */
  jobRun?: string;
  startedAt: number;
  seconds: number;
  /** Absent where we saw no process end. */
  exit?: number;
  verdict: Verdict;
  spend: CallSpend;
  facts?: TranscriptFacts;
  checkpoint?: Checkpoint;
  /** Whether its conversation can be taken up, with nothing of the failure printed. */
  resumable?: boolean;
  /** Whether its cap was only a share of the money, so that it may be given more. */
  hasShare?: boolean;
  /** What an outage's alert says of it, should it turn out to have met one. */
  cut?: CutConversation;
  /** The key of a circuit that an earlier turn met, and that this began after. */
  after?: string;
  /** Its job will try again after a passing fault, which a circuit must not prevent. */
  willRetry?: boolean;
}

/** An invocation that meets a model's limit on the fallback model would meet it there again. */
function canFallBack({ fallbackModel }: Settings, model: string | null): boolean {
  return fallbackModel !== undefined && fallbackModel !== model;
}

/** Whether the call has a way past the outage that it has met: another model, a wait, or the key. */
function hasWayOn(call: Call, judged: Judged): boolean {
  const { settings, deadline = 0 } = call;
  const { kind, model, resetsAt, wrappedUp } = judged.verdict;
  if (model !== null && canFallBack(settings, judged.model)) return true;
  const hasTimeToWait = deadline > (resetsAt ?? now());
  if (hasTimeToWait && !(kind === AUTH && hasScriptsToken(call))) return true;
  const isPlansLimit = resetsAt !== null || Boolean(wrappedUp);
  return isPlansLimit && payerOf(call) !== undefined;
}

function cutOf(call: Call, judged: Judged): CutConversation | undefined {
  const { job, deadline, continuable, manyTurns } = call;
  const { verdict: { turns }, checkpoint, resumable } = judged;
  if (checkpoint) {
    const { conversation: { steps }, by_hand } = checkpoint;
    const goesOn = resumable && hasWayOn(call, judged);
    const inWorktree = isInWorktree(checkpoint.conversation.folder);
    return { job, steps, by_hand, inWorktree, fate: goesOn ? "continues" : "left" };
  }
  // With no transcript, the alert still names a job, unless its call was never going to wait.
  const wasNotToWait = (continuable || manyTurns) && !deadline;
  if (job === undefined || wasNotToWait) return undefined;
  // Each step starts a turn, and so does the prompt.
  return { job, steps: Math.max(0, (turns ?? 0) - 1), by_hand: "", fate: "left" };
}

/** What has become of the call's goal, in this invocation or in one that it continues. */
function goalOf(
  { followed, manyTurns, args }: Call,
  checkpoint?: Checkpoint,
): CallEvidence["goal"] {
  // Each turn is a request of its own.
  if (!followed || manyTurns) return undefined;
  return checkpoint?.goal ?? (setsGoal(args) ? "unseen" : undefined);
}

/**
 * Whether a job's call may have been told to wrap up at a limit without our seeing it. Only a
 * transcript or stream-json shows that, and a call of one turn cannot have been told.
 */
function couldHideWrapUp({ jobRun, account, args, format }: Call, { turns }: Verdict): boolean {
  if (jobRun === undefined || !isLoginName(account.name)) return false;
  const keepsNoTranscript = hasFlag(split(args), "--no-session-persistence") ||
    isOn(Deno.env.get("CLAUDE_CODE_SKIP_PROMPT_HISTORY"));
  return keepsNoTranscript && format !== "stream-json" && turns !== 1;
}

export function judgeInvocation(
  call: Call,
  reader: TranscriptReader,
  invocation: Invocation,
): Judged {
  const { account, modelIsSure, job, jobRun, manyTurns } = call;
  const { model, startedAt, seconds, code, signal, lostOutput, output, hasShare } = invocation;
  const wasContinued = reader.checkpoint !== undefined;
  const facts = reader.read();
  const { checkpoint } = reader;
  const toolsUsed = facts && !manyTurns ? checkpoint?.conversation.steps : undefined;
  const goal = goalOf(call, checkpoint);
  const namesConnector = connectorsNamedIn(split(call.args)).length > 0;
  const connectors = namesConnector && checkpoint
    ? connectorsOfferedIn(checkpoint.transcript)
    : undefined;
  const verdict = judge({
    ...invocation,
    now: now(),
    transcript: facts,
    toolsUsed,
    goal,
    connectors,
  });
  if (verdict.kind === "ok" && couldHideWrapUp(call, verdict)) verdict.needsProbe = true;
  if (lostOutput === "reader-gone" && verdict.kind === "unknown") {
    verdict.kind = "killed";
    verdict.cause = describeKind("killed");
  }
  const wasStopped = stopSignal() !== undefined || signal !== null || code > 128;
  const hasPrompt = facts !== undefined && (facts.prompted || facts.turns > 0 || wasContinued);
  const isOutputIntact = Boolean(output?.mendable) && !lostOutput;
  let resumable = hasPrompt && verdict.kind !== "ok" && isOutputIntact && !wasStopped;
  if (resumable && checkpoint && hasGap(transcriptLines(checkpoint.transcript))) {
    warn("This call cannot be continued: its transcript has a gap, as a full disk leaves");
    resumable = false;
  }
  const judged: Judged = {
    account,
    model,
    modelIsSure,
    job,
    jobRun,
    startedAt,
    seconds,
    exit: code,
    verdict,
    facts,
    checkpoint,
    resumable,
    hasShare,
    spend: reader.count(facts, verdict),
  };
  return { ...judged, cut: cutOf(call, judged) };
}

/** Whether a signal has ended a call that an outage had cut, so that the same call continues it. */
export function isLeft(
  { deadline, mayContinue }: Call,
  before: NextInvocation,
  { verdict, facts }: Judged,
  circuit: Circuit | undefined,
): boolean {
  if (before.checkpoint && verdict.kind === "killed") return true;
  const wouldHaveWaited = mayContinue && deadline !== undefined && circuit !== undefined;
  return wouldHaveWaited && stopSignal() !== undefined && Boolean(facts?.prompted || facts?.turns);
}

/** Whether a passing fault gets a short rest, before it may open a circuit for everyone. */
export function restsFirst({ faults }: NextInvocation): boolean {
  return faults < MOST_FAULTS - 1;
}

/** How the call goes on after a failure, if it does. `circuit` is the failure's, if still open. */
export function nextInvocation(
  { settings, deadline, context, unrepeatable }: Pick<
    Call,
    "settings" | "deadline" | "context" | "unrepeatable"
  >,
  { faults }: NextInvocation,
  ended: Pick<Judged, "resumable" | "hasShare" | "model"> & {
    record: CallRecord;
    circuit?: Circuit;
  },
): NextInvocation | undefined {
  const { record: { kind, circuit: cutBy, login_is_jobs }, circuit, model } = ended;
  if (unrepeatable && deadline && cutBy) {
    warn(`This call cannot be continued, and so does not wait: ${unrepeatable}`);
  }
  if (!ended.resumable || kind === "refused") return undefined;
  if (kind === "max-budget" && ended.hasShare) return { faults };
  if (circuit?.model && canFallBack(settings, model)) return { cutBy, faults };
  const mayOnlyPay = circuit?.reason === QUOTA && context.overflow && deadline === undefined;
  if (mayOnlyPay) return { cutBy, faults };
  // With no circuit, a probe has found that the login works again, as after its token's renewal.
  const isLoggedInAgain = kind === "auth" && !cutBy && !login_is_jobs && faults === 0;
  const isPassingFault = isTransient(kind) || isLoggedInAgain;
  if (deadline === undefined || !(isPassingFault || cutBy)) return undefined;
  if (circuit && !isPassingFault) return { cutBy, faults };
  if (faults >= MOST_FAULTS || (!circuit && deadline <= now())) return undefined;
  const rest = Math.min(FIRST_REST_SECONDS * 2 ** faults, context.retryDelay ?? Infinity);
  return { cutBy, faults: faults + 1, rest: circuit ? 0 : Math.min(rest, deadline - now()) };
}
