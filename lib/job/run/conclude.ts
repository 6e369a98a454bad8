// Records how a run, or its `--then`, has ended, and raises the alerts for that.

import { raise } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { appendHistory } from "../../history/append.ts";
import { leftoverList, runAlert, thenAlert } from "../alerts.ts";
import type { Firing } from "../firing/context.ts";
import { afterRun, type Outcome } from "../ladder/outcome.ts";
import { withToldLog } from "../log_pruning.ts";
import { askAboutHold } from "../questions/questions.ts";
import type { Job } from "../state.ts";
import { learnFrom, type Lessons } from "./remarks.ts";

/** `seen` is absent for a run whose guard died. */
export async function conclude(
  firing: Firing,
  outcome: Outcome,
  seen?: Pick<Lessons, "reports" | "swallowed" | "undone" | "outOfBudget">,
): Promise<Job> {
  const { settings, options, account } = firing;
  const { at, result, cause, exit, seconds, cost, log } = outcome;
  const job = await firing.save(async (before) => {
    const { job: climbed, reports } = afterRun(before, outcome, { policy: options, now: now() });
    const isOk = result === "ok";
    const { job, alerts: remarks } = seen
      ? learnFrom(climbed, {
        ...seen,
        undone: result === "failed" && !outcome.blameless ? [] : seen.undone,
        options,
        account: account.id,
        isOk,
        log,
        now: now(),
      })
      : { job: climbed, alerts: [] };
    const alerts = [
      ...remarks,
      ...reports.map((report) => runAlert(report, { job, before, outcome })),
    ];
    for (const alert of alerts) await raise(settings, alert);
    const isPointedTo = alerts.some(({ good }) => !good) || (result === "failed" && options.tasks);
    return {
      ...job,
      told_logs: isPointedTo ? withToldLog(job.told_logs, log) : job.told_logs,
      running: seen && job.running && { ...job.running, paused: undefined, concluded: true },
    };
  });
  const facts = { job: job.label, result, reason: cause, exit, seconds, cost };
  appendHistory(settings, { type: "run", at, ...facts });
  if (job.hold) await askAboutHold(settings, job, leftoverList(outcome.leftovers ?? []));
  return job;
}

export function concludeThen(firing: Firing, failure?: string, log?: string): Promise<Job> {
  return firing.save(async (job) => {
    const isNews = failure && !job.then_failing;
    if (isNews) await raise(firing.settings, thenAlert(job.label, failure, log));
    const told_logs = isNews ? withToldLog(job.told_logs, log) : job.told_logs;
    return { ...job, told_logs, then_failing: failure !== undefined, running: undefined };
  });
}
