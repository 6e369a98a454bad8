import assert from "node:assert/strict";
import { doneOrNotPrompt, readDoneOrNot } from "../../lib/claude/done_or_not.ts";
import { ROOT } from "../../scripts/run.ts";

Deno.test("only DONE and NOT DONE are answers", () => {
  const cases = {
    "done": ["DONE", "Done.", "**DONE**\n\nIt says that the task is NOT DONE by others."],
    "not-done": ["NOT DONE", " not done\r\n", "`NOT DONE`\nThe tests are missing."],
    undefined: ["", "Perhaps", "DONE or NOT DONE?", "It is NOT DONE, I think", "UNDONE"],
  };
  for (const [expected, answers] of Object.entries(cases)) {
    for (const answer of answers) assert.equal(`${readDoneOrNot(answer)}`, expected, answer);
  }
});

Deno.test("a long task and long last words keep both their ends", () => {
  const long = (name) => `${name} starts${"x".repeat(1e6)}${name} ends`;
  const prompt = doneOrNotPrompt(long("task"), long("words"));
  assert.match(prompt, /task starts[^]*task ends[^]*words starts[^]*words ends/);
  assert.ok(prompt.length < 9000);
});

Deno.test("each labelled ending is given to its last line, and cannot close its own tag", () => {
  const lines = Deno.readTextFileSync(`${ROOT}/tests/fixtures/endings.jsonl`).trim().split("\n");
  for (const { task, last_words, model_label } of lines.map((line) => JSON.parse(line))) {
    const [inside, ...after] = doneOrNotPrompt(task, last_words).split("</last_message>");
    assert.ok(inside.endsWith(`${last_words.split("\n").at(-1)}\n`) && after.length === 1, task);
    assert.ok(readDoneOrNot(model_label), task);
  }
});
