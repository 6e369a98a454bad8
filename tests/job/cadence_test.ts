import assert from "node:assert/strict";
import { newJob } from "../../lib/db/schema.ts";
import { afterFiring, looksHung, overdue } from "../../lib/job/cadence.ts";
import { DAY, HOUR } from "../support/replies.ts";

/** Six in the morning, local time, on Monday 2027-01-04. */
const MONDAY = new Date(2027, 0, 4, 6).getTime() / 1000;

function firedOn(days) {
  return days.map((day) => MONDAY + day * DAY).reduce(afterFiring, newJob("j"));
}

const isOverdue = (job, day, asleep = []) =>
  overdue(job, undefined, MONDAY + day * DAY, asleep) !== undefined;

Deno.test("a weekday job's first weekend is no alarm, and a missed Monday is", () => {
  const job = firedOn([0, 1, 2, 3, 4]);
  assert.deepEqual([isOverdue(job, 7), isOverdue(job, 8)], [false, true]);
});

Deno.test("its later weekends are no alarm either", () => {
  const job = firedOn([0, 1, 2, 3, 4, 7, 8, 9, 10, 11]);
  assert.deepEqual([isOverdue(job, 14), isOverdue(job, 16)], [false, true]);
});

Deno.test("a job that fires at weekends is missed at one", () => {
  assert.equal(isOverdue(firedOn([-2, -1, 0, 1, 2, 3, 4]), 6), true);
});

Deno.test("one long gap is forgotten in time", () => {
  const daily = (length) => [-7, ...Array.from({ length }, (_, day) => day)];
  assert.deepEqual([isOverdue(firedOn(daily(10)), 12), isOverdue(firedOn(daily(40)), 42)], [
    false,
    true,
  ]);
});

Deno.test("a run looks hung past an hour and three times its median, not counting sleep", () => {
  const runs = [HOUR, HOUR, 9 * HOUR].map((seconds) => ({ at: 0, state: "ok", seconds }));
  const run = { at: MONDAY, began_at: MONDAY, state: "running", live: { streaks: {} } };
  assert.equal(looksHung(run, runs, MONDAY + 3 * HOUR, []), false);
  assert.equal(looksHung(run, runs, MONDAY + 4 * HOUR, []), true);
  assert.equal(looksHung(run, runs, MONDAY + 4 * HOUR, [[MONDAY, MONDAY + 2 * HOUR]]), false);
  const looping = { ...run, live: { streaks: { called_at: MONDAY + 9 * HOUR } } };
  assert.equal(looksHung(looping, runs, MONDAY + 9.5 * HOUR, []), false);
  const restarted = { ...run, waited: HOUR, waits: [[MONDAY + 8 * HOUR, MONDAY + 9 * HOUR]] };
  assert.equal(looksHung(restarted, runs, MONDAY + 9.5 * HOUR, []), false);
  assert.equal(looksHung(restarted, runs, MONDAY + 11 * HOUR, []), true);
});
