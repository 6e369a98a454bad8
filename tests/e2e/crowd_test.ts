// scripts/test.ts runs this file alone, since it leaves no core for any other test.

import assert from "node:assert/strict";
import { callsIn } from "../support/agent.ts";
import { OFFLINE, WEEKLY_LIMIT } from "../support/replies.ts";
import { e2e } from "../support/sandbox.ts";

e2e("200 calls at once lose no update, and a limit that 50 meet is told once", async (box) => {
  const atOnce = (length) => Promise.all(Array.from({ length }, () => box.call()));
  box.env.CLAUDE_GUARD_FAILURE_THRESHOLD = "1000";
  box.env.CLAUDE_GUARD_RUN = "in-a-job";
  box.claude(OFFLINE);
  for (const { code, stdout, stderr } of await atOnce(200)) {
    assert.deepEqual([code, stdout, stderr], [1, OFFLINE.stdout, ""]);
  }
  assert.equal((await box.status()).consecutive_failures.length, 200);
  box.claude(WEEKLY_LIMIT);
  await atOnce(50);
  // On a crowded machine, the call that opened the circuit may have had no time left to send.
  await box.run(["tick"]);
  assert.equal(box.alerts.length, 1);
  assert.equal((await callsIn(box)).length, 250);
});
