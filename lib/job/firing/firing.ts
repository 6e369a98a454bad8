// One firing, which is one start of `--job`: it is skipped, waits, explains a streak, or runs.

import { flushRaised, raise } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { formatDuration } from "../../base/duration.ts";
import { printError, warn } from "../../base/output.ts";
import { type Obstacle, refusalFields } from "../../call/admit.ts";
import { endingAtOnce, isWorthWaiting, waitOut } from "../../call/waiting/wait.ts";
import { appendHistory } from "../../history/append.ts";
import { commitTo } from "../../process/commitment.ts";
import type { Exit } from "../../process/signals.ts";
import { tryLockOrDoWithout } from "../../store/lock.ts";
import { admitFiring, type Entrance } from "./admit.ts";
import { degradedAlert, startLimitAlert } from "../alerts.ts";
import { findProgram } from "../run/environment.ts";
import { atTerminal, type Firing } from "./context.ts";
import { diagnose } from "../ladder/diagnosis.ts";
import { afterExplaining, afterResume, afterSkip, startLimitIsNews } from "../ladder/policy.ts";
import { withToldLog } from "../log_pruning.ts";
import { isHoldTicked } from "../questions/hold.ts";
import { takeOver } from "./take_over.ts";
import { type Ran, runJob } from "../run/run.ts";
import { type Job, lastFailure } from "../state.ts";
import { tellIfHung } from "../tell.ts";

const SKIPPED: Exit = { code: 0, signal: null };

export async function fire(firing: Firing): Promise<Exit> {
  const { options, files } = firing;
  using lock = tryLockOrDoWithout(files.lock);
  if (!lock) return await skip(firing, { reason: "already-running" });

  let job = await takeOver(firing);
  if (job.hold && isHoldTicked(firing.settings, job)) {
    job = await firing.save((job) => ({ ...afterResume(job), paused: job.paused }));
  }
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

async function pass(firing: Firing, job: Job, deadline?: number): Promise<Exit | Ran> {
  let entrance = await admitFiring(firing, job);
  // A probe on the way here may have ended an outage, and the job may run for hours.
  await flushRaised(firing.settings);
  if (isWorthWaiting(entrance.obstacle, deadline)) {
    entrance = await wait(firing, entrance, deadline!);
  }
  if (entrance.obstacle) return await skip(firing, entrance.obstacle);
  findProgram(firing.options.command[0]);
  return entrance.explains
    ? await explain(firing, entrance.job)
    : await runJob(firing, entrance.job, deadline);
}

async function wait(firing: Firing, first: Entrance, deadline: number): Promise<Entrance> {
  const { settings, options: { label, command }, files } = firing;
  const { reason, circuit } = first.obstacle!;
  findProgram(command[0]);
  const longest = formatDuration(deadline - now());
  warn(`job ${label} is waiting (reason=${reason}), for ${longest} at most`);
  const running = { at: now(), pid: Deno.pid, waiting: true, told_hung: false };
  // Work that waits only for spare quota is owed to nobody, and nor is what a person can see end.
  const owed = circuit && !atTerminal()
    ? { at: now(), until: deadline, circuit, restart: true }
    : undefined;
  await firing.save((job) => ({
    ...job,
    running,
    owed: job.owed ? { ...job.owed, restarted_at: undefined } : owed,
  }));
  // `resume` or `pause` may come while it waits.
  const look = (): Promise<Entrance> => admitFiring(firing, files.store.read());
  using _stop = endingAtOnce();
  const entrance = await waitOut(settings, first, { look, job: label, deadline });
  // A scheduler does not fire while we wait, and that is no gap in the schedule.
  const job = await firing.save((job) => ({
    ...job,
    running: undefined,
    owed: job.owed?.progress && job.owed,
    fired_at: job.fired_at && now(),
  }));
  return { ...entrance, job };
}

async function explain(firing: Firing, before: Job): Promise<Exit> {
  const { settings, options, account } = firing;
  const diagnosis = await diagnose(settings, { options, account, job: before });
  // A diagnosis that has met an outage is still to be made.
  const { obstacle } = diagnosis.text ? {} as Entrance : await admitFiring(firing, before);
  if (obstacle?.circuit) return await skip(firing, obstacle);
  const { backoff_until } = await firing.save(async (job) => {
    const explained = afterExplaining(job, options, now());
    await raise(settings, degradedAlert(explained, diagnosis));
    return { ...explained, told_logs: withToldLog(job.told_logs, lastFailure(job)?.log) };
  });
  return await skip(firing, { reason: "degraded", until: backoff_until });
}

async function skip(firing: Firing, obstacle: Obstacle): Promise<Exit> {
  const { settings, options } = firing;
  const { reason, until, incident } = obstacle;
  commitTo(() => SKIPPED);
  printError(`CLAUDE_QUOTA_JOB_SKIPPED job=${options.label} ${refusalFields(obstacle)}`);
  await firing.save(async (job) => {
    if (reason === "start-limit" && startLimitIsNews(job, options, now())) {
      await raise(settings, startLimitAlert(options, until!));
    }
    if (reason === "already-running") await tellIfHung(settings, job, firing.asleep());
    return afterSkip(job, obstacle, now());
  });
  const facts = { job: options.label, result: "skipped", reason, incident } as const;
  appendHistory(settings, { type: "run", at: now(), ...facts });
  return SKIPPED;
}
