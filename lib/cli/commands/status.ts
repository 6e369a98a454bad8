import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { circuitStore, statusJson } from "../../circuit/file.ts";
import type { Settings } from "../../config/settings.ts";
import { watchStore } from "../../health/facts.ts";
import { listJobs } from "../../job/state.ts";
import { readQuotas } from "../../quota/file.ts";
import { waiters } from "../../run/wait.ts";
import { type CommandDefinition, type Input, type Plan, viewScope } from "../command.ts";
import { jobLines, summarise } from "../views/jobs_view.ts";
import { questionLines } from "../views/questions_view.ts";
import { quotaLines, windowsJson } from "../views/usage_view.ts";
import { decisionLines, statusLines, waitingLines } from "../views/status_view.ts";

export const definition = {
  name: "status",
  summary: "What is wrong, the quota and the jobs at a glance",
  options: [{
    name: "json",
    kind: "flag",
    help: 'Print what --status prints, with "quota" and "jobs" added',
  }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard status

Shows the open circuits, how full the quota is and whether it will last, and how
each job is doing.`;

export function plan({ options }: Input<typeof definition>, settings: Settings): Plan {
  return {
    scope: viewScope(settings),
    run() {
      const [state, at] = [circuitStore(settings).read(), now()];
      const [stored, quotas] = [listJobs(settings), readQuotas(settings, state)];
      const jobs = summarise(settings, stored, at, watchStore(settings).read().asleep);
      if ("json" in options) {
        print(JSON.stringify({ ...statusJson(state, at), quota: windowsJson(quotas, at), jobs }));
        return 0;
      }

      print([
        ...statusLines(state, at, settings.probeSeconds),
        ...Object.values(quotas).flatMap((quota) => quotaLines(quota, at)),
        ...decisionLines(stored, Object.values(quotas)),
        ...waitingLines(waiters(settings), stored),
        ...jobLines(jobs, at),
        ...questionLines(settings),
      ].join("\n"));
      return 0;
    },
  };
}
