// Ordinary set-ups write in a work tree while a run waits, and that is nobody's change.

import assert from "node:assert/strict";
import { untilState } from "../support/agent.ts";
import { conversations, endLimit, jobTitles, meetLimit, useClock } from "../support/limit.ts";
import { makeRepository, sh } from "../support/repository.ts";
import { e2e, until } from "../support/sandbox.ts";

async function assertGoesOn(box, clock) {
  await endLimit(box);
  await clock.during(until(() => jobTitles(box).length > 0 || conversations(box) === "aa"));
  assert.deepEqual(jobTitles(box), []);
}

e2e("in a home that is a repository, only the tracked files count", async (box) => {
  await sh(box, "git init -q", box.home);
  const clock = useClock(box);
  box.work = box.home;
  meetLimit(box);
  box.start(["--job", "j", "--catch-up", "--", "sh", "-c", "claude -p hi; true"]);
  await untilState(box, "waiting");
  box.write(".bash_history", "ls");
  await assertGoesOn(box, clock);
});

e2e("the logs that tee writes, in the script and around the job, are no change", async (box) => {
  await makeRepository(box);
  box.write(".git/info/exclude", "limit\nsteps\n");
  const clock = useClock(box);
  meetLimit(box);
  const script = box.script(
    "../script",
    `#!/bin/bash
    exec 2> >(tee -a errors.log >&2)
    (until [ -f ../speak ]; do sleep 0.05; done; echo late; echo late >&2) &
    claude -p hi`,
  );
  const fire = (log) => box.shell(`"$GUARD" --job j --catch-up -- ${script} 2>&1 | tee -a ${log}`);
  const job = fire("monday.log");
  await untilState(box, "waiting");
  box.write("../speak", "");
  await until(() => box.read("errors.log")?.includes("late"));
  await fire("tuesday.log");
  await assertGoesOn(box, clock);
  await clock.during(job);
});

e2e("after a reboot, the logs of a job and its call leave it the same call", async (box) => {
  await makeRepository(box);
  box.write(".git/info/exclude", "limit\nsteps\n");
  meetLimit(box);
  const code = "echo $$ > ../call; exec claude -p hi 2> call.log";
  const line = `echo $$ > ../job; exec "$GUARD" --job j --catch-up -- sh -c '${code}' >> job.log`;
  const first = box.shell(line);
  await untilState(box, "waiting");
  Deno.kill(Number(box.read("../job")), "SIGTERM");
  await first;
  await sh(box, "echo skipped >> job.log");
  await endLimit(box);
  await box.shell(line);
  assert.deepEqual([conversations(box), jobTitles(box)], ["aa", []]);
});
