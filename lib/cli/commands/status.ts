import { circuitStore, statusJson } from "../../circuit/file.ts";
import { currentGauges, type State } from "../../circuit/state.ts";
import { watchStore } from "../../health/watchdog_state.ts";
import { listJobs } from "../../job/state.ts";
import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { type Plan, READ_ONLY } from "../command.ts";
import { operandsOf, parseOptions } from "../../base/options.ts";
import { jobLines, summarise } from "../views/jobs_view.ts";
import { statusLines } from "../views/status_view.ts";

export const help = `Example:
  claude-quota-guard status

Shows the open circuits, how full the quota is, and how each job is doing.

Options:
  --json   Print what --status prints, with "quota" and "jobs" added`;

function quotaJson(state: State, at: number): object[] {
  return Object.entries(state.accounts).flatMap(([account, stored]) =>
    currentGauges(stored, at).map(([window, { utilization, resets_at, read_at }]) => (
      { account, account_name: stored.name, window, utilization, resets_at, read_at }
    ))
  );
}

export function plan(args: string[], settings: Settings): Plan {
  const parsed = parseOptions(args, { json: "flag" });
  operandsOf(parsed, { usage: "status [--json]" });
  return {
    scope: READ_ONLY,
    run() {
      const [state, at] = [circuitStore(settings).read(), now()];
      const jobs = summarise(listJobs(settings), at, watchStore(settings).read().asleep);
      print(
        "json" in parsed.options
          ? JSON.stringify({ ...statusJson(state, at), quota: quotaJson(state, at), jobs })
          : [...statusLines(state, at, settings.probeSeconds), ...jobLines(jobs, at)].join("\n"),
      );
      return 0;
    },
  };
}
