// The steps on either side of a call's run that need more than the stored state.

import { flushRaised } from "../alert/outbox.ts";
import { worthProbing } from "../circuit/probe_timing.ts";
import { type Circuit, keyOf, type State, usableFallback } from "../circuit/state.ts";
import { withModel } from "../claude/arguments.ts";
import { judge } from "../claude/verdict.ts";
import { now } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { zonedTime } from "../base/local_time.ts";
import { warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { Exit } from "../process/signals.ts";
import { circuitsAgainst, noteCall, refuse, type Request } from "./admit.ts";
import { RUN } from "../config/markers.ts";
import { runDueProbes } from "../probe/recovery.ts";
import type { FinishedCall } from "./run.ts";
import { settle } from "./settle.ts";

/** Runs the probes that are due, then gives the call to make. If there is none, it is refused. */
export async function admitAfterProbes(
  settings: Settings,
  request: Request,
): Promise<Request | undefined> {
  const { account, args } = request;
  const toProbe = (state: State): Circuit[] => worthProbing(circuitsAgainst(state, request));
  const state = await runDueProbes(settings, account, toProbe);
  // A probe may just have ended an outage, and this call may take hours.
  await flushRaised(settings);
  const [circuit] = circuitsAgainst(state, request);
  if (!circuit) return request;
  const model = usableFallback(
    state,
    { account: account.id, model: settings.fallbackModel },
    now(),
  );
  if (!model) return void refuse(settings, request, circuit);
  const until = zonedTime(circuit.open_until);
  warn(`${circuit.model} is at its limit until ${until}; running on ${model} instead`);
  return { account, model, args: withModel(args, model) };
}

/** Judges and records a call, and gives the status to end with. */
export async function concludeCall(settings: Settings, call: FinishedCall): Promise<Exit> {
  const { account, model, startedAt, seconds, code, signal, lostOutput } = call;
  try {
    const verdict = judge({ ...call, now: now() });
    if (lostOutput === "reader-gone" && verdict.kind === "unknown") verdict.kind = "killed";
    const [caller, inJob] = [{ account: account.id, model }, Deno.env.has(RUN)];
    const { kind, circuit } = await settle(settings, {
      account,
      caller,
      startedAt,
      inJob,
      code,
      verdict,
    });
    const cost = verdict.costUsd ?? undefined;
    noteCall(settings, call, {
      kind,
      exit: code,
      seconds,
      cost,
      circuit: circuit && keyOf(circuit),
    });
  } catch (error) {
    warn(`Cannot record this call: ${messageOf(error)}`);
  }
  // Without us, claude itself would have met the failed write.
  return { code: lostOutput === "write-failed" ? code || 1 : code, signal };
}
