import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { circuitStore, statusJson } from "../../circuit/file.ts";
import type { Settings } from "../../config/settings.ts";
import { monthStart, paidByJob } from "../../db/payments.ts";
import { watchStore } from "../../db/watch.ts";
import { listJobs } from "../../job/state.ts";
import { readQuotas } from "../../quota/file.ts";
import { accountGauges } from "../../quota/forecast.ts";
import { readNeeds } from "../../report/needs.ts";
import { waiters } from "../../run/waiters.ts";
import { type CommandDefinition, type Input, type Plan, viewScope } from "../command.ts";
import { summarise } from "../views/jobs_view.ts";
import {
  decisionLines,
  jobLines,
  needLines,
  notRunningLines,
  statusLines,
  waitingLines,
} from "../views/status_view.ts";
import { paidLines, quotaLines } from "../views/usage_view.ts";

export const definition = {
  name: "status",
  summary: "What is wrong, the quota and the jobs at a glance",
  options: [{
    name: "json",
    kind: "flag",
    help: "Print what --status prints, and needs_you, quota, jobs and paid",
  }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard status

Says first what needs you, each with its command. Then come the open circuits,
why any job is not running, whether the quota will last, and how each job fares.`;

const NEEDS_SHOWN = 6;

export function plan({ options }: Input<typeof definition>, settings: Settings): Plan {
  return {
    scope: viewScope(settings),
    async run() {
      const [state, at] = [circuitStore(settings).read(), now()];
      const [stored, quotas] = [listJobs(settings), readQuotas(settings, state)];
      const jobs = summarise(settings, stored, at, watchStore(settings).read().asleep);
      const needs = await readNeeds(settings);
      const paid = paidByJob(settings, monthStart(at));
      if ("json" in options) {
        const quota = accountGauges(quotas, at);
        print(JSON.stringify({ ...statusJson(state, at), needs_you: needs, quota, jobs, paid }));
        return 0;
      }

      print([
        ...needLines(needs, NEEDS_SHOWN),
        ...statusLines(state, at, settings.probeSeconds),
        ...waitingLines(waiters(settings)),
        ...notRunningLines(stored, needs, at),
        ...Object.values(quotas).flatMap((quota) => quotaLines(quota, at)),
        ...paidLines(paid, "this month", settings.overflowMonthlyUsd),
        ...decisionLines(stored, Object.values(quotas)),
        ...jobLines(jobs, at),
      ].join("\n"));
      return 0;
    },
  };
}
