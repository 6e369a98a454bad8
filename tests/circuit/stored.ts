// Reads and writes a sandbox's circuit file, with no start of the guard.

import { decodeState, encodeState, statusJson } from "../../lib/circuit/file.ts";
import { step } from "../../lib/circuit/machine.ts";
import { observations, outageIn } from "../../lib/circuit/own_call.ts";
import { judge } from "../../lib/claude/verdict.ts";

const RULES = { cooldownSeconds: 21600, failureThreshold: 3, failureWindowSeconds: 600 };

/** What `--status` would print. */
export function statusOf(box, now = box.now) {
  return statusJson(decodeState(JSON.parse(box.read(box.stateFile) ?? "{}"), now), now);
}

/** Stores the circuit that a call on the default login opens with this reply. No alert is sent. */
export function storeOutage(box, { stdout, exit: code }, model = null) {
  const { now } = box;
  const verdict = judge({ args: ["-p", "hi"], code, signal: null, stdout, stderr: "", now });
  const caller = { account: "default", model };
  const events = [
    ...observations({ id: "default", name: "default login" }, verdict),
    { type: "outage", caller, startedAt: now, outage: outageIn(verdict) },
  ];
  const { state } = step(decodeState({}, now), events, { now, rules: RULES });
  box.write(box.stateFile, JSON.stringify(encodeState(state, now)), 0o600);
}
