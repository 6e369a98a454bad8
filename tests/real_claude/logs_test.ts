import assert from "node:assert/strict";
import { assertHas, PAUSE, until } from "../support/sandbox.ts";
import { viewOf } from "../support/agent.ts";
import { useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

withClaude("logs shows a text-mode agent's steps, while it runs and after", async (box, api) => {
  api.answer = useTools({
    write: ["Write", { file_path: box.path("notes.md"), content: "private" }],
    wait: ["Bash", { command: "./wait.sh" }],
  });
  box.script("wait.sh", PAUSE);
  const job = box.job("j", "claude -p hi --allowedTools Bash --permission-mode default");
  await until(() => box.read("started"));
  const follower = box.shell('"$GUARD" logs j --follow > followed');
  await until(() => box.read("followed")?.includes("./wait.sh"));
  box.write("go", "");
  await Promise.all([job, follower]);
  for (const text of [box.read("followed"), (await box.run(["logs", "j"])).stdout]) {
    assertHas(text, `Write   ${box.path("notes.md")}`, "denied", "Bash    ./wait.sh", "Done.");
  }
  assert.equal((await viewOf(box, "report")).jobs[0].last_words, "Done.");
});
