import assert from "node:assert/strict";
import { usualGap } from "../../lib/job/cadence.ts";
import { latestStart, secondsOwed } from "../../lib/run/earlier_runs.ts";

const run = (at, more = {}) => ({ at, state: "running", live: {}, ...more });
const waitingSince = (since) => ({ state: "waiting", wait: { since } });

Deno.test("an earlier run is owed only the time that it lost before the later one fired", () => {
  const later = run(100);
  for (
    const [what, earlier, hours] of [
      ["one that has not begun", run(97, waitingSince(97)), 3],
      ["one that began late", run(97, { began_at: 104 }), 3],
      ["a loop of four days", run(4, { began_at: 4, waits: [[99, 101]] }), 1],
      ["one that still waits", run(4, { began_at: 4, ...waitingSince(98) }), 2],
      ["one that was cut twice", run(90, { began_at: 90, waits: [[91, 93], [99, 105]] }), 3],
      ["one that was cut after that firing", run(90, { began_at: 90, waits: [[101, 105]] }), 0],
      ["one that stands in for a parked run", run(103, { live: { place: 95 } }), 5],
      ["a later one", run(101, waitingSince(101)), 0],
    ]
  ) assert.equal(secondsOwed(earlier, later, 105), hours, what);
});

Deno.test("a late run leaves the line in time for its job's next firing", () => {
  for (
    const [cadence, now, expected] of [
      [undefined, 10, Infinity],
      [{ every: 24 }, 10, 18],
      [{ every: 24, takes: 1 }, 23, 18],
      [{ every: 24, takes: 9 }, 10, 15],
      [{ every: 24 }, 50, 66],
    ]
  ) assert.equal(latestStart(run(0, { live: { cadence } }), now), expected);
});

Deno.test("a job that rests at weekends usually fires again after a day", () => {
  const week = [0, 1, 2, 3, 4, 7].map((at) => ({ at }));
  assert.equal(usualGap({ gaps: [] }, 3, week), 1);
  assert.equal(usualGap({ gaps: [] }, 3, week.slice(0, 2)), 3);
  assert.equal(usualGap({ gaps: [[7, 1]] }, undefined, []), 1);
  assert.equal(usualGap({ gaps: [] }, undefined, []), undefined);
});
