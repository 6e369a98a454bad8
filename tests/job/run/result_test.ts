import assert from "node:assert/strict";
import { resultOf } from "../../../lib/job/run/result.ts";

const OK = { kind: "ok" };
const LIMIT = { kind: "quota", circuit: "default/all" };
const DENIED = { kind: "ok", denied: ["Write"], writeDenied: true };
const refused = (reason, passes) => ({
  kind: "refused",
  heldBack: { reason, why: reason, passes },
});
const FAILING = { succeeded: false, ending: "exit 1" };

const TABLE = [
  ["exit 0 with no call", {}, "ok"],
  ["exit 1 with no call", FAILING, "failed"],
  ["exit 1 after a good call", { ...FAILING, calls: [OK] }, "failed"],
  ["a swallowed failure", { calls: [OK, { kind: "max-turns" }] }, "failed"],
  ["a failure and then a good call", { calls: [{ kind: "unknown" }, OK] }, "ok"],
  ["a swallowed limit", { calls: [OK, LIMIT] }, "deferred"],
  ["a limit and then a timeout", { ...FAILING, endedByUs: true, calls: [LIMIT] }, "deferred"],
  ["a refusal", { ...FAILING, calls: [{ ...LIMIT, kind: "refused" }] }, "deferred"],
  ["a limit that only a probe showed", { ...FAILING, suspected: "default/all" }, "deferred"],
  ["an overload", { ...FAILING, calls: [{ kind: "overloaded" }] }, "failed", { transient: true }],
  ["an overload and then a timeout", {
    ...FAILING,
    endedByUs: true,
    calls: [{ kind: "overloaded" }],
  }, "failed"],
  ["a call that could not be noted", { unnoted: true }, "failed", { transient: true }],
  ["a denied write", { calls: [DENIED] }, "ok"],
  ["a task's denied write", { calls: [DENIED], isTask: true }, "failed"],
  [
    "a task that wrote all the same",
    { calls: [DENIED, { ...OK, wrote: true }], isTask: true },
    "ok",
  ],
  ["a call that yields", { calls: [OK, refused("yield", true)] }, "deferred"],
  ["a spent budget", { calls: [OK, refused("budget")] }, "failed"],
  [
    "a task on the last of the budget",
    { calls: [{ kind: "max-budget" }], spentBefore: true },
    "deferred",
  ],
  ["a runaway", { calls: [OK, refused("held")] }, "deferred", { hold: "held" }],
];

for (const [name, evidence, result, more] of TABLE) {
  Deno.test(`a run's result: ${name} is ${result}`, () => {
    const usual = { ending: "exit 0", succeeded: true, calls: [] };
    const { result: given, transient, hold } = resultOf({ ...usual, ...evidence });
    const expected = { result, transient: false, hold: undefined, ...more };
    assert.deepEqual({ result: given, transient, hold }, expected);
  });
}
