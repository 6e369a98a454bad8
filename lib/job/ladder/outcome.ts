// What a run's outcome leads to on the failure ladder. Pure.

import { count, dollars, median } from "../../base/text.ts";
import type { Terms } from "../../call/terms.ts";
import type { Job, Run } from "../state.ts";
import { backoff, isDegraded, type Policy, tally } from "./policy.ts";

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
  /** Why its calls were refused until a person has looked. */
  hold?: string;
  cutShort?: Job["cut_short"];
}

/** What the person must be told of a run. */
export type Report = "failed" | "streak" | "recovered" | "held" | "vanished";

/** A long task list is no runaway, so a run with tasks is judged by its cost for each. */
function unitCost({ cost, tasks }: Run): number | undefined {
  return cost === undefined ? undefined : cost / (tasks || 1);
}

function costsOf(job: Job): number[] {
  return job.runs.filter(({ result }) => result !== "deferred")
    .flatMap((run) => unitCost(run) ?? []);
}

/** The median cost of a run, or of a task. */
export function usualCost(job: Job): number | undefined {
  return median(costsOf(job));
}

/** The cost past which a run, or a task, is a runaway. */
export function runawayCost(job: Job, { spendFactor }: Policy): Terms["runaway"] {
  if (spendFactor === 0 || costsOf(job).length < RUNS_TO_JUDGE_SPEND) return undefined;
  const usual = usualCost(job)!;
  const over = `over ${spendFactor} times its usual ${dollars(usual)}`;
  // Less than a dollar more is no runaway, however many times the usual it is.
  return { dollars: Math.max(spendFactor * usual, usual + 0.999999), over };
}

function overspend(job: Job, run: Run, policy: Policy): string | undefined {
  const [cost = 0, runaway] = [unitCost(run), runawayCost(job, policy)];
  return runaway && cost > runaway.dollars
    ? `it cost ${dollars(cost)}, ${runaway.over}`
    : undefined;
}

export function afterRun(
  before: Job,
  outcome: Outcome,
  { policy, now }: { policy: Policy; now: number },
): { job: Job; reports: Report[] } {
  const { blameless, progressed, leftovers = [], cutShort, hold, ...run } = outcome;
  const job: Job = {
    ...before,
    runs: [...before.runs, run].slice(-RUNS_KEPT),
    days: tally(before, run.at, run.result === "ok" ? 0 : run.result === "deferred" ? 3 : 1),
    cut_short: cutShort,
    skipped: undefined,
    broken: undefined,
  };
  const blamed = run.result === "failed" && !blameless;
  const recovered = (before.streak > 0 || before.broken || before.login_fails) && !blamed &&
    (progressed || run.result === "ok");
  if (recovered) Object.assign(job, { streak: 0, explained: false, backoff_until: 0 });
  if (blamed) job.streak++;
  if (blamed && job.explained) job.backoff_until = now + backoff(job, policy);

  const streakTooLong = blamed && isDegraded(job, policy) && policy.onStreak === "hold";
  const reason = !hold && leftovers.length > 0
    ? `its run left work half applied (${run.cause})`
    : hold ?? overspend(before, run, policy) ??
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
