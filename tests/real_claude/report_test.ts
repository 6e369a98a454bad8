import assert from "node:assert/strict";
import { viewOf } from "../support/agent.ts";
import { assertHas } from "../support/sandbox.ts";
import { useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

const GIT = "git -c user.name=T -c user.email=t@example.com";

withClaude(
  "the report has an agent's commit, its leftovers and its denied tool",
  async (box, api) => {
    await box.shell("git init -q");
    api.answer = useTools({
      commit: ["Bash", { command: `${GIT} commit -q --allow-empty -m Fix; echo half > draft` }],
      write: ["Write", { file_path: box.path("notes.md"), content: "notes" }],
    }, "Fixed one.\n\n- The other is drafted.");
    await box.job("j", "claude -p hi --allowedTools Bash --permission-mode default");
    const { jobs: [job], needs_you: [need] } = await viewOf(box, "report");
    assert.deepEqual(job.commits.map(({ subject }) => subject), ["Fix"]);
    assert.deepEqual([job.uncommitted.files, job.idle], [1, 0]);
    assert.equal(job.last_words, "Fixed one.\n- The other is drafted.");
    assertHas(need.text, "j was not allowed to use Write");
  },
);
