import assert from "node:assert/strict";
import { nextLeg } from "../../../lib/call/waiting/next_leg.ts";

const LIMIT = { kind: "quota", circuit: "key", stands: true, resumable: true, secondsLeft: 100 };
const OVERLOAD = { ...LIMIT, kind: "overloaded", circuit: undefined, stands: false };

const TABLE = [
  ["a limit is waited out, however often", 3, LIMIT, { cutBy: "key", faults: 3 }],
  ["not with no time left", 0, { ...LIMIT, secondsLeft: 0 }, undefined],
  ["a fallback needs no time", 0, { ...LIMIT, secondsLeft: 0, fallsBack: true }, {
    cutBy: "key",
    faults: 0,
  }],
  ["not with no transcript", 0, { ...LIMIT, resumable: false }, undefined],
  ["an overload rests, and longer each time", 1, OVERLOAD, {
    cutBy: undefined,
    faults: 2,
    rest: 10,
  }],
  ["an overload goes on only three times", 3, OVERLOAD, undefined],
  ["a limit that could not be stored does not spin", 3, { ...LIMIT, stands: false }, undefined],
  ["the caller's own failure ends it", 0, { ...OVERLOAD, kind: "max-turns" }, undefined],
];

for (const [name, faults, ending, expected] of TABLE) {
  Deno.test(`going on: ${name}`, () => assert.deepEqual(nextLeg({ faults }, ending), expected));
}
