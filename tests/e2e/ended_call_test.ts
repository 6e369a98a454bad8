// A script's own `timeout` ends a call of which the circuit's alert has said that it goes on.

import assert from "node:assert/strict";
import { untilState } from "../support/agent.ts";
import { conversations, endLimit, jobTitles, meetLimit } from "../support/limit.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

const ENDED = "job j was ENDED while it waited for Claude";
const CALL = "claude -p one & echo $! > call; wait $!";

async function endWaitingCall(box, code) {
  meetLimit(box);
  const job = box.start(["--job", "j", "--catch-up", "--", "sh", "-c", code]);
  await untilState(box, "waiting");
  Deno.kill(Number(box.read("call")), "SIGTERM");
  return job;
}

e2e("the person is told at once, and only once, that the run does not go on", async (box) => {
  await (await endWaitingCall(box, CALL)).done;
  assert.deepEqual(jobTitles(box), [ENDED]);
  assertHas(box.alerts.at(-1), "does not go on by itself", "--timeout", "--resume");
  await endLimit(box);
  assertHas(box.alerts.at(-1), "the same call continues it if that comes again");
  await box.run(["tick"]);
  await box.job("j", CALL, ["--catch-up"]);
  assert.deepEqual([jobTitles(box), conversations(box)], [[ENDED], "aa"]);
});

e2e("they are told at once too if the script goes on to wait in its next call", async (box) => {
  await endWaitingCall(box, `${CALL}; claude -p two`);
  await until(() => box.titles.includes(ENDED));
});
