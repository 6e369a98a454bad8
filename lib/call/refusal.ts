import { now } from "../base/clock.ts";
import { printError } from "../base/output.ts";
import { appendHistory, type CallRecord } from "../history/append.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { type Obstacle, refusalFields, REFUSED } from "./admit.ts";
import { noteOrSignal } from "./ledger.ts";
import type { Request } from "./request.ts";

export function noteRefusal(request: Request, obstacle: Obstacle, { isNew = true } = {}): void {
  const { settings, account, model, job, run, terms, id } = request;
  const { circuit } = obstacle;
  const whose = { account: account.id, model: model ?? undefined, job, run };
  const record: CallRecord = { type: "call", at: now(), ...whose, kind: "refused", circuit };
  if (isNew) appendHistory(settings, record);
  const report = { ...record, heldBack: circuit ? undefined : obstacle };
  noteOrSignal(terms, { type: "ended", call: id, report });
}

export function refuse(request: Request, obstacle: Obstacle): Exit {
  const exit = { code: REFUSED, signal: null };
  commitTo(() => exit);
  printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${refusalFields(obstacle)}`);
  noteRefusal(request, obstacle);
  return exit;
}
