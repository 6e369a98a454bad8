// Calls that have not told their job how they ended by the time that its command exits.

import assert from "node:assert/strict";
import { OK, WEEKLY_LIMIT } from "../support/replies.ts";
import { e2e } from "../support/sandbox.ts";

const LIST = "- [ ] one\n- [ ] two\n";
const TASKS = ["--tasks", "T.md", "--then", "touch then"];
const EMPTIED = "env -i HOME=$HOME PATH=$PATH XDG_CACHE_HOME=$XDG_CACHE_HOME " +
  "CLAUDE_REAL_BIN=$CLAUDE_REAL_BIN CLAUDE_GUARD_NOW=$CLAUDE_GUARD_NOW";
const BACKGROUND = "claude -p hi > out & until [ -f began ]; do sleep 0.02; done; rm began";

e2e("a limit that a call meets with an emptied environment ticks no task", async (box) => {
  box.claude(WEEKLY_LIMIT);
  box.write("T.md", LIST);
  await box.job("j", `${EMPTIED} claude -p hi | cat`, TASKS);
  assert.deepEqual([box.read("T.md"), box.read("then"), box.calls.length], [LIST, undefined, 1]);
});

e2e("a task is judged only when the call that it left running has ended", async (box) => {
  box.write("T.md", LIST);
  box.claude(`touch began; sleep 0.5; echo "${WEEKLY_LIMIT.stdout}"; exit 1`, OK);
  await box.job("j", `{ ${BACKGROUND}; } 2> err`, TASKS);
  assert.deepEqual([box.read("T.md"), box.read("then")], [LIST, undefined]);

  await box.run(["--reset"]);
  box.claude("touch began; sleep 0.3; echo OK");
  await box.job("j", `{ ${BACKGROUND}; } 2> err`, TASKS);
  assert.deepEqual([box.read("T.md"), box.read("then")], [LIST.replaceAll("[ ]", "[x]"), ""]);
});
