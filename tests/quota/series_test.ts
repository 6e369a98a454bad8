import assert from "node:assert/strict";
import * as fc from "fast-check";
import { addStatusLine } from "../../lib/quota/readings.ts";
import { property } from "../support/property.ts";
import { DAY, HOUR } from "../support/replies.ts";
import { RESET, START, weekOf } from "./week.ts";

Deno.test("a reading a minute is thinned to a bounded series that spans the week", () => {
  const minutes = Array.from({ length: 7 * 24 * 60 }, (_, minute) => [minute / 60, minute / 2e4]);
  const { seven_day } = weekOf(...minutes);
  assert.ok(seven_day.length <= 420);
  assert.deepEqual([seven_day[0].at, Math.round(seven_day.at(-1).at)], [START, RESET - 60]);
});

property(
  "a series stays in order and ends with the latest reading, whatever the clock does",
  [fc.array(fc.tuple(fc.nat(160), fc.nat(100).map((points) => points / 100)), { minLength: 1 })],
  (readings) => {
    const { seven_day } = weekOf(...readings);
    assert.ok(seven_day.every(({ at }, index) => index === 0 || at > seven_day[index - 1].at));
    assert.equal(seven_day.at(-1).utilization, readings.at(-1)[1]);
  },
);

Deno.test("an idle terminal's old figures are no news", () => {
  const isNews = (utilization, resetsAt, hours = 50) =>
    addStatusLine(
      weekOf([24, 0.35], [48, 0.58]),
      [{ window: "seven_day", utilization, resetsAt }],
      START + hours * HOUR,
    );
  assert.equal(isNews(0.58, RESET), false);
  assert.equal(isNews(0.35, RESET), false);
  assert.equal(isNews(0.9, START), false, "last week's");
  assert.equal(isNews(0.9, RESET * 1000), false, "no reset is that far off");
  assert.equal(isNews(0.59, RESET), true);
  assert.equal(isNews(0.02, RESET), true, "a count that was reset early");
  assert.equal(isNews(0.01, RESET + 7 * DAY, 170), true);
});
