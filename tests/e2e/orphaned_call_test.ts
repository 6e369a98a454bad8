// A call that waits stays a part of its run, whatever becomes of the script that made it.

import assert from "node:assert/strict";
import { jobsOf, untilState } from "../support/agent.ts";
import { conversations, endLimit, meetLimit, useClock } from "../support/limit.ts";
import { e2e, isAlive, until } from "../support/sandbox.ts";

async function killScriptInWait(box) {
  meetLimit(box);
  const code = "echo $$ > script; claude -p hi > out 2>&1 & echo $! > call; wait";
  const job = box.start(["--job", "j", "--catch-up", "--retry", "--", "sh", "-c", code]);
  await untilState(box, "waiting");
  Deno.kill(Number(box.read("script")), "SIGTERM");
  await until(() => !isAlive(box.read("script")));
  return job;
}

e2e("stop ends a waiting call whose script was killed", async (box) => {
  const job = await killScriptInWait(box);
  await box.run(["stop", "j"]);
  await job.done;
  await until(() => !isAlive(box.read("call")));
  assert.equal((await jobsOf(box))[0].last_result, "stopped");
});

e2e("--retry does not repeat the work of a call whose script was killed", async (box) => {
  const clock = useClock(box);
  const job = await killScriptInWait(box);
  await endLimit(box);
  await clock.during(job.done);
  assert.deepEqual([conversations(box), (await jobsOf(box))[0].last_result], ["aa", "failed"]);
});
