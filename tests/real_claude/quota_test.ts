import assert from "node:assert/strict";
import { assertHas } from "../support/sandbox.ts";
import { hoursFromNow, say } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

function answerWith(fields) {
  const headers = Object.entries(fields)
    .map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, String(value)]);
  return say("OK", Object.fromEntries(headers));
}

withClaude("a probe reads both windows, and --spare goes by them", async (box, api) => {
  const [session, week] = [hoursFromNow(3), hoursFromNow(84)];
  api.answer = answerWith({
    "status": "allowed",
    "5h-utilization": 0.05,
    "5h-reset": session,
    "7d-utilization": 0.6,
    "7d-reset": week,
  });
  assertHas((await box.job("backlog", "echo ran", ["--spare"])).stderr, "reason=no-spare");
  const { windows } = JSON.parse((await box.run(["usage", "--json"])).stdout);
  assert.deepEqual(windows.map(({ utilization, resets_at }) => [utilization, resets_at]), [
    [0.05, session],
    [0.6, week],
  ]);
});

withClaude("tick finds the extra usage that a plain call does not report", async (box, api) => {
  const reset = hoursFromNow(2);
  api.answer = answerWith({
    "status": "rejected",
    reset,
    "representative-claim": "five_hour",
    "overage-status": "allowed",
    "5h-utilization": 1,
    "5h-reset": reset,
  });
  assert.equal((await box.call()).stdout, "OK\n");
  await box.run(["tick"]);
  assert.equal(box.titles.filter((title) => /EXTRA USAGE|WARNING/.test(title)).length, 1);
  assertHas(box.titles.join(), "EXTRA USAGE has begun");
});
