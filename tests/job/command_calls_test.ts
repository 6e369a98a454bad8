import assert from "node:assert/strict";
import { endingsIn } from "../../lib/job/command_calls.ts";

const seen = (call, kind, ms = 1) => ({ call, kind, ms });
const unseen = (call, kind) => ({ call, kind });
const around = (kind, ms) => ({ kind, ms });

const CASES = [
  ["a call that was continued ends as its last invocation", [seen("a", "quota"), seen("a", "ok")], [
    "ok",
  ]],
  ["so does one whose good end nobody saw", [seen("a", "quota"), unseen("a", "ok")], ["ok"]],
  ["a good end that nobody saw hides no failure", [seen("b", "quota"), unseen("a", "ok")], [
    "ok",
    "quota",
  ]],
  ["a later success hides no killed call", [unseen("a", "killed"), seen("b", "ok")], [
    "ok",
    "killed",
  ]],
  ["a clock that goes back changes no order", [seen("a", "ok", 9), seen("b", "auth", 1)], [
    "ok",
    "auth",
  ]],
  ["a call around the shim is placed by its time", [seen("a", "ok", 9), around("quota", 1)], [
    "quota",
    "ok",
  ]],
];

for (const [name, records, kinds] of CASES) {
  Deno.test(name, () => assert.deepEqual(endingsIn(records, false).map(({ kind }) => kind), kinds));
}
