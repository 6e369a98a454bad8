import assert from "node:assert/strict";
import { gaugesOf, runsOutEarly } from "../../lib/quota/forecast.ts";
import { DAY, HOUR } from "../support/replies.ts";
import { START, weekOf } from "./week.ts";

/** The first hour at which the alert is due, for someone who uses this much each day from 9 to 18. */
function firstAlert(days) {
  const readings = [];
  for (let [hour, used] = [0, 0]; hour < 7 * 24 && used < 1; hour++) {
    const atWork = hour % 24 > 9 && hour % 24 <= 18 && days[Math.floor(hour / 24)];
    if (atWork) readings.push([hour, used += atWork / 9]);
    if (runsOutEarly(weekOf(...readings), START + hour * HOUR)) return hour;
  }
}

Deno.test("the week runs out where its mean pace leads, or lasts", () => {
  const outAt = (used, hours) => gaugesOf(weekOf([72, used]), START + hours * HOUR)[0].runs_out_at;
  assert.equal(outAt(0.6, 72), START + 5 * DAY);
  assert.equal(outAt(0.4, 72), null);
  assert.equal(outAt(0, 72), null);
  assert.equal(outAt(0.6, 120), null, "two idle days slow the pace");
  assert.equal(outAt(1, 120), START + 3 * DAY);
});

Deno.test("a window that has reset has no gauge", () => {
  assert.deepEqual(gaugesOf(weekOf([72, 0.6]), START + 7 * DAY), []);
});

Deno.test("a pace that ends the week early is told days ahead", () => {
  assert.ok(firstAlert([0.25, 0.25, 0.25, 0.25]) <= 48);
  assert.ok(firstAlert([0.18, 0.18, 0.18, 0.18, 0.18, 0.18]) <= 48);
  assert.ok(firstAlert([0.5, 0.5]) < 40);
});

Deno.test("working days, and one burst among them, are not told", () => {
  for (
    const days of [
      [0.15, 0.15, 0.15, 0.15, 0.15],
      [0.4],
      [0.35, 0.1, 0.1, 0.1, 0.1],
      [0.1, 0.35, 0.1, 0.1, 0.1],
      [0.1, 0.1, 0.35, 0.1, 0.1],
    ]
  ) assert.equal(firstAlert(days), undefined, `${days}`);
});

Deno.test("the first hours of a window are not told", () => {
  assert.equal(runsOutEarly(weekOf([1, 0.1], [6, 0.28]), START + 6 * HOUR), false);
});
