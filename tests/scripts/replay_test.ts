import assert from "node:assert/strict";
import { DAY, HOUR } from "../../lib/base/clock.ts";
import { ANSWER } from "../../scripts/bench/replay/agent/setup.ts";
import { isOutlasted, repeatsByRun } from "../../scripts/bench/replay/daily.ts";

const OPUS = { model: "opus" };

function outage(fromHour, toHour, trouble = "weekly limit") {
  return { trouble, start: fromHour * HOUR, end: toHour * HOUR };
}

Deno.test("a step that is done again before an answer counts against the run that was cut", () => {
  const [one, two] = ["step 1", "step 2"];
  const repeats = (...lines) => Object.fromEntries(repeatsByRun(lines));
  assert.deepEqual(repeats("run 0", one, two, ANSWER, "run 8", one, two, ANSWER), {});
  assert.deepEqual(repeats("run 0", one, "run 8", one, two, ANSWER), { 0: 1 });
  assert.deepEqual(repeats("run 0", one, two, "run 0", one, two, ANSWER), { 0: 2 });
  assert.deepEqual(repeats("run 0", one, two, "run 8", one, "run 16", one, two), { 0: 2, 8: 1 });
});

Deno.test("only an outage that leaves a run no time before its next firing is a long one", () => {
  assert.ok(isOutlasted([outage(1, 30)], OPUS, 0));
  assert.ok(isOutlasted([outage(0, 5), outage(6, 30)], OPUS, 0));
  assert.ok(!isOutlasted([outage(0, 23.9)], OPUS, 0));
  assert.ok(!isOutlasted([outage(0, 5), outage(20, 30)], OPUS, 0));
  assert.ok(!isOutlasted([outage(1, 30)], OPUS, DAY));
  assert.ok(!isOutlasted([outage(1, 30, "Opus limit")], { model: "haiku" }, 0));
});
