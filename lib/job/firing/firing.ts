// One firing, which is one start of `--job`: it is skipped, waits, explains a streak, or runs.

import { flushRaised } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { printError } from "../../base/output.ts";
import { isWorthWaiting, type Obstacle, refusalFields } from "../../call/admit.ts";
import { appendHistory } from "../../history/append.ts";
import { commitTo, type Exit } from "../../process/signals.ts";
import { tryLockOrDoWithout } from "../../store/lock.ts";
import { afterSkip } from "../ladder/policy.ts";
import { type Ran, runJob } from "../run/run.ts";
import type { Job } from "../state.ts";
import { tellIfHung, tellOfStartLimit } from "../tell.ts";
import { admitFiring } from "./admit.ts";
import { atTerminal, type Firing } from "./context.ts";
import { explain } from "./explain.ts";
import { takeOver } from "./take_over.ts";
import { waitToStart } from "./wait.ts";

const SKIPPED: Exit = { code: 0, signal: null };

export async function fire(firing: Firing): Promise<Exit> {
  const { options, files } = firing;
  using lock = tryLockOrDoWithout(files.lock);
  if (!lock) return await skip(firing, { reason: "already-running" });

  let job = files.store.read();
  if (job.running || job.owed || job.hold) job = await takeOver(firing, job);
  const deadline = options.catchUp && now() + options.catchUp;
  const first = await pass(firing, job, deadline);
  if (!("result" in first)) return first;
  // A run whose calls could not wait for it is repeated, if that is safe.
  const again = first.result === "deferred" && options.retry && now() < (deadline ?? 0) &&
    first.job.cut_short && !first.job.hold && !first.stopped;
  if (!again) return first.exit;
  const second = await pass(firing, first.job, deadline);
  return "result" in second ? second.exit : first.exit;
}

/** Nobody waits for spare quota if the next firing would look again anyway, or a person is watching. */
function isLeftForLater({ options }: Firing, { reason }: Obstacle): boolean {
  const { expectEvery = Infinity, catchUp = 0 } = options;
  return reason === "no-spare" && (expectEvery <= catchUp || atTerminal());
}

async function pass(firing: Firing, job: Job, deadline?: number): Promise<Exit | Ran> {
  let entrance = await admitFiring(firing, job);
  // A probe on the way here may have ended an outage, and the job may run for hours.
  await flushRaised(firing.settings);
  if (isWorthWaiting(entrance.obstacle, deadline) && !isLeftForLater(firing, entrance.obstacle)) {
    entrance = await waitToStart(firing, entrance, deadline!);
  }
  if (entrance.obstacle) return await skip(firing, entrance.obstacle);
  return entrance.explains
    ? await skip(firing, await explain(firing, entrance.job))
    : await runJob(firing, entrance.job, deadline);
}

async function skip(firing: Firing, obstacle: Obstacle): Promise<Exit> {
  const { settings, options } = firing;
  const { reason, until, incident } = obstacle;
  commitTo(() => SKIPPED);
  printError(`CLAUDE_QUOTA_JOB_SKIPPED job=${options.label} ${refusalFields(obstacle)}`);
  await firing.save(async (job) => {
    if (reason === "start-limit") await tellOfStartLimit(firing, job, until!);
    if (reason === "already-running") await tellIfHung(settings, job, firing.asleep());
    return afterSkip(job, obstacle, now());
  });
  const facts = { job: options.label, result: "skipped", reason, incident } as const;
  appendHistory(settings, { type: "run", at: now(), ...facts });
  return SKIPPED;
}
