import assert from "node:assert/strict";
import {
  OFFLINE,
  OK,
  SESSION_LIMIT,
  SESSION_RESET,
  STREAM_JSON,
  streamed,
  withUsage,
} from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";

const YIELD = ["--yield-at", "80%"];

e2e("a window that reaches 90% is told once, with its reset", async (box) => {
  for (const used of [0.89, 0.9, 0.97]) {
    box.claude(withUsage(used));
    await box.call(STREAM_JSON);
  }
  assert.deepEqual(box.titles, ["quota WARNING: 5-hour limit 90% used"]);
  assertHas(box.alerts[0], "Fri Jan 1 15:00");

  const next = { rateLimitType: "five_hour", utilization: 0.95, resetsAt: SESSION_RESET + 18000 };
  box.claude(streamed({}, { type: "rate_limit_event", rate_limit_info: next }));
  box.now = SESSION_RESET + 9000;
  await box.call(STREAM_JSON);
  assert.equal(box.alerts.length, 2);
});

e2e('"rejected" on a successful run is no limit', async (box) => {
  const info = { status: "rejected", rateLimitType: "five_hour", resetsAt: SESSION_RESET };
  box.claude(streamed({}, { type: "rate_limit_event", rate_limit_info: info }));
  await box.call(STREAM_JSON);
  assert.deepEqual([(await box.status()).is_open, box.probes, box.alerts], [false, [], []]);
});

e2e("a low-priority job yields while either window is that full", async (box) => {
  box.claude(withUsage(0.1, 0.85));
  await box.call(STREAM_JSON);
  assertHas((await box.job("low", "echo ran", YIELD)).stderr, "JOB_SKIPPED job=low reason=yield");
  assert.equal((await box.job("high", "echo ran")).stdout, "ran\n");
  assert.deepEqual(box.probes, []);

  box.claude(withUsage(0.1, 0.2));
  box.now += 1801;
  assert.equal((await box.job("low", "echo ran", YIELD)).stdout, "ran\n");
  assert.equal(box.probes.length, 1);
});

e2e("it runs if no reading can be had, and does not ask at every firing", async (box) => {
  box.claude(withUsage(0.85));
  await box.call(STREAM_JSON);
  for (const [index, reply] of [OFFLINE, OK].entries()) {
    box.claude(reply);
    box.now += 1801;
    await repeat(
      2,
      async () => assert.equal((await box.job("low", "echo ran", YIELD)).stdout, "ran\n"),
    );
    assert.equal(box.probes.length, index + 1);
  }
});

e2e("a probe for a reading that meets the limit opens the circuit", async (box) => {
  box.claude(SESSION_LIMIT);
  assertHas((await box.job("low", "echo ran", YIELD)).stderr, "reason=quota-message");
  assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message)"]);
});
