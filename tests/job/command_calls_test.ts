import assert from "node:assert/strict";
import { endingsIn } from "../../lib/job/attempts/command_calls.ts";

const seen = (call, kind, ms = 1) => ({ call, kind, ms });
const unseen = (call, kind) => ({ call, kind });
const around = (kind, ms) => ({ kind, ms });
const cut = (began_ms, ms) => ({ call: "cut", kind: "quota", circuit: "c", began_ms, ms });
const good = (began_ms, ms) => ({ call: `good-${ms}`, kind: "ok", began_ms, ms });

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
  ["a call that was under way makes up for no cut", [cut(1, 5), good(2, 9)], ["ok", "quota"]],
  ["one that began afterwards does", [cut(1, 5), good(6, 7), good(2, 9)], ["quota", "ok", "ok"]],
  ["and an agent does for its own call", [cut(undefined, 5), good(2, 9)], ["quota", "ok"]],
];

for (const [name, records, kinds] of CASES) {
  Deno.test(name, () => assert.deepEqual(endingsIn(records, false).map(({ kind }) => kind), kinds));
}
