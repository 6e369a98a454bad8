import {
  formatDuration,
  localClock,
  localDay,
  localTime,
  now,
  requireDuration,
} from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { count, dollars, printable } from "../../base/text.ts";
import { circuitStore } from "../../circuit/file.ts";
import { incidentRecord } from "../../circuit/record.ts";
import { conversationLines } from "../../claude/continuation.ts";
import type { Settings } from "../../config/settings.ts";
import { hasHistory, type HistoryRecord, readHistory } from "../../db/history.ts";
import { type Totals, totalsSince } from "../../db/totals.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  viewScope,
} from "../command.ts";
import { knownJob } from "../known_jobs.ts";

export const definition = {
  name: "history",
  summary: "Calls, runs and incidents, with totals",
  operands: "[LABEL]",
  options: [{ name: "since", kind: "value", example: "7d", help: "How far back to go" }, {
    name: "json",
    kind: "flag",
    help: "Print {since, totals, records}",
  }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard history nightly --since 30d

Lists calls, runs and incidents, oldest first, with totals for time down, runs
skipped and spend. With a LABEL, lists only that job's calls and runs. No prompt
or answer is ever stored.`;

/** Text in small pieces is freed sooner. */
const BATCH = 500;

function printRecords(parts: Iterable<HistoryRecord[]>, json: boolean): void {
  let comma = "";
  for (const records of parts) {
    for (let start = 0; start < records.length; start += BATCH) {
      const batch = records.slice(start, start + BATCH);
      print(json ? comma + JSON.stringify(batch).slice(1, -1) : recordLines(batch).join("\n"));
      comma = ",";
    }
  }
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const since = now() - Math.ceil(requireDuration("--since", options.since ?? "7d"));
  const json = "json" in options;
  if (label && !hasHistory(settings, label)) await knownJob(settings, label);
  return {
    scope: viewScope(settings),
    run: () =>
      fromDatabase(settings, () => {
        const current = circuitStore(settings).read().circuits.map((one) =>
          incidentRecord(one, now())
        );
        if (json) print(`{"since":${since},"records":[`);
        printRecords(readHistory(settings, since, label), json);
        const totals = totalsSince(settings, { since, job: label, current });
        print(
          json ? `],"totals":${JSON.stringify(totals)}}` : totalLines(totals, since).join("\n"),
        );
        return 0;
      }),
  };
}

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
  const paid = record.type === "run" ? undefined : record.paid;
  const spent = [
    seconds !== undefined && formatDuration(seconds),
    paid !== undefined ? `${dollars(paid)} paid on the key` : cost !== undefined && dollars(cost),
  ];
  return record.type === "run"
    ? [job, record.idle ? "idle" : record.result, record.reason && `(${record.reason})`, ...spent]
    : [job, record.kind, record.model, ...spent];
}

export function recordLines(records: HistoryRecord[]): string[] {
  let [minute, stamp] = [NaN, ""];
  return records.map((record) => {
    if (Math.floor(record.at / 60) !== minute) {
      minute = Math.floor(record.at / 60);
      stamp = `${localDay(record.at)} ${localClock(record.at)}`;
    }
    const line = `${stamp}  ${record.type.padEnd(10)} ${
      describe(record).filter(Boolean).join(" ")
    }`;
    if (!("conversation" in record && record.conversation)) return line;
    return [line, ...conversationLines(record.conversation).map(printable)].join(`\n${INDENT}`);
  });
}

export function totalLines(totals: Totals, since: number): string[] {
  const { calls, calls_failed, calls_refused, probes, calls_without_cost: unpriced } = totals;
  const { runs, runs_idle, runs_failed, runs_deferred, runs_skipped } = totals;
  const idle = runs_idle > 0 ? `, ${runs_idle} idle` : "";
  return [
    `Since ${localDay(since)} ${localClock(since)}:`,
    `  Time down  ${formatDuration(totals.down_seconds)} in ${count(totals.incidents, "incident")}`,
    `  Runs       ${runs} (${runs_failed} failed, ${runs_deferred} deferred${idle}), and ${runs_skipped} skipped`,
    `  Calls      ${calls} (${calls_failed} failed), ${calls_refused} refused, and ${
      count(probes, "probe")
    }`,
    `  Spend      ${describeSpend(totals.spend_usd, unpriced)}`,
  ];
}

function describeSpend(known: number, unpriced: number): string {
  if (unpriced === 0) return dollars(known);
  const calls = count(unpriced, "call");
  return known > 0
    ? `${dollars(known)}, not counting ${calls} of unknown cost`
    : `unknown, for ${calls}`;
}
