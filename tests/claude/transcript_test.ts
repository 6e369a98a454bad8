import assert from "node:assert/strict";
import { hasGap } from "../../lib/claude/transcript.ts";

const row = (type, uuid, parentUuid, more) => JSON.stringify({ type, uuid, parentUuid, ...more });
const [PROMPT, CALL, RESULT] = [
  row("user", "a"),
  row("assistant", "b", "a"),
  row("user", "c", "b"),
];
const [LIMIT, TOTALS] = [
  row("assistant", "d", "c", { isApiErrorMessage: true }),
  row("cost-state"),
];

for (
  const [name, lines, gap] of [
    ["ends with its totals", [PROMPT, CALL, RESULT, TOTALS], false],
    ["ends with the API's error", [PROMPT, CALL, RESULT, LIMIT], false],
    ["has a row that is too long to read", [PROMPT, CALL, undefined, LIMIT], false],
    ["lacks a row", [PROMPT, CALL, LIMIT, TOTALS], true],
    ["has a torn row", [PROMPT, CALL, RESULT.slice(0, 9) + TOTALS, TOTALS], true],
    ["stops half way", [PROMPT, CALL, RESULT], true],
    ["stops half way through its second part", [PROMPT, TOTALS, CALL, RESULT], true],
    ["is empty", [], true],
  ]
) {
  Deno.test(`a transcript that ${name} has ${gap ? "a" : "no"} gap`, () => {
    assert.equal(hasGap(lines), gap);
  });
}
