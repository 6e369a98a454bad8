// What a run's outcome leads to on the failure ladder. Pure.

import { median } from "../../base/median.ts";
import { count, dollars } from "../../base/text.ts";
import { backoff, isDegraded, type Policy, tally } from "./policy.ts";
import type { Job, Run } from "../state.ts";

const RUNS_KEPT = 20;
const RUNS_TO_JUDGE_SPEND = 5;

/** What a run came to. */
export interface Outcome extends Run {
  /** A failure of single tasks, which is not the job's. */
  blameless?: boolean;
  /** Whether any of its work succeeded. */
  progressed?: boolean;
  /** The changes and commits that it left behind without succeeding. */
  leftovers?: string[];
  cutShort?: Job["cut_short"];
}

/** What the person must be told of a run. */
export type Report = "failed" | "streak" | "recovered" | "held" | "vanished";

/** A long task list is no runaway, so a run with tasks is judged by its cost for each. */
function unitCost({ cost, tasks }: Run): number | undefined {
  return cost === undefined ? undefined : cost / (tasks || 1);
}

function overspend(job: Job, run: Run, { spendFactor }: Policy): string | undefined {
  const earlier = job.runs.filter(({ result }) => result !== "deferred")
    .flatMap((run) => unitCost(run) ?? []);
  const [cost = 0, usual = 0] = [unitCost(run), median(earlier)];
  const runaway = spendFactor > 0 && earlier.length >= RUNS_TO_JUDGE_SPEND &&
    cost > spendFactor * usual && cost - usual >= 1;
  if (!runaway) return undefined;
  return `it cost ${dollars(cost)}, over ${spendFactor} times its usual ${dollars(usual)}`;
}

export function afterRun(
  before: Job,
  outcome: Outcome,
  { policy, now }: { policy: Policy; now: number },
): { job: Job; reports: Report[] } {
  const { blameless, progressed, leftovers = [], cutShort, ...run } = outcome;
  const job: Job = {
    ...before,
    runs: [...before.runs, run].slice(-RUNS_KEPT),
    days: tally(before, run.at, run.result === "ok" ? 0 : run.result === "deferred" ? 3 : 1),
    cut_short: cutShort,
    skipped: undefined,
    broken: undefined,
  };
  const blamed = run.result === "failed" && !blameless;
  const recovered = (before.streak > 0 || before.broken) && !blamed &&
    (progressed || run.result === "ok");
  if (recovered) Object.assign(job, { streak: 0, explained: false, backoff_until: 0 });
  if (blamed) job.streak++;
  if (blamed && job.explained) job.backoff_until = now + backoff(job, policy);

  const streakTooLong = blamed && isDegraded(job, policy) && policy.onStreak === "hold";
  const reason = leftovers.length > 0
    ? `its run left work half applied (${run.cause})`
    : overspend(before, run, policy) ??
      (streakTooLong
        ? `it failed ${count(job.streak, "time")} in a row (${run.cause})`
        : undefined);
  if (reason) {
    return {
      job: { ...job, hold: { at: now, reason, ask_file: policy.askFile } },
      reports: ["held"],
    };
  }

  const reports: Report[] = recovered ? ["recovered"] : [];
  if (blamed && job.streak === policy.degradeAfter) reports.push("streak");
  else if (blamed && job.streak === 1) reports.push("failed");
  if (run.result === "vanished" && before.runs.at(-1)?.result !== "vanished") {
    reports.push("vanished");
  }
  return { job, reports };
}
