import { now, requireDuration } from "../../base/clock.ts";
import { statOf } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { count } from "../../base/text.ts";
import { circuitStore } from "../../circuit/file.ts";
import type { Settings } from "../../config/settings.ts";
import type { HistoryRecord } from "../../history/append.ts";
import { readHistory } from "../../history/read.ts";
import { totalsOf } from "../../history/totals.ts";
import { jobFiles } from "../../job/state.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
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

/** Prints the records as they are read, and passes them on to be summed up. */
function* printing(parts: Iterable<HistoryRecord[]>, json: boolean): Generator<HistoryRecord> {
  let comma = "";
  for (const records of parts) {
    for (let start = 0; start < records.length; start += BATCH) {
      const batch = records.slice(start, start + BATCH);
      print(json ? comma + JSON.stringify(batch).slice(1, -1) : recordLines(batch).join("\n"));
      comma = ",";
    }
    yield* records;
  }
}

async function isKnown(settings: Settings, label: string): Promise<boolean> {
  return statOf((await jobFiles(settings, label)).store.path) !== undefined ||
    readHistory(settings, 0, { anyOf: { job: label } }).some((records) => records.length > 0);
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const since = now() - Math.ceil(requireDuration("--since", options.since ?? "7d"));
  const json = "json" in options;
  if (label && !await isKnown(settings, label)) await knownJob(settings, label);
  return {
    scope: READ_ONLY,
    run() {
      let torn = 0;
      const anyOf = label ? { job: label, type: "incident" } : undefined;
      const parts = readHistory(settings, since, { anyOf, onTorn: () => torn++ });
      const current = circuitStore(settings).read().circuits;
      if (json) print(`{"since":${since},"records":[`);
      const totals = totalsOf(printing(parts, json), { since, now: now(), current });
      print(json ? `],"totals":${JSON.stringify(totals)}}` : totalLines(totals, since).join("\n"));
      if (torn > 0) {
        warn(`Passed over ${count(torn, "damaged line")}, as a crash or a full disk leaves`);
      }
      return 0;
    },
  };
}
