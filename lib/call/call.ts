// One guarded call: admit, run, judge, settle, tell. A call that an outage cuts short goes round
// again, and continues its conversation.

import { flush } from "../alert/outbox.ts";
import { warn } from "../base/output.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { admitLeg } from "./admit_leg.ts";
import { abandon, type Cut, giveUp, passOn } from "./ending.ts";
import { layTrail } from "./following/trail.ts";
import { judgeLeg } from "./judge.ts";
import { refuse } from "./refusal.ts";
import { settleLeg } from "./report.ts";
import type { Request } from "./request.ts";
import { runLeg } from "./run.ts";
import { noteContinued } from "./settle.ts";
import { runTurns } from "./turns.ts";
import { type Leg, nextLeg, restsFirst } from "./waiting/next_leg.ts";

async function runLegs(request: Request): Promise<Exit> {
  let leg: Leg = { faults: 0, progress: request.terms.resume };
  let cut: Cut | undefined;
  while (true) {
    // 1. Admit
    const admitted = await admitLeg(request, leg);
    if ("obstacle" in admitted) {
      const { obstacle } = admitted;
      return cut ? await giveUp(request, cut, obstacle) : refuse(request, obstacle);
    }
    if (leg.progress) await noteContinued(request.settings, leg.progress.conversation.id);
    // 2. Run
    using trail = await layTrail(request, leg.progress);
    const ran = await (request.manyTurns ? runTurns : runLeg)(request, trail, admitted);
    commitTo(() => passOn(ran));
    if (ran.settled) return await passOn(ran);
    // 3. Judge
    const judged = judgeLeg(request, trail, ran);
    // A claude that rejects our way of continuing must leave the caller the failure that it had.
    if (cut && judged.verdict.kind === "usage-error") return await giveUp(request, cut);
    // 4. Settle
    const willRetry = judged.cutShort?.continues ? restsFirst(leg) : request.terms.willRetry;
    const ending = await settleLeg(request, { ...judged, willRetry });
    const next = nextLeg(leg, ending);
    if (request.unrepeatable && request.terms.deadline && ending.circuit) {
      warn(`This call cannot be continued, and so does not wait: ${request.unrepeatable}`);
    }
    if (!next) return await passOn(ran);
    const last = cut = { ran, circuit: ending.circuit, cutShort: judged.cutShort };
    leg = {
      ...next,
      cutOn: ran.model,
      progress: trail.progress,
      abandon: () => abandon(request, last),
    };
  }
}

export async function guardedCall(request: Request): Promise<Exit> {
  const exit = await runLegs(request);
  // 5. Tell
  await flush(request.settings);
  return exit;
}
