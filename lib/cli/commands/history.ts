import { circuitStore } from "../../circuit/file.ts";
import { readHistory } from "../../guard/history_reader.ts";
import { totalsOf } from "../../guard/history_totals.ts";
import { jobFiles } from "../../job/state.ts";
import { now } from "../../system/clock.ts";
import { requireDuration } from "../../system/duration.ts";
import { statOf } from "../../system/files.ts";
import { print, warn } from "../../system/output.ts";
import type { Settings } from "../../system/settings.ts";
import { count } from "../../system/text.ts";
import { type Plan, READ_ONLY } from "../command.ts";
import { unknownJob } from "../known_jobs.ts";
import { operandsOf, parseOptions } from "../options.ts";
import { recordLines, totalLines } from "../views/history_view.ts";

export const help = `Example:
  claude-quota-guard history nightly --since 30d

Lists calls, runs and incidents, oldest first, with totals for time down, runs
skipped and spend. With a LABEL, lists only that job's calls and runs. No prompt
or answer is ever stored.

Options:
  --since 7d   How far back to go
  --json       Print {since, totals, records}`;

export function plan(args: string[], settings: Settings): Plan {
  const parsed = parseOptions(args, { since: "value", json: "flag" });
  const [label] = operandsOf(parsed, { most: 1, usage: "history [LABEL] [--since 7d] [--json]" });
  const since = now() - Math.ceil(requireDuration("--since", parsed.options.since ?? "7d"));
  return {
    scope: READ_ONLY,
    async run() {
      let torn = 0;
      const anyOf = label ? { job: label, type: "incident" } : undefined;
      const records = readHistory(settings, since, { anyOf, onTorn: () => torn++ })
        .sort((a, b) => a.at - b.at);
      if (torn > 0) {
        warn(`Passed over ${count(torn, "damaged line")}, as a crash or a full disk leaves`);
      }
      const unknown = label && records.every(({ type }) => type === "incident") &&
        !statOf((await jobFiles(settings, label)).store.path);
      if (unknown) throw unknownJob(settings, label);
      const current = circuitStore(settings).read().circuits;
      const totals = totalsOf(records, { since, now: now(), current });
      print(
        "json" in parsed.options
          ? JSON.stringify({ since, totals, records })
          : [...recordLines(records), "", ...totalLines(totals, since)].join("\n").trimStart(),
      );
      return 0;
    },
  };
}
