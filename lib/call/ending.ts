// The ways in which a call ends, as its caller sees them.

import { now } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { printError, warn } from "../base/output.ts";
import { appendHistory, type CallRecord } from "../history/append.ts";
import { isReaderGone } from "../process/relay.ts";
import type { Exit } from "../process/signals.ts";
import { type Obstacle, refusalFields, REFUSED } from "./admit.ts";
import { noteOrSignal } from "./ledger.ts";
import type { Request } from "./request.ts";
import type { Ran } from "./run.ts";
import type { CutShort } from "./settle.ts";

/** A leg that was cut short, and whose output is still held. */
export interface Cut {
  ran: Ran;
  circuit?: string;
  cutShort?: CutShort;
}

function noteRefusal(request: Request, obstacle: Obstacle): void {
  const { settings, account, model, job, run, terms, id } = request;
  const { circuit } = obstacle;
  const whose = { account: account.id, model: model ?? undefined, job, run };
  const record: CallRecord = { type: "call", at: now(), ...whose, kind: "refused", circuit };
  appendHistory(settings, record);
  const report = { ...record, heldBack: circuit ? undefined : obstacle };
  noteOrSignal(terms, { type: "ended", call: id, report });
}

export function refuse(request: Request, obstacle: Obstacle): Exit {
  printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${refusalFields(obstacle)}`);
  noteRefusal(request, obstacle);
  return { code: REFUSED, signal: null };
}

/** Lets out what was held back, and gives claude's own status. */
export async function passOn({ code, signal, lostOutput, output }: Ran): Promise<Exit> {
  let lost = lostOutput === "write-failed";
  await output?.release().catch((error) => {
    if (lostOutput || isReaderGone(error)) return;
    warn(`Cannot write to stdout (${messageOf(error)}); some of the output is lost`);
    lost = true;
  });
  // Without us, claude itself would have met the failed write.
  return { code: lost ? code || 1 : code, signal };
}

/** Ends a call that was to be continued as it would have ended without that. */
export async function giveUp(request: Request, cut: Cut, obstacle?: Obstacle): Promise<Exit> {
  const { ran, circuit, cutShort } = cut;
  if (obstacle && obstacle.circuit !== circuit) noteRefusal(request, obstacle);
  if (cutShort) {
    warn(`This call was cut short. To continue it by hand: ${cutShort.command}`);
  }
  return await passOn(ran);
}
