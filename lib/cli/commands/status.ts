import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { waiters } from "../../call/waiting/queue.ts";
import { circuitStore, statusJson } from "../../circuit/file.ts";
import type { Settings } from "../../config/settings.ts";
import { watchStore } from "../../health/watchdog_state.ts";
import { standingJobs } from "../../job/standing.ts";
import { readQuotas } from "../../quota/file.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
import { jobLines, summarise } from "../views/jobs_view.ts";
import { questionLines } from "../views/questions_view.ts";
import { quotaLines, windowsJson } from "../views/quota_view.ts";
import { decisionLines, statusLines } from "../views/status_view.ts";
import { waitingLines } from "../views/waiters_view.ts";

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
    scope: READ_ONLY,
    run() {
      const [state, at] = [circuitStore(settings).read(), now()];
      const [stored, quotas] = [standingJobs(settings), readQuotas(settings, state)];
      const jobs = summarise(stored, at, watchStore(settings).read().asleep);
      if ("json" in options) {
        print(JSON.stringify({ ...statusJson(state, at), quota: windowsJson(quotas, at), jobs }));
        return 0;
      }
      const tickets = [...waiters(settings)];
      print([
        ...statusLines(state, at, settings.probeSeconds),
        ...Object.values(quotas).flatMap((quota) => quotaLines(quota, at)),
        ...decisionLines(stored.map(({ job }) => job), { quotas: Object.values(quotas), tickets }),
        ...waitingLines(tickets),
        ...jobLines(jobs, at),
        ...questionLines(settings),
      ].join("\n"));
      return 0;
    },
  };
}
