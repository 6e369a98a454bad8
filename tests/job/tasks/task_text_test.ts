import assert from "node:assert/strict";
import { parseChecklist } from "../../../lib/job/tasks/checklist.ts";
import { TASK_LENGTH, textFor } from "../../../lib/job/tasks/task_text.ts";

const PLAN = `# Plan

Why we do it.

## Task 1: Parser
### Notes
## Task 2: Lexer <!-- draft -->

- [ ] Step 1: Add a test

\`\`\`python
# no heading
def test():
    pass
\`\`\`
<!-- not for the agent -->
Expected: FAIL

- [x] Step 2: Done before

Belongs to step 2.

- [ ] Step 3
  - [ ] first
  - [ ] last

- a plain bullet

Later
=====

Belongs to nobody.

- [ ] Step 4
`;

const HEADINGS = ["# Plan", "## Task 2: Lexer"];

for (const [how, plan] of [["", PLAN], [" in CRLF", `\ufeff${PLAN.replaceAll("\n", "\r\n")}`]]) {
  Deno.test(`an item${how} has the headings above it, and what follows it`, () => {
    const { items } = parseChecklist(plan);
    const code = "```python\n# no heading\ndef test():\n    pass\n```\nExpected: FAIL";
    assert.deepEqual(items.map(({ text, headings, following }) => [text, headings, following]), [
      ["Step 1: Add a test", HEADINGS, code],
      ["Step 2: Done before", HEADINGS, "Belongs to step 2."],
      ["Step 3", HEADINGS, ""],
      ["first", HEADINGS, ""],
      ["last", HEADINGS, "- a plain bullet"],
      ["Step 4", ["Later"], ""],
    ]);
  });
}

const textOf = (list) => textFor({ item: parseChecklist(list).items[0], asked: [] });

Deno.test("a task's own text comes first, and is all that a bare item has", () => {
  assert.match(textOf(PLAN), /^Step 1: Add a test\n\n[^]*Expected: FAIL\n\n.*\n# Plan\n## Task 2/);
  assert.equal(textOf("- [ ] one\n\n- [ ] two\n"), "one");
});

Deno.test("only its own text makes a task too long, and what follows it is cut", () => {
  const long = "語".repeat(TASK_LENGTH + 1);
  assert.equal(textOf(`- [ ] ${long}`), undefined);
  const text = textOf(`- [ ] one\n\n${long}${long}`);
  assert.ok(text.length < TASK_LENGTH + 100 && text.endsWith("too long to give here.)"));
});
