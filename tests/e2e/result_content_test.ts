// What a result holds, and that it is not kept once it has left.

import assert from "node:assert/strict";
import { makeRepository } from "../support/repository.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { answering, writing } from "../support/speaking.ts";

e2e("with --json-schema, a result is the output and not a remark before it", async (box) => {
  const use = { type: "tool_use", id: "t", name: "StructuredOutput", input: { mails: 2 } };
  box.claude(writing([
    { type: "assistant", message: { content: [{ type: "text", text: "Let me look." }] } },
    { type: "assistant", message: { content: [use] } },
    { type: "user", toolEndsTurn: true, message: { content: [{ tool_use_id: "t" }] } },
  ], '{"mails":2}'));
  await box.job("j", "claude -p hi", ["--notify"]);
  assertHas(box.alerts[0], 'j has run\n> {\n>   "mails": 2\n> }\n');
});

e2e("a result with no transcript leaves out what the check printed", async (box) => {
  box.claude({ stdout: "Two mails\n" });
  await box.job("j", "claude -p hi", ["--notify", "--check", "echo 12 tests passed"]);
  assertHas(box.alerts[0], "j has run\n> Two mails\nclaude-quota-guard job j RESULT");
});

e2e("a result says that its work has yet to be reviewed", async (box) => {
  await makeRepository(box);
  box.claude(`echo two >> a\n${answering("All moved.")}`);
  await box.job("j", "claude -p hi", ["--notify", "--worktree"]);
  assertHas(box.alerts[0], "It has 1 commit to review, with: claude-quota-guard review j");
});

e2e("a result that has left is not in the database's file", async (box) => {
  box.claude(answering("A private matter. ".repeat(200)));
  await box.job("j", "claude -p hi", ["--notify"]);
  assertHas(box.alerts[0], "A private matter.");
  assert.equal(box.read(box.paths.database).includes("private matter"), false);
});
