import { now, requireDuration } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { readHistory } from "../../history/read.ts";
import { SpendByJob } from "../../history/totals.ts";
import { readQuotas } from "../../quota/file.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
import { quotaLines, windowsJson } from "../views/quota_view.ts";
import { type Spending, spendLines, usageNotes } from "../views/usage_view.ts";
import { weekChart } from "../views/week_chart.ts";

export const definition = {
  name: "usage",
  summary: "What each job costs, and the quota forecast",
  options: [{
    name: "since",
    kind: "value",
    example: "7d",
    help: "The period that the jobs are ranked over",
  }, { name: "json", kind: "flag", help: "Print {since, jobs, windows}, with every job" }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard usage

Ranks the jobs by cost, with the change against the period before, and charts
the week's quota against an even pace, with the forecast and the reset.`;

const NO_READING = "No quota reading yet. For free ones, see: claude-quota-guard statusline --help";

/** Sums up the records from `from` on, as the period from `since` and the one before it. */
function readSpending(settings: Settings, since: number, from: number): Spending {
  const [current, earlier] = [new SpendByJob(), new SpendByJob()];
  for (const records of readHistory(settings, from)) {
    for (const record of records) (record.at >= since ? current : earlier).add(record);
  }
  return { since, jobs: current.ranked(), before: earlier.ranked() };
}

export function plan({ options }: Input<typeof definition>, settings: Settings): Plan {
  const period = Math.ceil(requireDuration("--since", options.since ?? "7d"));
  return {
    scope: READ_ONLY,
    run() {
      const [quotas, at] = [readQuotas(settings), now()];
      const since = at - period;
      if ("json" in options) {
        const { jobs } = readSpending(settings, since, since);
        print(JSON.stringify({ since, jobs, windows: windowsJson(quotas, at) }));
        return 0;
      }
      const spending = readSpending(settings, since, since - period);
      const windows = Object.values(quotas)
        .flatMap((quota) => [...quotaLines(quota, at), ...weekChart(quota, at)]);
      print([
        ...spendLines(spending, at),
        ...windows.length > 0 ? windows : ["", NO_READING],
        ...usageNotes(spending.jobs),
      ].join("\n"));
      return 0;
    },
  };
}
