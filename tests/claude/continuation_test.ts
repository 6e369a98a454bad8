import assert from "node:assert/strict";
import {
  continuing,
  continuingByHand,
  earlierResultsIn,
  withEarlierResults,
  withFlag,
} from "../../lib/claude/continuation.ts";

const TABLE = [
  ["-p PROMPT --model opus", "--model opus"],
  ["--allowedTools Read Bash -p PROMPT", "--allowedTools Read Bash"],
  ["-p --allowedTools Read Bash", "--allowedTools Read Bash"],
  ["-p --dangerously-skip-permissions PROMPT", "--dangerously-skip-permissions"],
  ["-p PROMPT --new-flag --new-option=value", "--new-flag --new-option=value"],
  ["-p --verbose PROMPT --thinking disabled", "--verbose --thinking disabled"],
  ["-pcn name PROMPT", "-n name"],
  ["-prold PROMPT", ""],
  ["-p --tools=Read -- PROMPT", "--tools=Read"],
  ["-cp PROMPT --fork-session --session-id x -w tree", ""],
  ["--print --resume old PROMPT --verbose", "--verbose"],
  ["-p PROMPT --max-turns=10 --max-budget-usd 2", "--max-turns 7 --max-budget-usd 1.5"],
];

for (const [given, kept] of TABLE) {
  Deno.test(`"${given}" is continued with "${kept}"`, () => {
    const soFar = { id: "ID", turns: 3, cost: 0.5, waitedSeconds: 9000 };
    const [print, prompt, ...rest] = continuing(given.split(" "), soFar);
    assert.deepEqual([print, rest.join(" ")], ["-p", `--resume ID ${kept}`.trim()]);
    assert.match(prompt, /paused for 2h 30m/);
  });
}

Deno.test("a flag of ours goes before the operands that follow --", () => {
  assert.deepEqual(withFlag(["-p", "--", "-x"], "--a", "b"), ["-p", "--a", "b", "--", "-x"]);
});

Deno.test("the command for a person has all of the call's options, or only opens it", () => {
  const byHand = (...more) =>
    continuingByHand(["-p", "private", "--allowedTools", "Bash", ...more], "ID").join(" ");
  const long = `Bash(rm:*),${"Edit(a),".repeat(30)}`;
  assert.equal(
    byHand("--output-format", "json", "--disallowedTools", long),
    `-p Continue. --resume ID --allowedTools Bash --disallowedTools ${long}`,
  );
  for (
    const more of [
      ["--disallowedTools", long.repeat(3)],
      ["--settings", '{"permissions":{"deny":["Bash(rm:*)"]}}'],
      ["--settings", "/dev/fd/63"],
      ["--append-system-prompt", "Delete nothing"],
      ["--name", "sk-ant-api03-abcdefghijklmnop"],
      ["--input-format", "stream-json"],
      ["--new-option", "value"],
    ]
  ) assert.equal(byHand(...more), "--resume ID", more[0]);
  assert.deepEqual(continuingByHand([], "ID"), ["--resume", "ID"]);
});

Deno.test("json output keeps the answers of every invocation, in order", () => {
  const result = (...earlier_results) => ({ type: "result", result: "last", earlier_results });
  const earlier = earlierResultsIn(JSON.stringify(result("a")));
  for (const wrap of [(event) => event, (event) => [{ type: "system" }, event]]) {
    const output = withEarlierResults(JSON.stringify(wrap(result("b"))), earlier);
    assert.deepEqual(JSON.parse(output), wrap(result("a", "b")));
  }
  assert.equal(withEarlierResults("Not JSON", earlier), "Not JSON");
  assert.equal(withEarlierResults('{ "type": "result" }', []), '{ "type": "result" }');
});
