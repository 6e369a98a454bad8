// Date does all of this without Intl, which takes several milliseconds to load.

import { attempt } from "./errors.ts";

function two(value: number): string {
  return String(value).padStart(2, "0");
}

/** The local calendar day, as `2027-01-06`. */
export function localDay(at: number): string {
  const date = new Date(at * 1000);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

/** The local time of day, as `05:01`. */
export function localClock(at: number): string {
  const date = new Date(at * 1000);
  return `${two(date.getHours())}:${two(date.getMinutes())}`;
}

/** A local time, as `Wed Jan 6 05:01`. */
export function localTime(at: number): string {
  const date = new Date(at * 1000);
  return `${date.toDateString().slice(0, 7)} ${date.getDate()} ${localClock(at)}`;
}

/** The zone's name or, where TZ is empty or a POSIX rule such as JST-9, its offset. */
export function localZone(): string {
  const zoned = attempt(() => Temporal.Now.zonedDateTimeISO());
  const minutes = -new Date().getTimezoneOffset();
  if (zoned?.offsetNanoseconds === minutes * 6e10 && zoned.timeZoneId !== "Etc/Unknown") {
    return zoned.timeZoneId;
  }
  const size = Math.abs(minutes);
  return size ? `${minutes < 0 ? "-" : "+"}${two(Math.floor(size / 60))}:${two(size % 60)}` : "UTC";
}

/** A local time with its zone, for a reader who may be elsewhere. */
export function zonedTime(at: number): string {
  return `${localTime(at)} (${localZone()})`;
}
