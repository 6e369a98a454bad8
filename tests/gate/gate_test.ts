import assert from "node:assert/strict";
import { newCircuit, QUOTA } from "../../lib/circuit/state.ts";
import { decideByCircuits } from "../../lib/gate/gate.ts";

const NOW = 10_000;
const account = { id: "default", name: "default login", env: {} };

function circuit(fields = {}) {
  const usual = { account: "default", model: null, reason: QUOTA, opened_at: NOW - 10 };
  return newCircuit({ ...usual, open_until: NOW + 1000, ...fields });
}

const opus = circuit({ model: "opus" });
const old = { opened_at: NOW - 900 };
const [CALL, OPUS_CALL, JOB] = [{ model: null }, { model: "opus" }, {}];
const FALLBACK = { fallbackModel: "sonnet" };

const TABLE = [
  ["a call with nothing open", CALL, [], {}, "run"],
  ["a call after the end", CALL, [circuit({ open_until: NOW })], {}, "run"],
  ["a call under a limit", CALL, [circuit()], {}, "refuse"],
  ["a job under a limit", JOB, [circuit()], {}, "refuse"],
  ["a call when a probe is due", CALL, [circuit(old)], {}, "probe"],
  ["a job when a probe is due", JOB, [circuit(old)], {}, "probe"],
  ["a call once the probe has had its turn", CALL, [circuit(old)], { probed: true }, "refuse"],
  ["a call with probes off", CALL, [circuit(old)], { probeSeconds: 0 }, "refuse"],
  [
    "a call in a pause",
    CALL,
    [circuit(old), circuit({ account: "*", manual: true })],
    {},
    "refuse",
  ],
  ["a call under another account's limit", CALL, [circuit({ account: "b" })], {}, "run"],
  ["a call on the limited model", OPUS_CALL, [opus], {}, "refuse"],
  ["a call on another model", { model: "sonnet" }, [opus], {}, "run"],
  ["a call with a fallback", OPUS_CALL, [opus], FALLBACK, "fall-back"],
  [
    "a call whose fallback is limited",
    OPUS_CALL,
    [opus, circuit({ model: "sonnet" })],
    FALLBACK,
    "refuse",
  ],
  ["a call with a fallback under a limit on all", OPUS_CALL, [circuit()], FALLBACK, "refuse"],
  ["a job under one model's limit", JOB, [opus], {}, "run"],
  ["a job that this limit cut short", { cutBy: "default/opus" }, [opus], {}, "refuse"],
  ["such a job with a fallback", { cutBy: "default/opus" }, [opus], FALLBACK, "fall-back"],
  ["a job that uses another account", { uses: ["b"] }, [circuit()], {}, "run"],
  ["a job under that account's limit", { uses: ["b"] }, [circuit({ account: "b" })], {}, "refuse"],
  [
    "a job that alone can try a login",
    { uses: ["b"] },
    [circuit({ account: "b", reason: "auth", ...old })],
    {},
    "run",
  ],
];

for (const [name, applicant, circuits, { probed, ...rules }, action] of TABLE) {
  Deno.test(`admission: ${name} gets "${action}"`, () => {
    const state = { last_success: 0, circuits, accounts: {}, unknown: {} };
    const situation = { state, now: NOW, rules: { probeSeconds: 900, ...rules }, probed };
    assert.equal(decideByCircuits({ account, ...applicant }, situation).action, action);
  });
}
