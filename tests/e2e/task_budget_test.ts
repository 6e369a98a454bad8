import assert from "node:assert/strict";
import { e2e } from "../support/sandbox.ts";

e2e("a task that spends the whole budget and stays open is told", async (box) => {
  box.claude({ stdout: "Error: Exceeded USD budget (1)", exit: 1 });
  box.write("TODO.md", "- [ ] a\n");
  await box.job("j", "claude -p hi", ["--tasks", "TODO.md", "--budget", "1"]);
  assert.equal(box.read("TODO.md"), "- [ ] a\n");
  assert.deepEqual(box.titles, ["job j has spent its budget of $1.00"]);
});
