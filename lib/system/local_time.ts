// Date does all of this without Intl, which takes several milliseconds to load.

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

export function localZone(): string {
  return Temporal.Now.timeZoneId();
}

/** A local time with its zone, for a reader who may be elsewhere. */
export function zonedTime(at: number): string {
  return `${localTime(at)} (${localZone()})`;
}
