import assert from "node:assert/strict";
import { briefDetails, stoppedLines } from "../../lib/report/delay_wording.ts";
import { placeOf, stretchesOf } from "../../lib/report/timeline.ts";
import { costOf, periodOf } from "../../lib/report/wording.ts";
import { DAY, HOUR } from "../support/replies.ts";

/** A local time in January 2027, whose sixth is a Wednesday. */
const january = (day, hour = 0, minute = 0) => new Date(2027, 0, day, hour, minute) / 1000;
const WEEK = { since: january(4, 8), until: january(11, 8) };

Deno.test("a cost that is not known in full is never given as exact", () => {
  for (
    const [cost_usd, calls_without_cost, paid_usd, words] of [
      [0.5, 0, 0, "$0.50"],
      [0.5, 6, 0, "at least $0.50"],
      [0, 6, 0, "cost unknown"],
      [0.001, 6, 0, "cost unknown"],
      [0.001, 0, 0, "under $0.01"],
      [0, 0, 0, ""],
      [0, 0, 2, "$2.00 paid on the key"],
    ]
  ) assert.equal(costOf({ cost_usd, calls_without_cost, paid_usd }), words);
});

Deno.test("a time lies under the name of its own day", () => {
  for (const time of [january(6, 0, 10), january(6, 23, 10)]) {
    const stretch = stretchesOf(WEEK).findLast(({ left }) => left <= placeOf(time, WEEK));
    assert.equal(stretch.name, "Wed 6");
  }
});

Deno.test("only a long period, or one across New Year, names its years", () => {
  assert.equal(periodOf(WEEK), "Mon Jan 4 08:00 to Mon Jan 11 08:00");
  assert.equal(
    periodOf({ since: january(11 - 365, 8), until: WEEK.until }),
    "Sun Jan 11 2026 08:00 to Mon Jan 11 2027 08:00",
  );
});

Deno.test("an outage of one account is told apart from those that stopped all work", () => {
  const limit = { reason: "quota-message", model: null, jobs: [], opened_at: january(5) };
  const outages = [
    { ...limit, until: january(5) + 3 * DAY, one_account: true, account_name: "team", jobs: ["a"] },
    { ...limit, until: january(5) + HOUR },
    { ...limit, opened_at: january(11), until: january(12), ongoing: true },
  ].map((outage) => ({ ongoing: false, ...outage }));
  const report = { ...WEEK, outages, late: [], waiting: [], skips: [] };
  assert.deepEqual(stoppedLines(report), [
    "All work has been stopped since Mon Jan 11 00:00, by a usage limit. " +
    "Earlier it was stopped for 1h, by 1 outage.",
    "Work of the account team was stopped for 3d, by 1 outage.",
  ]);
  assert.equal(
    briefDetails(report)[0],
    "Tue Jan 5 00:00: a usage limit of the account team, for 3d. It stopped a.",
  );
});
