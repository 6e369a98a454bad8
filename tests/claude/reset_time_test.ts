import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseResetTime } from "../../lib/claude/reset_time.ts";
import { madeOf, property } from "../support/property.ts";

const seconds = (iso) => Date.parse(iso) / 1000;

for (
  const [what, message, now, expected] of [
    ["a bare time in the caller's zone", "resets 8pm", "2027-01-01T12:00Z", "2027-01-01T19:00Z"],
    ["a bare time that is tomorrow", "resets 9am (UTC)", "2027-01-01T12:00Z", "2027-01-02T09:00Z"],
    [
      "one just past, over midnight",
      "resets 11:55pm (UTC)",
      "2027-01-01T00:05Z",
      "2026-12-31T23:55Z",
    ],
    [
      "a weekly one just past",
      "weekly limit · resets 8am (UTC)",
      "2027-01-01T08:10Z",
      "2027-01-01T08:00Z",
    ],
    ["midnight and a weekday", "resets Mon 12:00am", "2027-01-01T12:00Z", "2027-01-03T23:00Z"],
    ["noon with a date", "resets Jan 6 at 12pm (UTC)", "2027-01-01T12:00Z", "2027-01-06T12:00Z"],
    ["a date over New Year", "resets Jan 2, 5am (UTC)", "2026-12-30T12:00Z", "2027-01-02T05:00Z"],
    ["a year", "resets Jan 2, 2028, 5am (Etc/GMT+5)", "2027-01-01T12:00Z", "2028-01-02T10:00Z"],
    [
      "a date after the clocks go forward",
      "resets Mar 29, 9am",
      "2027-03-26T12:00Z",
      "2027-03-29T07:00Z",
    ],
    ["the second of two equal times", "resets 2:30am", "2027-10-31T00:45Z", "2027-10-31T01:30Z"],
    [
      "a spend limit",
      "regain access on 2027-01-06 at 05:00 UTC.",
      "2027-01-01T12:00Z",
      "2027-01-06T05:00Z",
    ],
    [
      "a gateway's",
      "(daily; resets 2027-01-02 00:00 UTC)",
      "2027-01-01T12:00Z",
      "2027-01-02T00:00Z",
    ],
    ["an offset", "resets Jan. 6th, noon UTC+2", "2027-01-01T12:00Z", "2027-01-06T10:00Z"],
    ["an epoch", "usage limit reached|1799211600", "2027-01-01T12:00Z", "2027-01-06T05:00Z"],
    ["a delay", "resets in 2h 30m", "2027-01-01T12:00Z", "2027-01-01T14:30Z"],
  ]
) {
  Deno.test(`it reads ${what}`, () => {
    assert.equal(parseResetTime(message, seconds(now), "Europe/Berlin"), seconds(expected));
  });
}

Deno.test("what states no moment gives none", () => {
  for (
    const message of [
      "limit reached|0",
      "resets Oct 24",
      "resets 25pm",
      "resets 3pm PDT",
      "resets 8am (Mars/Base)",
    ]
  ) {
    assert.equal(parseResetTime(message, seconds("2027-01-01T12:00Z"), "UTC"), null, message);
  }
});

/** A reset as the CLI prints it. */
function printed(at, now, zone) {
  const [then, today] = [at, now].map((time) =>
    Temporal.Instant.fromEpochMilliseconds(time * 1000).toZonedDateTimeISO(zone)
  );
  const month = new Date(2000, then.month - 1).toDateString().slice(4, 7);
  const date = at - now > 86400
    ? `${month} ${then.day}, ${then.year === today.year ? "" : `${then.year}, `}`
    : "";
  const minute = then.minute ? `:${String(then.minute).padStart(2, "0")}` : "";
  return `resets ${date}${then.hour % 12 || 12}${minute}${then.hour < 12 ? "am" : "pm"} (${zone})`;
}

property("any printed reset reads back to its minute", [
  fc.integer({ min: seconds("2026-01-01T00:00Z"), max: seconds("2030-01-01T00:00Z") }),
  fc.oneof(fc.integer({ min: -600, max: 22 * 3600 }), fc.integer({ min: 86401, max: 360 * 86400 })),
  fc.constantFrom("UTC", "America/Los_Angeles", "Asia/Kolkata", "Pacific/Auckland", "Europe/Kyiv"),
], (now, ahead, zone) => {
  const message = printed(now + ahead, now, zone);
  const early = now + ahead - parseResetTime(message, now);
  // In the hour that repeats when the clocks go back, two moments print alike.
  const alike = Math.floor(early / 60) === 60 && printed(now + ahead - 3600, now, zone) === message;
  assert.ok((early >= 0 && early < 60) || alike, message);
}, 1000);

property("any text gives a whole time or none", [
  madeOf(
    "resets ",
    "Feb 30, ",
    "Mon ",
    "12",
    ":99",
    "am",
    " (",
    "UTC",
    ")",
    "2027-13-01 ",
    "in ",
    "9h",
  ),
], (text) => {
  const at = parseResetTime(text, seconds("2027-01-01T12:00Z"), "UTC");
  assert.ok(at === null || Number.isInteger(at));
}, 1000);
