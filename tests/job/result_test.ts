import assert from "node:assert/strict";
import { resultOf } from "../../lib/job/attempts/result.ts";

const OK = { kind: "ok" };
const LIMIT = { kind: "quota", circuit: "default/all" };
const DENIED = { kind: "ok", denied: ["Write"], write_denied: true };
const refused = (reason, passes) => ({
  kind: "refused",
  blocker: { reason, why: reason, passes },
});
const FAILING = { succeeded: false, ending: "exit 1" };

const TABLE = [
  ["exit 0 with no call", {}, "ok"],
  ["exit 1 with no call", FAILING, "failed"],
  ["exit 1 after a good call", { ...FAILING, calls: [OK] }, "failed"],
  ["a swallowed failure", { calls: [OK, { kind: "max-turns" }] }, "failed"],
  ["a failure and then a good call", { calls: [{ kind: "unknown" }, OK] }, "ok"],
  ["a wrap-up that looked done, and then a good call", {
    calls: [{ ...LIMIT, looked_done: true }, OK],
  }, "deferred"],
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
  ["a call that could not be noted", { unrecorded: true }, "failed", { transient: true }],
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
  ["a runaway", { calls: [OK, refused("held")] }, "deferred"],
  ["a call that was ended as it waited", { calls: [LIMIT], left: {} }, "deferred"],
  [
    "a task with such a call, though a later one was good",
    { calls: [OK], left: {}, isTask: true },
    "deferred",
  ],
];

for (const [name, evidence, result, more] of TABLE) {
  Deno.test(`a run's result: ${name} is ${result}`, () => {
    const usual = { ending: "exit 0", succeeded: true, calls: [] };
    const { result: given, transient } = resultOf({ ...usual, ...evidence });
    const expected = { result, transient: false, ...more };
    assert.deepEqual({ result: given, transient }, expected);
  });
}
