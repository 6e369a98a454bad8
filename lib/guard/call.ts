import { flushRaised } from "../alert/outbox.ts";
import { keyOf } from "../circuit/state.ts";
import { currentAccount } from "../claude/account.ts";
import { type Invocation, readArguments, withModel } from "../claude/arguments.ts";
import { locateClaude } from "../claude/locate.ts";
import { judge } from "../claude/verdict.ts";
import { type ChildOptions, type Finished, runInPlace } from "../system/child.ts";
import { now, stopwatch } from "../system/clock.ts";
import { messageOf } from "../system/errors.ts";
import { zonedTime } from "../system/local_time.ts";
import { printError, warn } from "../system/output.ts";
import type { Settings } from "../system/settings.ts";
import type { Exit } from "../system/signals.ts";
import { admit, refusalFields, REFUSED } from "./admit.ts";
import { appendHistory, type CallRecord } from "./history.ts";
import { depth, JOB, oneLevelDown, OWN_CALL, RUN } from "./markers.ts";
import { settle } from "./settle.ts";

/** Deeper than any real nesting of claude in claude. */
const MOST_LEVELS = 8;

/** Whether a call is one that we admit and judge. The others only pass through. */
export function isGuarded({ print, needsQuota }: Invocation): boolean {
  // Without -p, claude is interactive on a terminal and prints anywhere else.
  return needsQuota && (print || !Deno.stdout.isTerminal()) && !Deno.env.get(OWN_CALL);
}

/** Runs the real claude in our place. */
export async function runClaude(
  settings: Settings,
  args: string[],
  output: ChildOptions["output"],
): Promise<Finished> {
  const { path, problem } = locateClaude(settings.realBin);
  if (problem) warn(problem);
  if (!path) return { code: 127, signal: null, stdout: "", stderr: problem ?? "" };
  if (depth() < MOST_LEVELS) {
    return await runInPlace([path, ...args], { output, env: oneLevelDown() });
  }
  warn(
    `Stopped a loop: ${path} has led back to the guard ${MOST_LEVELS} times. ` +
      "Set CLAUDE_REAL_BIN to the real claude, not to a wrapper that calls the guard",
  );
  return { code: 126, signal: null, stdout: "", stderr: "" };
}

/** One guarded call: admit, run, judge, record. The caller sends the alerts that it raised. */
export async function guardedCall(settings: Settings, given: string[]): Promise<Exit> {
  const invocation = readArguments(given);
  const account = await currentAccount(invocation.settings);
  const named = invocation.model || account.env.ANTHROPIC_MODEL ||
    Deno.env.get("ANTHROPIC_MODEL") || null;
  const { circuit, fallback } = await admit(settings, account, named);
  const model = fallback ?? named;
  const [job, run] = [Deno.env.get(JOB), Deno.env.get(RUN)];
  const note = (facts: Pick<CallRecord, "kind"> & Partial<CallRecord>): void => {
    const whose = { account: account.id, model: model ?? undefined, job, run };
    appendHistory(settings, { type: "call", at: now(), ...whose, ...facts });
  };

  if (circuit && !fallback) {
    const fields = refusalFields(circuit.reason, circuit.open_until, circuit.model);
    printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${fields}`);
    note({ kind: "refused", circuit: keyOf(circuit) });
    return { code: REFUSED, signal: null };
  }
  if (circuit) {
    const until = zonedTime(circuit.open_until);
    warn(`${circuit.model} is at its limit until ${until}; running on ${fallback} instead`);
  }

  // A probe may just have ended an outage, and this call may take hours.
  await flushRaised(settings);
  const args = fallback ? withModel(given, fallback) : given;
  const [startedAt, elapsed] = [now(), stopwatch()];
  const finished = await runClaude(settings, args, "relay");
  const { code, signal, lostOutput } = finished;
  try {
    const verdict = judge({ ...finished, args, now: now() });
    if (lostOutput === "reader-gone" && verdict.kind === "unknown") verdict.kind = "killed";
    const facts = { exit: code, seconds: elapsed(), cost: verdict.costUsd ?? undefined };
    const caller = { account: account.id, model };
    const call = { account, caller, startedAt, inJob: run !== undefined, code, verdict };
    const { kind, circuit } = await settle(settings, call);
    note({ kind, ...facts, circuit: circuit && keyOf(circuit) });
  } catch (error) {
    warn(`Cannot record this call: ${messageOf(error)}`);
  }
  // Without us, claude itself would have met the failed write.
  return { code: lostOutput === "write-failed" ? code || 1 : code, signal };
}
