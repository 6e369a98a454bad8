import assert from "node:assert/strict";
import { ROOT } from "../../scripts/run.ts";
import { makeRepository, pushFromElsewhere, sh } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";

e2e("the manual's --then pulls and pushes, though a tracked list was ticked", async (box) => {
  const page = Deno.readTextFileSync(`${ROOT}/docs/reference/checks.md`);
  const [, line] = /^claude-quota-guard (--job backlog[^`]*)```/m.exec(page);
  box.write("TODO.md", "- [ ] Fix it\n");
  box.script("task.sh", 'git commit -q --allow-empty -m "$CLAUDE_GUARD_TASK"');
  await makeRepository(box);
  await pushFromElsewhere(box, "echo two > a");
  await sh(box, `"$GUARD" ${line}`);
  assert.deepEqual(box.alerts, []);
  assert.match(
    await sh(box, "git -C ../remote log --format=%s"),
    /^Tick tasks\nFix it\n.*\nfirst$/,
  );
});
