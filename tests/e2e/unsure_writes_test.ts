// A tool may have written though it failed, or though we do not know it.

import assert from "node:assert/strict";
import { untilState, viewOf } from "../support/agent.ts";
import { endLimit, meetLimit } from "../support/limit.ts";
import { SESSION_LIMIT } from "../support/replies.ts";
import { makeRepository } from "../support/repository.ts";
import { e2e, until } from "../support/sandbox.ts";
import { writing } from "../support/speaking.ts";

function using(name, { command, is_error = false }) {
  const use = { type: "tool_use", id: "t", name, input: { command } };
  return [
    { type: "assistant", message: { content: [use] } },
    { type: "user", message: { content: [{ type: "tool_result", tool_use_id: "t", is_error }] } },
  ];
}

const FAILED_COMMAND = using("Bash", { command: "git commit -am Fix && git push", is_error: true });
const DONE = { type: "assistant", message: { content: [{ type: "text", text: "Done" }] } };

for (
  const [name, rows, commits] of [
    ["a command that then fails", FAILED_COMMAND, ["Fix"]],
    ["an MCP tool", using("mcp__git__git_commit", {}), ["Fix"]],
    ["nobody, while an MCP tool only lists", using("mcp__github__list_issues", {}), []],
  ]
) {
  e2e(`the report credits a commit to ${name}`, async (box) => {
    await makeRepository(box, { local: true });
    // The commit must not share its second with the start or the end of the call.
    const commit = "sleep 1; git commit -q --allow-empty -m Fix; sleep 1";
    box.claude(`${commit}\n${writing([...rows, DONE], "Done")}`);
    await box.job("j", "claude -p hi");
    const [job] = (await viewOf(box, "report")).jobs;
    assert.deepEqual(job.commits.map(({ subject }) => subject), commits);
  });
}

e2e("a call whose only write has failed does not go on over a person's edit", async (box) => {
  await makeRepository(box, { local: true });
  meetLimit(box, `echo half >> a\n${writing(FAILED_COMMAND, SESSION_LIMIT.stdout)}\nexit 1`);
  box.start(["--job", "j", "--catch-up", "--", "claude", "-p", "hi"]);
  await untilState(box, "waiting");
  await until(() => box.read(box.paths.database).includes('"left_trees"'));
  box.write("b", "mine\n");
  await endLimit(box);
  await until(() =>
    box.titles.includes("job j: its work tree has CHANGED") || box.calls.length > 1
  );
  assert.equal(box.calls.length, 1);
});
