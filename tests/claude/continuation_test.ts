import assert from "node:assert/strict";
import { continuing, continuingByHand, withFlag } from "../../lib/claude/continuation.ts";

const TABLE = [
  ["-p PROMPT --model opus", "--model opus"],
  ["--allowedTools Read Bash -p PROMPT", "--allowedTools Read Bash"],
  ["-p --allowedTools Read Bash", "--allowedTools Read Bash"],
  ["-p --dangerously-skip-permissions PROMPT", "--dangerously-skip-permissions"],
  ["--new-flag value -p PROMPT", "--new-flag value"],
  ["-p --tools=Read -- PROMPT", "--tools=Read"],
  ["-cp PROMPT --fork-session --session-id x -w tree", ""],
  ["--print --resume old PROMPT --verbose", "--verbose"],
  ["-p PROMPT --max-turns=10 --max-budget-usd 2", "--max-turns 7 --max-budget-usd 1.5"],
];

for (const [given, kept] of TABLE) {
  Deno.test(`"${given}" is continued with "${kept}"`, () => {
    const soFar = { id: "ID", turns: 3, cost: 0.5, pausedSeconds: 9000 };
    const [print, prompt, ...rest] = continuing(given.split(" "), soFar);
    assert.deepEqual([print, rest.join(" ")], ["-p", `--resume ID ${kept}`.trim()]);
    assert.match(prompt, /paused for 2h 30m/);
  });
}

Deno.test("a flag of ours goes before the operands that follow --", () => {
  assert.deepEqual(withFlag(["-p", "--", "-x"], "--a", "b"), ["-p", "--a", "b", "--", "-x"]);
});

Deno.test("the command for a person holds no prompt, secret or output format", () => {
  const args = ["-p", "private", "--append-system-prompt", "private", "--output-format", "json"];
  const more = [
    "--settings",
    '{"env":{}}',
    "--name",
    "sk-ant-api03-abcdefghijklmnop",
    "--model",
    "opus",
  ];
  assert.equal(
    continuingByHand([...args, ...more], "ID").join(" "),
    "-p Continue. --resume ID --model opus",
  );
});
