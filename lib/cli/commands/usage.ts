import { now, requireDuration } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { paidByJob } from "../../db/payments.ts";
import { spendByJob } from "../../db/totals.ts";
import { readQuotas } from "../../quota/file.ts";
import { accountGauges } from "../../quota/forecast.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  viewScope,
} from "../command.ts";
import { paidLines, quotaLines, spendLines, usageNotes, weekChart } from "../views/usage_view.ts";

export const definition = {
  name: "usage",
  summary: "What each job costs, and the quota forecast",
  options: [{
    name: "since",
    kind: "value",
    example: "7d",
    help: "The period that the jobs are ranked over",
  }, { name: "json", kind: "flag", help: "Print {since, jobs, windows, paid}, with every job" }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard usage

Ranks the jobs by cost, with the change against the period before, and charts
the week's quota against an even pace, with the forecast and the reset.`;

const NO_READING = "No quota reading yet. For free ones, see: claude-quota-guard statusline --help";

export function plan({ options }: Input<typeof definition>, settings: Settings): Plan {
  const period = Math.ceil(requireDuration("--since", options.since ?? "7d"));
  return {
    scope: viewScope(settings),
    run: () =>
      fromDatabase(settings, () => {
        const [quotas, at] = [readQuotas(settings), now()];
        const since = at - period;
        const [jobs, paid] = [spendByJob(settings, { since }), paidByJob(settings, since)];
        if ("json" in options) {
          print(JSON.stringify({ since, jobs, windows: accountGauges(quotas, at), paid }));
          return 0;
        }
        const spending = {
          since,
          jobs,
          before: spendByJob(settings, { since: since - period, until: since }),
        };
        const windows = Object.values(quotas)
          .flatMap((quota) => [...quotaLines(quota, at), ...weekChart(quota, at)]);
        print([
          ...spendLines(spending, at),
          ...paidLines(paid, "besides"),
          ...windows.length > 0 ? windows : ["", NO_READING],
          ...usageNotes(spending.jobs),
        ].join("\n"));
        return 0;
      }),
  };
}
