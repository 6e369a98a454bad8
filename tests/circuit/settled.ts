// What the guard does once claude has ended, by lib's own functions and with no start of the guard.

import { flush } from "../../lib/alert/outbox.ts";
import { now } from "../../lib/base/clock.ts";
import { recordOutage } from "../../lib/call/outage.ts";
import { callerOf } from "../../lib/claude/account.ts";
import { judge } from "../../lib/claude/verdict.ts";
import { inProcess } from "../support/in_process.ts";

/** Gives what `action(settings, caller)` does for `claude ...args` in the sandbox's work folder. */
export function asCaller(box, { args = [], env = {} }, action) {
  const own = Deno.cwd();
  Deno.chdir(box.work);
  return inProcess(
    { env: { ...box.env, ...env }, now: box.now },
    async (settings) => action(settings, await callerOf(["-p", "hi", ...args])),
  ).finally(() => Deno.chdir(own));
}

/**
 * Judges and records a call that has ended with this reply, and sends its alerts. A probe goes to
 * the sandbox's claude. Gives the circuit that the call has met, if any.
 */
export function settle(box, { stdout = "", stderr = "", exit = 0 }, { job, ...how } = {}) {
  return asCaller(box, how, async (settings, caller) => {
    const args = ["-p", "hi", ...how.args ?? []];
    const verdict = judge({ args, code: exit, signal: null, stdout, stderr, now: now() });
    const call = { ...caller, job, jobRun: job, startedAt: now(), seconds: 0, spend: {} };
    const { circuit } = await recordOutage(settings, { ...call, exit, verdict });
    // Unhurried, since the usual deadline would be shared by all the tests of a file.
    await flush(settings, { unhurried: true });
    return circuit;
  });
}
