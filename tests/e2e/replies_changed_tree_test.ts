// The buttons of a run that waits because its work tree has changed.

import assert from "node:assert/strict";
import { jobsOf, untilState } from "../support/agent.ts";
import { conversations, endLimit, meetLimit, useClock } from "../support/limit.ts";
import { NEEDS_NTFY, startNtfy } from "../support/ntfy.ts";
import { e2e, until } from "../support/sandbox.ts";

for (const [button, steps, result] of [["Resume", "aa", "ok"], ["Stop", "a", "stopped"]]) {
  e2e(`${button} on the phone decides about a run in a changed tree`, async (box) => {
    const ntfy = await startNtfy(box);
    Object.assign(box.env, { CLAUDE_GUARD_WEBHOOK_KIND: "ntfy", CLAUDE_GUARD_REPLIES: "true" });
    const clock = useClock(box);
    await box.shell("git init -q");
    meetLimit(box);
    const job = box.start(["--job", "j", "--catch-up", "--", "claude", "-p", "hi"]);
    await untilState(box, "waiting");
    await endLimit(box);
    const last = async () => (await ntfy.messages()).at(-1);
    await clock.during(until(async () => (await last()).actions));

    await ntfy.press(await last(), button);
    await box.run(["tick"]);
    await clock.during(job.done);
    assert.deepEqual([conversations(box), (await jobsOf(box))[0].last_result], [steps, result]);
    assert.match((await last()).title, /The run of j (goes on|is stopped)/);
  }, NEEDS_NTFY);
}
