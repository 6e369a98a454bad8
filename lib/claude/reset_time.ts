// Reading the reset that a limit message states.

import { DAY, HOUR, localZone, MINUTE } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const WEEKDAYS = "mon tue wed thu fri sat sun".split(" ");

const EPOCH = /(?:limit reached\||resets at )(\d{9,13})\b/i;
const LEAD = /\b(?:resets?|regain access)\b(?: (?:at|on))?:? /gi;
const RELATIVE =
  /^in (?:(\d{1,3}) ?d(?:ays?)?,? ?)?(?:(\d{1,3}) ?h(?:(?:ou)?rs?)?,? ?)?(?:(\d{1,4}) ?m(?:in(?:ute)?s?)?\b,? ?)?(?:(\d{1,5}) ?s(?:ec(?:ond)?s?)?\b)?/i;
const ABSOLUTE = new RegExp(
  `^(?:(?<word>today|tomorrow|${WEEKDAYS.join("|")})[a-z]*,? )?` +
    String.raw`(?:(?<iso>\d{4}-\d\d-\d\d)[ T]|(?<month>${
      MONTHS.join("|")
    })[a-z]*\.? (?<day>\d\d?)(?:st|nd|rd|th)?` +
    String.raw`(?:,? (?<year>\d{4}))?,? )?(?:at )?` +
    String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d)(?::\d\d(?:\.\d+)?)?)? ?(?<half>[ap]m)?` +
    String.raw`(?: ?\((?<zone>[\w/+:-]{1,40})\)|` +
    String
      .raw` ?(?<bareZone>(?:UTC|GMT)?[+-]\d\d?(?::\d\d)?|(?:UTC|Z|(?!at|but|next)[a-z]{1,3}T)\b))?`,
  "i",
);

/**
 * The reset that a limit message states, in Unix seconds. It may be past. A message with no zone is
 * in the caller's `zone`. A date without a time states no reset.
 */
export function parseResetTime(message: string, now: number, zone?: string): number | null {
  const epoch = EPOCH.exec(message)?.[1];
  if (epoch) return epoch.length > 11 ? Math.floor(Number(epoch) / 1000) : Number(epoch);
  const text = message.replace(/\s+/g, " ").replace(/\bnoon\b/, "12pm").replace(
    /\bmidnight\b/,
    "12am",
  );
  for (const lead of text.matchAll(LEAD)) {
    const rest = text.slice(lead.index + lead[0].length);
    const [, days = 0, hours = 0, minutes = 0, seconds = 0] = RELATIVE.exec(rest) ?? [];
    const delay = Number(days) * DAY + Number(hours) * HOUR + Number(minutes) * MINUTE +
      Number(seconds);
    if (delay > 0) return now + delay;
    const fields = ABSOLUTE.exec(rest)?.groups;
    // Temporal throws for a zone, date or time that does not exist.
    const at = fields && attempt(() => resolve(fields, { text, now, zone }));
    if (at) return at;
  }
  return null;
}

/** A printed zone as Temporal takes it. An abbreviation that it does not know is left to throw. */
function zoneId(printed: string | undefined): string | undefined {
  const [, sign, hours, minutes = "00"] =
    /^(?:UTC|GMT)?([+-])(\d\d?)(?::(\d\d))?$/i.exec(printed ?? "") ?? [];
  return sign ? `${sign}${hours.padStart(2, "0")}:${minutes}` : printed?.replace(/^z$/i, "UTC");
}

function resolve(
  fields: Record<string, string | undefined>,
  { text, now, zone }: { text: string; now: number; zone?: string },
): number | undefined {
  const { iso, month, day, year, hour, minute, half } = fields;
  if (half ? Number(hour) > 12 : minute === undefined) return undefined;
  const plainTime = new Temporal.PlainTime(
    half ? Number(hour) % 12 + (half.toLowerCase() === "pm" ? 12 : 0) : Number(hour),
    Number(minute ?? 0),
  );
  const timeZone = zoneId(fields.zone ?? fields.bareZone) ?? zone ?? localZone();
  const today = Temporal.Instant.fromEpochMilliseconds(now * 1000).toZonedDateTimeISO(timeZone)
    .toPlainDate();

  /** The first moment on any of these dates that is not over `grace` in the past. */
  function firstOf(dates: Temporal.PlainDate[], grace: number): number | undefined {
    const moments = dates.flatMap((date) => {
      const local = date.toPlainDateTime(plainTime);
      // When the clocks go back, one local time is two moments.
      const [first, second] = (["compatible", "later"] as const).map((disambiguation) =>
        local.toZonedDateTime(timeZone, { disambiguation }).epochMilliseconds / 1000
      );
      return first >= now ? [first] : [second];
    });
    return moments.find((at) => at >= now - grace);
  }
  const daysAround = (length: number): Temporal.PlainDate[] =>
    Array.from({ length }, (_, index) => today.add({ days: index - 1 }));

  if (iso) return firstOf([Temporal.PlainDate.from(iso)], Infinity);
  if (month) {
    const inYear = (year: number, grace: number): number | undefined =>
      attempt(() => {
        const date = new Temporal.PlainDate(
          year,
          MONTHS.indexOf(month.toLowerCase()) + 1,
          Number(day),
        );
        return firstOf([date], grace);
      });
    if (year) return inYear(Number(year), Infinity);
    // Some versions leave the year out even across New Year.
    return inYear(today.year - 1, DAY) ?? inYear(today.year, 180 * DAY) ??
      inYear(today.year + 1, 0);
  }
  const word = fields.word?.toLowerCase();
  if (word === "today") return firstOf([today], Infinity);
  if (word === "tomorrow") return firstOf([today.add({ days: 1 })], Infinity);
  if (word) {
    const weekday = WEEKDAYS.indexOf(word) + 1;
    return firstOf(daysAround(9).filter((date) => date.dayOfWeek === weekday), 30 * MINUTE);
  }

  // A bare time is printed both for a reset that has just passed and for one up to 24 hours away.
  // A five-hour window never ends 22 hours from now. A weekly one was recorded ending 23.95 hours
  // away, so its last five minutes are read as tomorrow; the circuit knows if it saw them before.
  const at = firstOf(daysAround(3), /5-hour|session/i.test(text) ? 2 * HOUR : 30 * MINUTE);
  const couldBeTomorrow = at !== undefined && at + MINUTE < now && now - at < 5 * MINUTE;
  return couldBeTomorrow && /weekly/i.test(text) ? firstOf(daysAround(3), 0) : at;
}
