import assert from "node:assert/strict";
import { decideQuota, isReadingDue, needsReading } from "../../lib/quota/policy.ts";
import { demandOf } from "../../scripts/bench/spare/demand.ts";
import { measure, meetsTarget } from "../../scripts/bench/spare/spare.ts";
import { HOUR } from "../support/replies.ts";
import { RESET, START, weekOf } from "./week.ts";

const SPARE = { label: "backlog", spare: true };
const at = (hours) => START + hours * HOUR;
const facts = (hours, quota, calls = []) => ({ quota, calls, now: at(hours) });
const call = (hours, cost) => ({ at: at(hours), cost, job: "backlog" });
const runs = (hours, used) => !decideQuota(SPARE, facts(hours, weekOf([hours, used]))).hold;

function withSession(quota, [hours, utilization], resetHours) {
  return { ...quota, five_hour: [{ at: at(hours), utilization, resets_at: at(resetHours) }] };
}

Deno.test("spare work stays under an even pace, and takes what is about to expire", () => {
  assert.deepEqual([runs(84, 0.3), runs(84, 0.45), runs(6, 0)], [true, false, false]);
  assert.deepEqual([runs(150, 0.9), runs(166, 0.9), runs(167.9, 0.98)], [false, true, false]);
});

Deno.test("a refusal says why, and when the pace will have caught up", () => {
  const { hold, why } = decideQuota(SPARE, facts(84, weekOf([84, 0.5])));
  assert.equal(why, "weekly 50% + 1.5% a run is over the 38% pace line");
  assert.deepEqual([hold.reason, Math.round((hold.until - START) / HOUR)], ["no-spare", 107]);
});

Deno.test("it leaves room in the 5-hour window too", () => {
  const holds = (used, hoursLeft) =>
    decideQuota(SPARE, facts(84, withSession(weekOf([84, 0.1]), [84, used], 84 + hoursLeft))).hold;
  assert.ok(holds(0.6, 4) && holds(0.85, 0.1));
  assert.ok(!holds(0.6, 1) && !holds(0.05, 5));
});

Deno.test("it counts the step's own cost, and the calls since the last reading", () => {
  // $4 moved the week by 2%.
  const [quota, earlier] = [weekOf([82, 0.3], [83, 0.32]), [call(82.5, 4)]];
  const holds = (claim, calls = []) =>
    decideQuota(claim, facts(84, quota, [...earlier, ...calls])).hold;
  assert.ok(!holds(SPARE));
  assert.ok(holds({ ...SPARE, usualCost: 16 }));
  assert.ok(holds(SPARE, [call(83.2, 4), call(83.4, 4), call(83.6, 4)]));
  assert.ok(holds({ label: "backlog", spare: false, yieldAt: 0.35 }, [call(83.2, 8)]));
});

Deno.test("before any rate is learnt, a fast list is stopped by the assumed share", () => {
  const quota = withSession(weekOf([84, 0.1]), [84, 0.05], 89);
  const calls = [call(84.01, 1), call(84.02, 1), call(84.03, 1)];
  const holds = (claim, hours, made) =>
    decideQuota(claim, facts(hours, quota, calls.slice(0, made))).hold;
  assert.ok(!holds(SPARE, 84.05, 1) && holds(SPARE, 84.05, 3));
  // A guess lasts only until the next reading is due, and --yield-at makes none.
  assert.ok(!holds(SPARE, 85, 3) && !holds({ ...SPARE, spare: false, yieldAt: 0.2 }, 84.05, 3));
});

Deno.test("a week that has reset unseen is taken to be empty, and paced from its start", () => {
  const after = (hours) => decideQuota(SPARE, facts(168 + hours, weekOf([160, 0.99]))).hold;
  assert.ok(after(2).until > RESET);
  assert.equal(after(30), undefined);
});

Deno.test("a reading is due only just after a call, in a window that has not ended", () => {
  const quota = withSession(weekOf([80, 0.1]), [80, 0.1], 83);
  const due = (hours, ...calls) => isReadingDue(facts(hours, quota, calls.map((at) => call(at))));
  assert.deepEqual([due(81, 80.9), due(84, 83.9)], [true, true]);
  assert.deepEqual([due(80.4, 80.3), due(81, 80), due(83.1, 82.9), due(90, 84)], [
    false,
    false,
    false,
    false,
  ]);
});

Deno.test("a job probes an idle account only if it has never been read", () => {
  const quota = withSession(weekOf([80, 0.1]), [80, 0.1], 83);
  const asks = (hours, quota) => needsReading(SPARE, facts(hours, quota));
  assert.deepEqual([asks(82, quota), asks(84, quota), asks(200, quota)], [true, false, false]);
  assert.equal(asks(84, weekOf()), true);
});

Deno.test("on weeks that the benchmark does not show, the target is met too", () => {
  const trials = Array.from({ length: 14 }, (_, n) => ({ steps: demandOf(5000 + n, n % 7) }));
  const recipe = measure(trials, { backlog: { spare: false, yieldAt: 0.8 } });
  assert.ok(meetsTarget(measure(trials, { backlog: { spare: true } }), recipe));
});
