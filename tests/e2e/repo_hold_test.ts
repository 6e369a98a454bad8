// A repository that one job has left half changed is held for all.

import assert from "node:assert/strict";
import { AGENT, untilState } from "../support/agent.ts";
import { conversations, endLimit, jobTitles, meetLimit } from "../support/limit.ts";
import { makeRepository } from "../support/repository.ts";
import { assertHas, e2e, isAlive, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";

const REPO = ["--repo", "."];

async function assertSkipped(box, options, more) {
  const { stdout, stderr } = await box.job("other", "echo ran", options, more);
  assert.equal(stdout, "");
  assertHas(stderr, "SKIPPED job=other reason=repo-held");
}

e2e("no other job starts in a half-changed repository until its job is resumed", async (box) => {
  await makeRepository(box);
  await box.job("j", "touch half; false", REPO);
  assertHas(box.alerts[0], "no other job starts in");
  await assertSkipped(box, ["--repo", box.work], { cwd: box.home });
  await assertSkipped(box, [], { cwd: box.path("sub") });
  assert.equal((await box.job("other", "echo ran", [], { cwd: box.home })).stdout, "ran\n");
  await box.run(["resume", "j"]);
  assert.equal((await box.job("other", "echo ran", REPO)).stdout, "ran\n");
  assert.deepEqual(box.titles, ["job j HELD"]);
});

e2e("another job finds what a killed run has left, before that job fires again", async (box) => {
  await makeRepository(box);
  const job = box.start(["--job", "j", ...REPO, "--", "sh", "-c", PAUSE]);
  await untilCommandRuns(box);
  job.kill("SIGKILL");
  await until(() => !isAlive(box.read("started")));
  await assertSkipped(box, REPO);
  assertHas(box.alerts.at(-1), "job j HELD", "?? started");
});

for (const isHalfChanged of [true, false]) {
  const what = isHalfChanged ? "needs the person for its changes" : "lets go of a clean --repo";
  e2e(`the parked run of a paused job ${what}`, async (box) => {
    await makeRepository(box);
    box.write(".git/info/exclude", isHalfChanged ? "limit\n" : "limit\nsteps\n");
    meetLimit(box, AGENT);
    const line = ["--job", "j", "--catch-up", ...REPO, "--", "claude", "-p", "hi"];
    const job = box.start(line);
    await untilState(box, "waiting");
    job.kill("SIGTERM");
    await job.done;
    await box.run(["pause", "j"]);
    await endLimit(box);
    if (isHalfChanged) await assertSkipped(box, REPO);
    else assert.equal((await box.job("other", "echo ran", REPO)).stdout, "ran\n");
    const needs = isHalfChanged ? "j is held" : "Nothing needs you";
    assertHas((await box.run(["status"])).stdout, needs);

    await box.run(["resume", "j"]);
    await box.run(line);
    assert.deepEqual([conversations(box), jobTitles(box)], [
      "aa",
      isHalfChanged ? ["job j HELD"] : [],
    ]);
  });
}
