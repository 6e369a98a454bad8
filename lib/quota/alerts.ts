// What the person is told about the quota, short of a limit.

import type { Alert } from "../alert/alert.ts";
import { comingTime, formatDuration, now, zonedTime } from "../base/clock.ts";
import { count, dollars } from "../base/text.ts";
import { accountLine, windowTopic } from "../circuit/alerts.ts";
import type { State } from "../circuit/state.ts";
import type { JobSpend } from "../db/totals.ts";
import type { Gauge } from "./forecast.ts";
import { percent } from "./series.ts";

const JOBS_NAMED = 3;

/** An account, and the state that knows of the others. */
interface Whose {
  id: string;
  state: State;
}

/** `jobs` are those of the week so far, dearest first. */
export function forecastAlert(account: Whose, week: Gauge, jobs: JobSpend[]): Alert {
  const [end, reset] = [week.runs_out_at!, week.resets_at!];
  const dearest = jobs.filter(({ label, cost_usd }) => label !== null && cost_usd > 0)
    .slice(0, JOBS_NAMED)
    .map(({ label, cost_usd, calls }) => `${label} ${dollars(cost_usd)} (${count(calls, "call")})`);
  return {
    headline: `At this pace, the weekly limit runs out ${comingTime(end, now())}`,
    title: `quota FORECAST: the weekly limit runs out ${formatDuration(reset - end)} early`,
    // The same reading may have brought the warning that the week is nearly used up.
    topic: windowTopic(account.id, "seven_day"),
    replaces: true,
    lines: [
      accountLine(account.state, account.id),
      `${percent(week.utilization)} is used. At this pace it will run out ${zonedTime(end)}.`,
      `It resets ${zonedTime(reset)}.`,
      dearest.length > 0
        ? `Dearest jobs this week, at API prices: ${dearest.join(", ")}.`
        : "No job has a known cost this week.",
      "Next: see claude-quota-guard usage, and give background jobs --spare. This is told once.",
    ],
  };
}

export function extraUsageAlert(account: Whose, until: number, job?: string): Alert {
  return {
    headline: "Calls now cost real money, as extra usage",
    needsYou: true,
    title: "EXTRA USAGE has begun: calls now cost real money",
    lines: [
      accountLine(account.state, account.id),
      `A limit of the subscription is used up, and ${job ? `job ${job}` : "Claude"} went on.`,
      `Calls are billed until it resets, ${zonedTime(until)}. Jobs with --spare wait until then.`,
      `Next: to stop a job, run: claude-quota-guard pause ${job ?? "LABEL"}`,
    ],
  };
}

/** The sentence for stderr, and the alert. */
export function noEffect(
  policy: { label: string; spare: boolean; yieldAt?: number },
  account: { name: string },
): { line: string; alert: Alert } {
  const flags = [policy.spare ? "--spare" : [], policy.yieldAt === undefined ? [] : "--yield-at"]
    .flat();
  const fact = `${flags.join(" and ")} ${flags.length > 1 ? "have" : "has"} no effect`;
  const line =
    `${fact}: no quota reading can be had for ${account.name}, so the job runs unchecked`;
  const lines = [
    `${line}.`,
    "Only a subscription has windows to read, and reading them needs probes or the status line.",
    "Next: on an API key, cap each run with --budget. This is told once.",
  ];
  return {
    line,
    alert: {
      headline: `${policy.label} runs with no check of the quota`,
      title: `job ${policy.label}: ${fact}`,
      lines,
    },
  };
}
