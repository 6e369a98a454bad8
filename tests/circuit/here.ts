// Opens and closes circuits in the test's own process, with their probes and alerts.

import assert from "node:assert/strict";
import { flush } from "../../lib/alert/outbox.ts";
import { now } from "../../lib/base/clock.ts";
import { recordOutage } from "../../lib/call/outage.ts";
import { tryRecord } from "../../lib/circuit/record.ts";
import { callerOf } from "../../lib/claude/account.ts";
import { judge } from "../../lib/claude/verdict.ts";
import { inProcess } from "../support/in_process.ts";

/** The usual deadline for sending is a process's, and would be shared by all the tests of a file. */
const UNHURRIED = { unhurried: true };

/** Gives what `action(settings, caller)` does for `claude -p hi ...args`. */
export function asCaller(box, { args = [], env }, action) {
  const act = async (settings) => action(settings, await callerOf(["-p", "hi", ...args]));
  return inProcess(box, act, { env });
}

/**
 * Judges and records a call that has ended with this reply. A probe goes to the sandbox's claude.
 * Gives the circuit that the call has met, if any.
 */
export function recordCall(box, { stdout = "", stderr = "", exit = 0 }, { job, ...how } = {}) {
  return asCaller(box, how, async (settings, caller) => {
    const args = ["-p", "hi", ...how.args ?? []];
    const verdict = judge({ args, code: exit, signal: null, stdout, stderr, now: now() });
    const call = { ...caller, job, jobRun: job, startedAt: now(), seconds: 0, spend: {} };
    const { circuit } = await recordOutage(settings, { ...call, exit, verdict });
    await flush(settings, UNHURRIED);
    return circuit;
  });
}

function record(box, event) {
  return inProcess(box, async (settings) => {
    assert.ok((await tryRecord(settings, [event])).saved);
    await flush(settings, UNHURRIED);
  });
}

/** As `--open SECONDS pause`. */
export function openCircuit(box, seconds) {
  return record(box, { type: "pause", seconds, reason: "pause" });
}

/** As `--reset`, but it does not look for work trees that have changed. */
export function closeCircuit(box) {
  return record(box, { type: "reset" });
}

/** As `endLimit`, with `closeCircuit`. */
export function liftLimit(box) {
  Deno.removeSync(box.path("limit"));
  return closeCircuit(box);
}
