// The two ways in which a call ends for its caller: with claude's own output, or with a refusal.

import { flush } from "../alert/outbox.ts";
import { sleep } from "../base/clock.ts";
import { printError, warn, warnOutputLost } from "../base/output.ts";
import { canContinueByHand } from "../db/run_facts.ts";
import { type Blocker, type CallRecord, TAKEN_FURTHER } from "../db/schema.ts";
import { refusalFields, REFUSED } from "../gate/gate.ts";
import { isReaderGone } from "../process/relay.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { alertOfCutCall } from "./alerts.ts";
import type { Invocation } from "./invoke.ts";
import { storedCircuit } from "./outage.ts";
import { recordRefusal } from "./record.ts";
import { type Call, payerOf } from "./request.ts";

/** An invocation that was cut short, and whose output is still held. */
export interface CutInvocation {
  invocation: Invocation;
  record: CallRecord;
}

/** Lets out what was held back, and gives claude's own status. */
export async function passOn({ code, signal, lostOutput, output }: Invocation): Promise<Exit> {
  let lost = lostOutput === "write-failed";
  await output?.release().catch((error) => {
    if (lostOutput || isReaderGone(error)) return;
    warnOutputLost(error);
    lost = true;
  });
  // Without us, claude itself would have met the failed write.
  return { code: lost ? code || 1 : code, signal };
}

/** A job notices within this time that it must end its command. */
const CUT_OFF_SECONDS = 5;

/** Exits 75. But a call that was `cut` short earlier ends with that invocation's output and status. */
export async function refuse(call: Call, blocker: Blocker, cut?: CutInvocation): Promise<Exit> {
  const { settings, job, deadline } = call;
  const exit = { code: REFUSED, signal: null };
  if (!cut) {
    commitTo(() => exit);
    printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${refusalFields(blocker)}`);
  }
  const gaveUp = blocker.passes && deadline !== undefined;
  const checkpoint = call.run?.read()?.live?.calls[call.id]?.checkpoint;
  const isOnRecord = blocker.circuit !== undefined && blocker.circuit === cut?.record.circuit;
  // With --worktree the work is set aside, and the job alerts of that itself.
  if (checkpoint && canContinueByHand(checkpoint) && blocker.reason !== TAKEN_FURTHER) {
    warn(`This call was cut short. To continue it by hand: ${checkpoint.by_hand}`);
    const isAlertedByJob = ["held", "budget"].includes(blocker.reason) ||
      (gaveUp && job !== undefined);
    // With --overflow, the circuit's alert has said that the call goes on, which is no longer true.
    const isAlertedByCircuit = !payerOf(call) &&
      storedCircuit(settings, cut?.record.circuit) !== undefined;
    if (!isAlertedByJob && !isAlertedByCircuit) alertOfCutCall(call, checkpoint);
  }
  recordRefusal(call, blocker, { gaveUp, isOnRecord });
  if (call.run?.read()?.live?.cut_off) {
    // Returning at once would let the script's loop spin on until the job ends it.
    await flush(settings);
    await sleep(CUT_OFF_SECONDS);
  }
  return cut ? await passOn(cut.invocation) : exit;
}
