import { now, requireDuration } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { circuitStore } from "../../circuit/file.ts";
import { incidentRecord } from "../../circuit/record.ts";
import type { Settings } from "../../config/settings.ts";
import { hasHistory, type HistoryRecord, readHistory, totalsSince } from "../../db/history.ts";
import { type CommandDefinition, type Input, type Plan, viewScope } from "../command.ts";
import { knownJob } from "../known_jobs.ts";
import { recordLines, totalLines } from "../views/history_view.ts";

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
    run() {
      const current = circuitStore(settings).read().circuits.map((one) =>
        incidentRecord(one, now())
      );
      if (json) print(`{"since":${since},"records":[`);
      printRecords(readHistory(settings, since, label), json);
      const totals = totalsSince(settings, { since, job: label, current });
      print(json ? `],"totals":${JSON.stringify(totals)}}` : totalLines(totals, since).join("\n"));
      return 0;
    },
  };
}
