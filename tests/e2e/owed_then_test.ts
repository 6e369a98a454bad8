// A task that is done is followed by --then, also if its own run never came to that.

import assert from "node:assert/strict";
import { e2e, PAUSE, untilCommandRuns } from "../support/sandbox.ts";

const OPTIONS = ["--tasks", "TODO.md", "--then", "echo >> pushed"];

async function assertThenRunsOnce(box) {
  assert.equal(box.read("pushed"), undefined);
  box.write("TODO.md", "- [x] a\n");
  await box.job("j", "false", OPTIONS);
  await box.job("j", "false", OPTIONS);
  assert.equal(box.read("pushed"), "\n");
}

e2e("--then runs once the task that failed is taken off the list", async (box) => {
  box.write("TODO.md", "- [ ] a\n- [ ] b\n");
  await box.job("j", 'test "$CLAUDE_GUARD_TASK" = a', OPTIONS);
  await assertThenRunsOnce(box);
});

e2e("--then runs for the tasks of a run that was killed", async (box) => {
  box.write("TODO.md", "- [ ] a\n- [ ] b\n");
  const code = `test "$CLAUDE_GUARD_TASK" = a || { ${PAUSE}; }`;
  const job = box.start(["--job", "j", ...OPTIONS, "--", "sh", "-c", code]);
  await untilCommandRuns(box);
  job.kill("SIGKILL");
  await job.done;
  await assertThenRunsOnce(box);
});
