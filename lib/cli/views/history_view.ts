import { formatDuration, localClock, localDay, localTime } from "../../base/clock.ts";
import { count, dollars, printable } from "../../base/text.ts";
import { conversationLines } from "../../claude/continuation.ts";
import type { HistoryRecord, Totals } from "../../db/history.ts";

const INDENT = " ".repeat(18);

function describe(record: HistoryRecord): (string | false | undefined)[] {
  if (record.type === "incident") {
    const { event, reason, model, until, opened_at } = record;
    const span = event === "closed"
      ? `after ${formatDuration(until - opened_at)}`
      : `until ${localTime(until)}`;
    return [event, reason, model, span];
  }
  const { job, seconds, cost } = record;
  const spent = [
    seconds !== undefined && formatDuration(seconds),
    cost !== undefined && dollars(cost),
  ];
  return record.type === "run"
    ? [job, record.result, record.reason && `(${record.reason})`, ...spent]
    : [job, record.kind, record.model, ...spent];
}

export function recordLines(records: HistoryRecord[]): string[] {
  let [minute, stamp] = [NaN, ""];
  return records.map((record) => {
    if (Math.floor(record.at / 60) !== minute) {
      minute = Math.floor(record.at / 60);
      stamp = `${localDay(record.at)} ${localClock(record.at)}`;
    }
    const line = `${stamp}  ${record.type.padEnd(9)}  ${
      describe(record).filter(Boolean).join(" ")
    }`;
    if (!("conversation" in record && record.conversation)) return line;
    return [line, ...conversationLines(record.conversation).map(printable)].join(`\n${INDENT}`);
  });
}

export function totalLines(totals: Totals, since: number): string[] {
  const { calls, calls_failed, calls_refused, probes, calls_without_cost: unpriced } = totals;
  const { runs, runs_failed, runs_deferred, runs_skipped } = totals;
  return [
    `Since ${localDay(since)} ${localClock(since)}:`,
    `  Time down  ${formatDuration(totals.down_seconds)} in ${count(totals.incidents, "incident")}`,
    `  Runs       ${runs} (${runs_failed} failed, ${runs_deferred} deferred), and ${runs_skipped} skipped`,
    `  Calls      ${calls} (${calls_failed} failed), ${calls_refused} refused, and ${
      count(probes, "probe")
    }`,
    `  Spend      ${dollars(totals.spend_usd)}${
      unpriced > 0 ? `, not counting ${count(unpriced, "call")} of unknown cost` : ""
    }`,
  ];
}
