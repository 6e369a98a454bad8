// `schedule --at`: the time that a person means, and the conversation that their `-c` means.

import { DAY, localDay, MINUTE, now, parseDuration, zonedTime } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { circuitStore } from "../circuit/file.ts";
import { blocking, QUOTA } from "../circuit/state.ts";
import { accountOfCommand, currentAccount } from "../claude/account.ts";
import { hasFlag, split, valueOf } from "../claude/arguments.ts";
import { pinConversation } from "../claude/continuation.ts";
import { plainCall, userFolder } from "../claude/surroundings.ts";
import { findTranscript, latestConversation } from "../claude/transcript.ts";
import type { Settings } from "../config/settings.ts";
import { newId, type OneOff } from "../db/schema.ts";
import { modelOf } from "../job/environment.ts";
import { readQuota } from "../quota/file.ts";
import { gaugesOf } from "../quota/forecast.ts";
import { type Calendar, parseCron } from "./timing.ts";

const CLOCK = String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>am|pm)?`;
const TIME = new RegExp(String.raw`^(?:(?<date>\d{4}-\d\d-\d\d)[ t])?${CLOCK}$`);

/** The next time that the local clock shows this, or that time on its date. Undefined if it is none. */
function localTimeIn(text: string, now: number): number | undefined {
  const { date, hour, minute, half } = TIME.exec(text)?.groups ?? {};
  // A bare number could be an hour or a duration.
  if (!minute && !half) return undefined;
  const isHour = half ? Number(hour) >= 1 && Number(hour) <= 12 : Number(hour) <= 23;
  if (!isHour || Number(minute) > 59) return undefined;
  const hours = half ? Number(hour) % 12 + (half === "pm" ? 12 : 0) : Number(hour);
  const [year, month, day] = (date ?? localDay(now)).split("-").map(Number);
  const daysOn = (days: number): number =>
    new Date(year, month - 1, day + days, hours, Number(minute ?? 0)).getTime() / 1000;
  // Date takes February 30 for a day in March.
  if (date) return localDay(daysOn(0)) === date ? daysOn(0) : undefined;
  return daysOn(0) + MINUTE > now ? daysOn(0) : daysOn(1);
}

/** Every form of `--at` but `reset`. Pure. */
export function parseAt(text: string, now: number): number {
  const typed = text.trim().toLowerCase();
  if (typed === "now") return now;
  const ahead = /^\+.*[a-z]$/.test(typed) ? parseDuration(typed.slice(1)) : undefined;
  const at = ahead === undefined ? localTimeIn(typed, now) : now + Math.ceil(ahead);
  if (at === undefined || at > now + 3650 * DAY) {
    const example = `'${localDay(now + DAY)} 22:00'`;
    throw new UsageError(
      `Cannot read --at "${safeLine(text, 40)}": use 22:00, ${example}, +3h, now or reset`,
    );
  }
  if (at + MINUTE <= now) {
    throw new UsageError(`Cannot use --at "${text}": it is past, for it is now ${zonedTime(now)}`);
  }
  return at;
}

/** When the limit that stops this command ends or, with none, the present 5-hour window. */
async function resetFor(settings: Settings, command: string[]): Promise<number> {
  const { id } = await accountOfCommand(command) ?? await currentAccount();
  const caller = { account: id, model: modelOf(command) };
  const circuits = blocking(circuitStore(settings).read(), caller, now());
  const gauges = gaugesOf(readQuota(settings, id), now());
  // A limit that was met at the desk has opened no circuit, but the status line has seen it.
  const limits = [
    ...circuits.filter(({ reason }) => reason === QUOTA),
    ...gauges.filter(({ utilization }) => utilization >= 1),
  ];
  const ending = limits.length > 0 ? limits : gauges.filter(({ window }) => window === "five_hour");
  const resets = ending.flatMap(({ resets_at }) => resets_at ?? []);
  if (resets.length > 0) return Math.max(...resets) + MINUTE;
  throw new UsageError(
    "Cannot use --at reset: neither a limit nor a 5-hour window is known to end. " +
      "Use --at now, which waits until Claude works, or give a time",
  );
}

/** The command with its `-c` replaced by the conversation that is the latest now. */
export function withPinnedConversation(command: string[]): string[] {
  const call = plainCall(command);
  if (!call || !hasFlag(split(call.args), "--continue")) return command;
  const id = latestConversation(userFolder(call.where), call.where.folder);
  if (!id) {
    throw new UsageError(
      "There is no conversation in this folder for -c to continue: go to the folder that it was in",
    );
  }
  return [...command.slice(0, -call.args.length), ...pinConversation(call.args, id)];
}

/** How far the conversation that a command resumes has come. */
function conversationOf(command: string[]): OneOff["conversation"] {
  const call = plainCall(command);
  const id = call && valueOf(split(call.args), "--resume");
  const transcript = id && findTranscript(userFolder(call.where), call.where.folder, id);
  return transcript ? { transcript, size: statOf(transcript)?.size ?? 0 } : undefined;
}

export async function oneOffAt(
  settings: Settings,
  time: string,
  command: string[],
): Promise<OneOff> {
  const isReset = time.trim().toLowerCase() === "reset";
  const at = isReset ? await resetFor(settings, command) : parseAt(time, now());
  return { at, after: newId(), conversation: conversationOf(command) };
}

/** The first whole minute from a time. No scheduler knows the year, so the job checks that itself. */
export function calendarAt(at: number): Calendar {
  const date = new Date(Math.ceil(at / MINUTE) * MINUTE * 1000);
  const fields = [date.getMinutes(), date.getHours(), date.getDate(), date.getMonth() + 1, "*"];
  return parseCron(fields.join(" "));
}

/** The value of `--at` in an entry. */
export function exactTime(at: number): string {
  return new Date(at * 1000).toISOString().replace(".000", "");
}
