// Sees one firing through, from its lock to its exit status.

import { flushRaised, raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { warn } from "../base/output.ts";
import { redact } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { type Exit, ignoredSignals } from "../process/signals.ts";
import { brokenAlert, degradedAlert, hungAlert, startLimitAlert } from "./alerts.ts";
import { obstacle, waitOut } from "./catch_up.ts";
import { diagnose } from "./ladder/diagnosis.ts";
import { findProgram } from "./environment.ts";
import { atTerminal, type Firing, recordSkip } from "./firing.ts";
import { type Asleep, looksHung } from "./lateness.ts";
import { afterExplaining, decide, type Skip, startLimitIsNews } from "./ladder/policy.ts";
import { type Ran, reportVanished, runJob } from "./run.ts";
import { type Job, jobFiles, unfinishedRun } from "./state.ts";
import { watchStore } from "../health/watchdog_state.ts";

const SKIPPED: Exit = { code: 0, signal: null };

/** `locked` says whether this firing has the job's lock. */
export async function supervise(firing: Firing, locked: boolean): Promise<Exit> {
  const { options } = firing;
  findProgram(options.command[0]);
  if (!locked) return await skip(firing, { reason: "already-running" });

  // From here on we may live long, as a waiter does.
  ignoredSignals();
  let job = firing.files.store.read();
  const vanished = unfinishedRun(job);
  if (vanished) job = await reportVanished(firing, vanished);
  const deadline = now() + (options.catchUp ?? 0);
  const first = await pass(firing, job, deadline);
  if (!("result" in first)) return first;
  const again = first.result === "deferred" && options.retry && options.catchUp !== undefined &&
    first.job.cut_short && !first.job.hold && !first.stopped;
  if (!again) return first.exit;
  const second = await pass(firing, first.job, deadline);
  return "result" in second ? second.exit : first.exit;
}

/** Skips, explains or runs, after waiting for Claude if the job catches up. */
async function pass(firing: Firing, job: Job, deadline: number): Promise<Exit | Ran> {
  const { settings, options, account } = firing;
  const decision = decide(job, options, now());
  if (decision.action === "skip") return await skip(firing, decision.skip);

  const applicant = { options, account, job };
  const inTheWay = await obstacle(settings, applicant);
  // A probe on the way here may have ended an outage, and the job may run for hours.
  await flushRaised(settings);
  if (!inTheWay) return await act(firing, job);
  if (now() >= deadline) return await skip(firing, inTheWay);

  const longest = formatDuration(deadline - now());
  warn(`job ${options.label} is waiting (reason=${inTheWay.reason}), for ${longest} at most`);
  const running = { at: now(), pid: Deno.pid, waiting: true, told_hung: false };
  await firing.save((job) => ({ ...job, running }));
  const stillInTheWay = await waitOut(settings, applicant, deadline);
  // A scheduler does not fire while we wait, and that is no gap in the schedule.
  const later = await firing.save((job) => ({
    ...job,
    running: undefined,
    fired_at: job.fired_at && now(),
  }));
  await flushRaised(settings);
  return stillInTheWay ? await skip(firing, stillInTheWay) : await act(firing, later);
}

/** Does what the ladder says of the job as it is now: `resume` may have come while it waited. */
function act(firing: Firing, job: Job): Promise<Exit | Ran> {
  const decision = decide(job, firing.options, now());
  if (decision.action === "skip") return skip(firing, decision.skip);
  return decision.action === "explain" ? explain(firing, job) : runJob(firing);
}

async function explain(firing: Firing, before: Job): Promise<Exit> {
  const { settings, options, account } = firing;
  const diagnosis = await diagnose(settings, { options, account, job: before });
  const { backoff_until } = await firing.save(async (job) => {
    const explained = afterExplaining(job, options, now());
    await raise(settings, degradedAlert(explained, diagnosis));
    return explained;
  });
  return await skip(firing, { reason: "degraded", until: backoff_until });
}

async function skip(firing: Firing, skip: Skip): Promise<Exit> {
  const { settings, options } = firing;
  await recordSkip(firing, skip, async (job) => {
    if (skip.reason === "start-limit" && startLimitIsNews(job, options, now())) {
      await raise(settings, startLimitAlert(options, skip.until!));
    }
    if (skip.reason !== "already-running") return;
    await tellIfHung(settings, job, watchStore(settings).read().asleep);
  });
  return SKIPPED;
}

/** Alerts once of a run that looks hung, and notes that in `job`. Call it while updating `job`. */
export async function tellIfHung(settings: Settings, job: Job, asleep: Asleep): Promise<void> {
  if (!job.running || job.running.told_hung || !looksHung(job, now(), asleep)) return;
  await raise(settings, hungAlert(job, now()));
  job.running.told_hung = true;
}

/** Alerts once of a job that cannot start, unless a person is there to read the message. */
export async function tellBroken(
  settings: Settings,
  label: string,
  mistake: string,
): Promise<void> {
  if (atTerminal()) return;
  const message = redact(mistake);
  await (await jobFiles(settings, label)).store.update(async (job) => {
    if (job.broken?.message !== message) await raise(settings, brokenAlert(label, message));
    job.broken = { at: now(), message };
  });
}
