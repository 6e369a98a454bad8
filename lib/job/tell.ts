// The alerts of a job that are raised from outside its run, each once.

import { raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { redact } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { brokenAlert, hungAlert, startLimitAlert } from "./alerts.ts";
import { atTerminal, type Firing } from "./firing/context.ts";
import { startLimitIsNews } from "./ladder/policy.ts";
import { type Asleep, looksHung } from "./lateness.ts";
import { type Job, jobFiles } from "./state.ts";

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

export async function tellOfStartLimit(firing: Firing, job: Job, until: number): Promise<void> {
  const { settings, options } = firing;
  if (startLimitIsNews(job, options, now())) await raise(settings, startLimitAlert(options, until));
}
