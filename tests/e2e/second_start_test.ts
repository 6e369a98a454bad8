// What a job's command finds when it is started again: by --retry, by `tick`, or in its worktree.

import assert from "node:assert/strict";
import { AGENT, untilState } from "../support/agent.ts";
import { endLimit, meetLimit } from "../support/limit.ts";
import { makeRepository } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";

const JOB = ["--job", "deps", "--worktree", "--land", "--catch-up"];

/** `first` is shell code that claude begins with, in which $ROOT is the person's folder. */
async function limitedRepository(box, first = "") {
  await makeRepository(box);
  const agent = AGENT.replace("[ -f limit ]", () => '[ -f "$ROOT/limit" ]');
  meetLimit(box, `ROOT=${box.work}\n${first}\n${agent}`);
}

async function killInLimit(box, job) {
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await job.done;
  await untilState(box, "parked");
  await endLimit(box);
}

e2e("a call that --retry repeats gets its input again", async (box) => {
  meetLimit(box, `cat >> inputs; ${AGENT}`);
  const call = ["claude", "-p", "hi", "--no-session-persistence"];
  const job = box.start(["--job", "j", "--retry", "--catch-up", "--", ...call], { input: "Mon." });
  await untilState(box, "waiting");
  await endLimit(box);
  assert.deepEqual([(await job.done).code, box.read("inputs")], [0, "Mon.Mon."]);
});

e2e("new input reaches claude, though a parked run's work lay in the worktree", async (box) => {
  await limitedRepository(box, 'cat >> "$ROOT/inputs"');
  const line = [...JOB, "--", "claude", "-p", "hi"];
  await killInLimit(box, box.start(line, { input: "Mon." }));
  const { code } = await box.run(line, { input: "Tue." });
  assert.deepEqual([code, box.read("inputs")], [0, "Mon.Tue."]);
});
