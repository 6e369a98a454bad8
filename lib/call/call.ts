// One guarded call: admit, run, judge, record, alert. A call that an outage cuts short goes round
// again, and continues its conversation.

import { flush, raise } from "../alert/outbox.ts";
import { warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { CallRecord, Checkpoint, OpenCall } from "../db/schema.ts";
import { blockerOf } from "../gate/gate.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { waitBrieflyForDatabase } from "../run/unsaved.ts";
import { admit } from "./admit.ts";
import { cutShortAlert } from "./alerts.ts";
import { type CutInvocation, passOn, refuse } from "./ending.ts";
import { type Invocation, invoke } from "./invoke.ts";
import { isLeft, type Judged, judgeInvocation, nextInvocation, restsFirst } from "./judge.ts";
import { recordOutage, storedCircuit } from "./outage.ts";
import { nextAfterPaid, recordPaid } from "./paid.ts";
import { recordInvocation } from "./record.ts";
import { type Admitted, beginCall, type Call, endCall, type NextInvocation } from "./request.ts";
import { findSameCall, withSameCallMarks } from "./same_call.ts";
import { TranscriptReader } from "./transcript_reader.ts";
import { invokeTurns } from "./turns.ts";
import { waitWatchOf } from "./wait_watch.ts";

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

/** Claude may exit 0 though it was cut short. The script must not take that work for done. */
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

/** A circuit's alert names the cut conversations in the database, so any other needs its own. */
async function alertIfCutIsUnsaved(call: Call, checkpoint?: Checkpoint): Promise<void> {
  const { settings, run, job } = call;
  if (!checkpoint || !run || run.isSaved || await waitBrieflyForDatabase(settings, run)) return;
  raise(settings, cutShortAlert(job, checkpoint));
}

/** What the run keeps of a call after an invocation. Undefined if the call is over for good. */
async function openCallAfter(
  call: Call,
  next: NextInvocation,
  { judged, record, goesOn }: { judged: Judged; record: CallRecord; goesOn: boolean },
): Promise<OpenCall | undefined> {
  const circuit = storedCircuit(call.settings, record.circuit);
  if (!goesOn && !isLeft(call, next, judged, circuit)) return undefined;
  return {
    state: goesOn ? "starting" : "left",
    checkpoint: judged.checkpoint && await withSameCallMarks(call, judged.checkpoint),
    blocker: circuit && blockerOf(circuit),
  };
}

async function runInvocations(call: Call): Promise<Exit> {
  const same = await findSameCall(call);
  if (same.blocker) return await refuse(call, same.blocker);
  let next: NextInvocation = { faults: 0, checkpoint: same.checkpoint };
  let cut: CutInvocation | undefined;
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
    // If claude rejects our flags for continuing, the caller gets the failure that cut it short.
    if (cut && judged.verdict.kind === "usage-error") {
      if (admitted.paying) recordPaid(call, judged, admitted.paying);
      const { circuit } = cut.record;
      const blocker = { reason: "cut-short", circuit, why: "it cannot be continued" };
      return await refuse(call, blocker, cut);
    }
    // 4. Record
    const { record, following } = await recordAndGoOn(call, next, judged, admitted);
    warnIfUncounted(call, record);
    // Recording may run a probe, which finds a limit that the verdict did not show.
    if (record.kind === "quota") failIfExit0(call, invocation, "a usage limit");
    const goesOn = following !== undefined;
    const openCall = await openCallAfter(call, next, { judged, record, goesOn });
    recordInvocation(call, judged, record, openCall);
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
