// How a call that has run ends, as its caller sees it.

import type { Alert } from "../alert/alert.ts";
import { raise } from "../alert/outbox.ts";
import { warn, warnOutputLost } from "../base/output.ts";
import { count } from "../base/text.ts";
import { isReaderGone } from "../process/relay.ts";
import type { Exit } from "../process/signals.ts";
import type { Obstacle } from "./admit.ts";
import { noteRefusal } from "./refusal.ts";
import type { Request } from "./request.ts";
import type { Ran } from "./run.ts";
import { type CutShort, noteCutShort } from "./settle.ts";

/** A leg that was cut short, and whose output is still held. */
export interface Cut {
  ran: Ran;
  circuit?: string;
  cutShort?: CutShort;
}

/** Lets out what was held back, and gives claude's own status. */
export async function passOn({ code, signal, lostOutput, output }: Ran): Promise<Exit> {
  let lost = lostOutput === "write-failed";
  await output?.release().catch((error) => {
    if (lostOutput || isReaderGone(error)) return;
    warnOutputLost(error);
    lost = true;
  });
  // Without us, claude itself would have met the failed write.
  return { code: lost ? code || 1 : code, signal };
}

function cutShortAlert({ job, steps, command }: CutShort): Alert {
  return {
    title: `${job ? `job ${job}` : "a call"} was CUT SHORT after ${count(steps, "step")}`,
    lines: ["It could not go on by itself.", `Next: to continue it by hand, run: ${command}`],
  };
}

/** Has the closing alert say how to continue it by hand. False if there will be no such alert. */
export async function abandon(
  { settings }: Request,
  { circuit, cutShort }: Cut,
  kept = false,
): Promise<boolean> {
  return circuit !== undefined && cutShort !== undefined &&
    await noteCutShort(settings, circuit, { ...cutShort, continues: false, kept });
}

/** Ends a call that was to be continued as it would have ended without that. */
export async function giveUp(request: Request, cut: Cut, obstacle?: Obstacle): Promise<Exit> {
  const { settings } = request;
  const { ran, circuit, cutShort } = cut;
  const why = obstacle ?? { reason: "cut-short", circuit, why: "it cannot be continued" };
  noteRefusal(request, why, { isNew: why.circuit !== circuit });
  if (cutShort) {
    warn(`This call was cut short. To continue it by hand: ${cutShort.command}`);
    const kept = obstacle?.circuit !== undefined && cutShort.kept;
    const willBeTold = await abandon(request, { ...cut, circuit: why.circuit ?? circuit }, kept);
    // A hold's own alert names the conversation.
    if (!willBeTold && why.reason !== "held") await raise(settings, cutShortAlert(cutShort));
  }
  return await passOn(ran);
}
