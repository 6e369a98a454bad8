import assert from "node:assert/strict";
import { DAY, HOUR } from "../../lib/base/clock.ts";
import { ANSWER } from "../../scripts/bench/replay/agent/setup.ts";
import { isOutlasted, repeatsByRun, whyNeedless } from "../../scripts/bench/replay/daily.ts";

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

Deno.test("a call is begun on the key needlessly if the plan would serve within 15 minutes", () => {
  const why = (hour, { since = hour, reset = 2 } = {}) =>
    whyNeedless([{ ...outage(1, 2), reset: reset * HOUR }], OPUS, {
      at: hour * HOUR,
      since: since * HOUR,
    });
  assert.deepEqual([why(1.75), why(1.8), why(2)], [undefined, "needless", "needless"]);
  assert.equal(why(2, { since: 1.5 }), undefined);
  assert.equal(why(1.8, { reset: 4 }), "unforeseeable");
});
