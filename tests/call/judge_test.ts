import assert from "node:assert/strict";
import { nextInvocation } from "../../lib/call/judge.ts";

const record = { kind: "quota", circuit: "key" };
const LIMIT = { record, circuit: { model: null }, resumable: true, model: null };
const OVERLOAD = { record: { kind: "overloaded" }, resumable: true };
const MAY_WAIT = { settings: {}, context: {}, deadline: Infinity };
const MAY_NOT = { settings: { fallbackModel: "sonnet" }, context: {} };
const OVER_ITS_CAP = { ...OVERLOAD, record: { kind: "max-budget" } };

const TABLE = [
  ["a limit is waited out, however often", MAY_WAIT, 3, LIMIT, { cutBy: "key", faults: 3 }],
  ["not by a call that may not wait", MAY_NOT, 0, LIMIT, undefined],
  ["a fallback needs no wait", MAY_NOT, 0, { ...LIMIT, circuit: { model: "opus" } }, {
    cutBy: "key",
    faults: 0,
  }],
  ["not with no transcript", MAY_WAIT, 0, { ...LIMIT, resumable: false }, undefined],
  ["an overload rests, and longer each time", MAY_WAIT, 1, OVERLOAD, {
    cutBy: undefined,
    faults: 2,
    rest: 10,
  }],
  ["an overload goes on only three times", MAY_WAIT, 3, OVERLOAD, undefined],
  [
    "a limit that could not be stored does not spin",
    MAY_WAIT,
    3,
    { ...LIMIT, circuit: undefined },
    undefined,
  ],
  ["the caller's own cap ends it", MAY_WAIT, 0, OVER_ITS_CAP, undefined],
  ["a share of a budget asks for more", MAY_NOT, 0, { ...OVER_ITS_CAP, hasShare: true }, {
    faults: 0,
  }],
];

for (const [name, call, faults, ended, expected] of TABLE) {
  Deno.test(`going on: ${name}`, () => {
    assert.deepEqual(nextInvocation(call, { faults }, ended), expected);
  });
}
