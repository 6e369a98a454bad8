// The firing that diagnoses a streak of failures, instead of running.

import { raise } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import type { Obstacle } from "../../call/admit.ts";
import { admitFiring, type Entrance } from "./admit.ts";
import { degradedAlert } from "../alerts.ts";
import { findProgram } from "../run/environment.ts";
import type { Firing } from "./context.ts";
import { diagnose } from "../ladder/diagnosis.ts";
import { afterExplaining } from "../ladder/policy.ts";
import { withToldLog } from "../log_pruning.ts";
import { type Job, lastFailure } from "../state.ts";

/** Gives the reason for which this firing is skipped. */
export async function explain(firing: Firing, before: Job): Promise<Obstacle> {
  const { settings, options, account } = firing;
  findProgram(options.command[0]);
  const diagnosis = await diagnose(settings, { options, account, job: before });
  // A diagnosis that has met an outage is still to be made.
  const { obstacle } = diagnosis.text ? {} as Entrance : await admitFiring(firing, before);
  if (obstacle?.circuit) return obstacle;
  const { backoff_until } = await firing.save(async (job) => {
    const explained = afterExplaining(job, options, now());
    await raise(settings, degradedAlert(explained, diagnosis));
    return { ...explained, told_logs: withToldLog(job.told_logs, lastFailure(job)?.log) };
  });
  return { reason: "degraded", until: backoff_until };
}
