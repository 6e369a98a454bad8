import assert from "node:assert/strict";
import * as fc from "fast-check";
import { cronFields } from "../../lib/schedule/cron.ts";
import { calendarIntervals } from "../../lib/schedule/launchd.ts";
import { onCalendar } from "../../lib/schedule/systemd.ts";
import { exactDuration, longestGap, parseCron, parseEvery } from "../../lib/schedule/timing.ts";
import { needs, run } from "./tools.ts";

const SEED = 20270101;
const START = Date.UTC(2027, 0, 1);

/** A field as its text, with the values that crontab(5) gives it. */
function field(low, high, highestNamed = high) {
  const value = fc.integer({ min: low, max: highestNamed });
  const span = (from, to, step) =>
    Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, at) => from + at * step);
  return fc.oneof(
    fc.constant({ text: "*", values: span(low, high, 1) }),
    fc.integer({ min: Math.ceil(high / 4), max: high }).map((step) => (
      { text: `*/${step}`, values: span(low, high, step) }
    )),
    fc.array(value, { minLength: 1, maxLength: 3 }).map((values) => ({
      text: `${values}`,
      values,
    })),
    value.map((from) => {
      const to = Math.min(high, from + 2);
      return { text: `${from}-${to}`, values: span(from, to, 1) };
    }),
  );
}

const schedules = fc.tuple(field(0, 59), field(0, 23), field(1, 31, 28), field(1, 12), field(0, 7));
const textOf = (fields) => fields.map(({ text }) => text).join(" ");

/** The first firings after START, by the rule of Vixie cron. */
function firings([minute, hour, day, month, weekday], wanted) {
  const found = [];
  const sorted = ({ values }) => [...new Set(values)].sort((a, b) => a - b);
  for (let at = START; found.length < wanted; at += 86400_000) {
    const date = new Date(at);
    const byDate = day.values.includes(date.getUTCDate());
    const byWeekday = weekday.values.some((value) => value % 7 === date.getUTCDay());
    const both = day.text.startsWith("*") || weekday.text.startsWith("*");
    if (!month.values.includes(date.getUTCMonth() + 1)) continue;
    if (!(both ? byDate && byWeekday : byDate || byWeekday)) continue;
    for (const h of sorted(hour)) {
      for (const m of sorted(minute)) found.push(at + (h * 60 + m) * 6e4);
    }
  }
  return found.filter((at) => at > START).slice(0, wanted - 1);
}

Deno.test("a LaunchAgent fires when cron would and only then, or is refused", async () => {
  const sameFirings = fc.property(schedules, (fields) => {
    const calendar = parseCron(textOf(fields));
    if (calendar.days && calendar.weekdays && !calendar.eitherDay) {
      return assert.throws(() => calendarIntervals(calendar), /cannot require both/);
    }
    const moments = calendarIntervals(calendar);
    const expected = firings(fields, 40);
    const near = expected.flatMap((at) => [0, 6e4, 36e5, 864e5, 31 * 864e5].map((off) => at + off));
    for (const at of near.filter((at) => at <= expected.at(-1))) {
      const date = new Date(at);
      const parts = {
        Minute: date.getUTCMinutes(),
        Hour: date.getUTCHours(),
        Day: date.getUTCDate(),
        Month: date.getUTCMonth() + 1,
        Weekday: date.getUTCDay(),
      };
      const fires = moments.some((one) => Object.keys(one).every((key) => one[key] === parts[key]));
      assert.equal(fires, expected.includes(at), date.toISOString());
    }
  });
  await fc.assert(sameFirings, { seed: SEED, numRuns: 50 });
});

Deno.test("systemd reads a timer as firing when cron would", needs("systemd-analyze"), async () => {
  const sameFirings = fc.property(schedules, (fields) => {
    const flags = ["--iterations=12", "--base-time=2027-01-01 00:00:00 UTC"];
    const expressions = onCalendar(parseCron(textOf(fields)));
    const { stdout } = run(["systemd-analyze", "calendar", ...flags, ...expressions], {
      env: { TZ: "UTC" },
    });
    const times = Array.from(
      stdout.matchAll(/(?:Next elapse|#\d+): \w+ (\S+) (\S+) UTC/g),
      ([, day, time]) => Date.parse(`${day}T${time}Z`),
    );
    assert.deepEqual([...new Set(times)].sort((a, b) => a - b).slice(0, 12), firings(fields, 13));
  });
  await fc.assert(sameFirings, { seed: SEED, numRuns: 30 });
});

Deno.test("the expected cadence is the longest gap of the schedule", () => {
  const gaps = {
    "* * * * *": "1m",
    "*/25 * * * *": "25m",
    "0 9,17 * * *": "16h",
    "0 6 * * 1-5": "3d",
    "*/30 9-17 * * mon-fri": "3810m",
    "@monthly": "31d",
    "0 0 31 * *": "61d",
    "0 0 29 2 *": "1461d",
    "0 0 13 * 5": "7d",
    "0 0 1-31 * 5": "1d",
  };
  for (const [text, gap] of Object.entries(gaps)) {
    assert.equal(exactDuration(longestGap(parseCron(text))), gap, text);
  }
});

Deno.test("an interval becomes cron fields with exactly that gap, or is refused", () => {
  const fields = (every) => cronFields(parseEvery(every));
  assert.deepEqual(["1m", "15m", "1h", "6h", "1d", "1w"].map(fields), [
    "* * * * *",
    "*/15 * * * *",
    "0 * * * *",
    "0 */6 * * *",
    "0 0 * * *",
    "0 0 * * 0",
  ]);
  for (const every of ["30s", "90s", "7m", "45m", "90m", "5h", "2d"]) {
    assert.throws(() => fields(every), /cron cannot express --every/, every);
  }
});

Deno.test("names reach the crontab as numbers", () => {
  assert.equal(cronFields(parseCron("0 6 * JAN,jul sat-sun")), "0 6 * 1,7 0,6");
});

Deno.test("a cron expression that cannot work is refused with the reason", () => {
  const reasons = {
    "0 6 * *": /five fields/,
    "0 0 6 * * *": /five fields/,
    "@reboot": /five fields/,
    "61 * * * *": /minute: 61/,
    "0 0 L * *": /"l" is not a number/,
    "0 0 * * 1#2": /"1#2" is not a number/,
    "*/0 * * * *": /step/,
    "0 0 30 2 *": /never fire/,
  };
  for (const [text, reason] of Object.entries(reasons)) {
    assert.throws(() => parseCron(text), reason);
  }
});
