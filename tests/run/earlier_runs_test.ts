import assert from "node:assert/strict";
import { usualGap } from "../../lib/job/cadence.ts";
import { delayOf, latestStart, secondsOwed } from "../../lib/run/earlier_runs.ts";

const run = (at, more = {}) => ({ at, state: "running", live: {}, ...more });
const waitingSince = (since) => ({ state: "waiting", wait: { since } });
const parked = (at, since) => run(at, { began_at: at, state: "parked", wait: { since } });
const deferred = (at, waited) => ({ at, state: "deferred", waited });

Deno.test("an earlier run is owed only what it has not had of the time between the firings", () => {
  const later = delayOf(run(100), undefined, 105);
  for (
    const [what, earlier, hours, former] of [
      ["one that has not begun", run(97, waitingSince(97)), 3],
      ["one that began late", run(97, { began_at: 104, waited: 7 }), 2],
      ["a loop of four days", run(4, { began_at: 4, waited: 6 }), 1],
      ["one that still waits", run(4, { began_at: 4, ...waitingSince(98) }), 2],
      ["one that was cut twice", run(90, { began_at: 90, waited: 2, ...waitingSince(99) }), 3],
      ["one that was cut after that firing", run(90, { began_at: 90, ...waitingSince(101) }), 0],
      ["one that has made up for its wait", run(4, { began_at: 4, waited: 3, waits: [[5, 8]] }), 0],
      ["one that took over a loop", run(4, { began_at: 105, waited: 7 }), 2],
      ["one that may continue a parked run", run(103, { live: { place: 95 } }), 5, parked(95, 95)],
      ["one that may continue a loop", run(103, { live: { place: 4 } }), 2, parked(4, 98)],
      ["one that did not continue it", run(103, { live: { place: 4 } }), 0, deferred(4, 7)],
      [
        "a restart that works anew",
        run(4, { live: { place: 4 }, began_at: 103, waited: 4, waits: [[104, 105]] }),
        1,
        deferred(4, 5),
      ],
      ["a later one", run(101, waitingSince(101)), 0],
    ]
  ) assert.equal(secondsOwed(delayOf(earlier, former, 105), later, 105), hours, what);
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
