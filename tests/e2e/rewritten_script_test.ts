// A shell reads its script as it goes, so one that was rewritten during a wait must not go on.

import assert from "node:assert/strict";
import { jobsOf, untilState } from "../support/agent.ts";
import { conversations, endLimit, linesOf, meetLimit, useClock } from "../support/limit.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const BODY = "echo mail >> did\nclaude -p hi > answer\necho publish >> did\n";
const COMMENT = `# ${"a long comment ".repeat(4)}\n`;

async function editDuringWait(box, { script, command, edit, options = [] }) {
  const clock = useClock(box);
  meetLimit(box);
  box.script("nightly.sh", script);
  const job = box.start(["--job", "j", "--catch-up", ...options, "--", ...command]);
  await untilState(box, "waiting");
  edit(box.path("nightly.sh"));
  await endLimit(box);
  return await clock.during(job.done);
}

const inPlace = (path) => Deno.writeTextFileSync(path, COMMENT + Deno.readTextFileSync(path));

for (
  const [what, script, command] of [
    ["a bash script", `#!/bin/bash\n${BODY}`, ["./nightly.sh"]],
    ["one that traps TERM", `#!/bin/bash\ntrap : TERM\n${BODY}`, ["./nightly.sh"]],
    ["one below another", BODY, ["sh", "-c", "sh nightly.sh; echo outer >> did"]],
  ]
) {
  e2e(`${what}, rewritten in place, ends once its conversation is finished`, async (box) => {
    const options = ["--then", "echo then >> did"];
    await editDuringWait(box, { script, command, options, edit: inPlace });
    assert.deepEqual([conversations(box), box.read("answer")], ["aa", "Done\n"]);
    assert.deepEqual([linesOf(box, "did"), (await jobsOf(box))[0].last_result], [
      ["mail"],
      "failed",
    ]);
    assertHas(box.alerts.at(-1), "nightly.sh was rewritten", "was not run");
  });
}

e2e("a task whose script is rewritten stays open, and no other task follows", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const options = ["--tasks", "TODO.md"];
  await editDuringWait(box, { script: BODY, command: ["./nightly.sh"], options, edit: inPlace });
  assert.deepEqual([linesOf(box, "did"), box.read("TODO.md")], [
    ["mail"],
    "- [ ] one\n- [ ] two\n",
  ]);
  assertHas(box.alerts.at(-1), "nightly.sh was rewritten");
});

e2e("a script that is saved unchanged, and then by rename, goes on as it was", async (box) => {
  function edit(path) {
    Deno.writeTextFileSync(path, Deno.readTextFileSync(path));
    box.script(path, "exit 1");
  }
  const { code } = await editDuringWait(box, { script: BODY, command: ["./nightly.sh"], edit });
  assert.deepEqual([code, linesOf(box, "did")], [0, ["mail", "publish"]]);
});
