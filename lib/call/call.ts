// One guarded call: admit, run, judge, record, alert. A call that an outage cuts short goes round
// again, and continues its conversation.

import { flush, raise } from "../alert/outbox.ts";
import { sleep } from "../base/clock.ts";
import { printError, warn, warnOutputLost } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { Blocker, CallRecord, Checkpoint } from "../db/schema.ts";
import { blockerOf, refusalFields, REFUSED } from "../gate/gate.ts";
import { isReaderGone } from "../process/relay.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { waitBrieflyForDatabase } from "../run/unsaved.ts";
import { admit } from "./admit.ts";
import { alertOfCutCall, cutShortAlert } from "./alerts.ts";
import { type Invocation, invoke } from "./invoke.ts";
import { isLeft, type Judged, judgeInvocation, nextInvocation, restsFirst } from "./judge.ts";
import { nextAfterPaid, recordPaid } from "./paid.ts";
import { recordInvocation, recordOutage, recordRefusal, storedCircuit } from "./record.ts";
import {
  type Admitted,
  beginCall,
  type Call,
  endCall,
  type NextInvocation,
  payerOf,
} from "./request.ts";
import { findSameCall, withSameCallMarks } from "./same_call.ts";
import { TranscriptReader } from "./transcript_reader.ts";
import { invokeTurns } from "./turns.ts";
import { waitWatchOf } from "./wait_watch.ts";

/** An invocation that was cut short, and whose output is still held. */
interface Cut {
  invocation: Invocation;
  record: CallRecord;
}

/** Gives an invocation's record, and how its call goes on, if it does. */
async function recordAndGoOn(
  call: Call,
  next: NextInvocation,
  judged: Judged,
  { paying }: Admitted,
): Promise<{ record: CallRecord; following?: NextInvocation }> {
  if (paying) {
    const { record, keyFailed } = recordPaid(
      call,
      { ...judged, willRetry: restsFirst(next) },
      paying,
    );
    return { record, following: nextAfterPaid(next, { ...judged, keyFailed }) };
  }
  const willRetry = judged.cut?.fate === "continues" ? restsFirst(next) : call.context.willRetry;
  const { record, circuit } = await recordOutage(call.settings, { ...judged, willRetry });
  return { record, following: nextInvocation(call, next, { ...judged, record, circuit }) };
}

/** For an invocation that was cut short. Its script must not go on as if the work were done. */
function failIfExit0({ followed }: Call, invocation: Invocation, what: string): void {
  if (!followed || invocation.code !== 0) return;
  warn(`This call has met ${what}, though claude reports success`);
  invocation.code = 1;
}

function warnIfUncounted({ context, nested }: Call, { cost, kind }: CallRecord): void {
  const hasEndedByItself = kind !== "killed" && kind !== "usage-error";
  if (context.budget === undefined || cost !== undefined || nested || !hasEndedByItself) return;
  warn(
    "This call has not said what it cost, so all that it was given counts against --budget. " +
      "Let it keep its transcript, or give it --output-format json",
  );
}

function isCappedByUs({ context }: Call, { paying }: Admitted): boolean {
  return paying !== undefined || context.budget !== undefined;
}

/** The circuit's alerts name only the cut conversations that are on record. */
async function alertIfCutIsUnsaved(call: Call, checkpoint?: Checkpoint): Promise<void> {
  const { settings, run, job } = call;
  if (!checkpoint || !run || run.isSaved || await waitBrieflyForDatabase(settings, run)) return;
  raise(settings, cutShortAlert(job, checkpoint));
}

async function runInvocations(call: Call): Promise<Exit> {
  const same = await findSameCall(call);
  if (same.blocker) return await refuse(call, same.blocker);
  let next: NextInvocation = { faults: 0, checkpoint: same.checkpoint };
  let cut: Cut | undefined;
  while (true) {
    // 1. Admit
    const admitted = await admit(call, next);
    if ("blocker" in admitted) return await refuse(call, admitted.blocker, cut);
    // 2. Run
    const reader = await TranscriptReader.start(call, next.checkpoint);
    const invocation = call.manyTurns
      ? await invokeTurns(call, reader, admitted)
      : await invoke(call, reader, { ...admitted, after: cut?.invocation.output });
    commitTo(() => passOn(invocation));
    if (invocation.recorded) return await passOn(invocation);
    // 3. Judge
    const judged = judgeInvocation(call, reader, invocation);
    if (judged.verdict.kind === "quota") failIfExit0(call, invocation, "a usage limit");
    if (judged.verdict.kind === "max-budget" && isCappedByUs(call, admitted)) {
      failIfExit0(call, invocation, "its cap");
    }
    // A claude that rejects our way of continuing must leave the caller the failure that it had.
    if (cut && judged.verdict.kind === "usage-error") {
      if (admitted.paying) recordPaid(call, judged, admitted.paying);
      const { circuit } = cut.record;
      const blocker = { reason: "cut-short", circuit, why: "it cannot be continued" };
      return await refuse(call, blocker, cut);
    }
    // 4. Record
    const { record, following } = await recordAndGoOn(call, next, judged, admitted);
    warnIfUncounted(call, record);
    // It may have taken a probe to find the limit.
    if (record.kind === "quota") failIfExit0(call, invocation, "a usage limit");
    const circuit = storedCircuit(call.settings, record.circuit);
    const state = following ? "starting" : isLeft(call, next, judged, circuit) ? "left" : undefined;
    const checkpoint = state && await withSameCallMarks(call, reader.checkpoint!);
    const blocker = circuit && blockerOf(circuit);
    recordInvocation(call, judged, record, state && { state, checkpoint, blocker });
    if (!following && record.cut?.steps) await alertIfCutIsUnsaved(call, reader.checkpoint);
    if (!following) return await passOn(invocation);
    cut = { invocation, record };
    next = { ...following, cutOn: invocation.model, checkpoint: reader.checkpoint };
  }
}

export async function guardedCall(settings: Settings, args: string[]): Promise<Exit> {
  const call = await beginCall(settings, args);
  const exit = await runInvocations(call);
  await endCall(call, exit);
  // 5. Alert
  await flush(settings);
  await waitWatchOf(call).endRunIfUnsafe();
  return exit;
}

/** Lets out what was held back, and gives claude's own status. */
async function passOn({ code, signal, lostOutput, output }: Invocation): Promise<Exit> {
  let lost = lostOutput === "write-failed";
  await output?.release().catch((error) => {
    if (lostOutput || isReaderGone(error)) return;
    warnOutputLost(error);
    lost = true;
  });
  // Without us, claude itself would have met the failed write.
  return { code: lost ? code || 1 : code, signal };
}

/** The job notices within this time that it must end its command. */
const CUT_OFF_SECONDS = 5;

/** A call that was to be continued ends as it would have ended without that. */
async function refuse(call: Call, blocker: Blocker, cut?: Cut): Promise<Exit> {
  const { settings, job, deadline } = call;
  const exit = { code: REFUSED, signal: null };
  if (!cut) {
    commitTo(() => exit);
    printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${refusalFields(blocker)}`);
  }
  const gaveUp = blocker.passes && deadline !== undefined;
  const checkpoint = call.run?.read()?.live?.calls[call.id]?.checkpoint;
  const isOnRecord = blocker.circuit !== undefined && blocker.circuit === cut?.record.circuit;
  if (checkpoint) {
    warn(`This call was cut short. To continue it by hand: ${checkpoint.by_hand}`);
    const isAlertedElsewhere = ["held", "budget"].includes(blocker.reason) ||
      (gaveUp && job !== undefined) ||
      // With --overflow, the circuit's alert has said that it goes on.
      (!payerOf(call) && storedCircuit(settings, cut?.record.circuit));
    if (!isAlertedElsewhere) alertOfCutCall(call, checkpoint);
  }
  recordRefusal(call, blocker, { gaveUp, isOnRecord });
  if (call.run?.read()?.live?.cut_off) {
    // Returning at once would let the script's loop spin on until the job ends it.
    await flush(settings);
    await sleep(CUT_OFF_SECONDS);
  }
  return cut ? await passOn(cut.invocation) : exit;
}
