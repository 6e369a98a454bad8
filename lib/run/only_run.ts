// A job that fires once gets one alert that it will not fire again: whichever comes first says so.

import type { Alert } from "../alert/alert.ts";
import type { Settings } from "../config/settings.ts";
import { noteAlerted } from "../db/alerted.ts";
import { isScheduledAnew } from "../db/run_facts.ts";
import { jobOf } from "../db/runs.ts";
import { jobKey, type Run } from "../db/schema.ts";
import { commandFor } from "./alerts.ts";

/** The key of a one-off job's alert that it could not start, finish or be removed. */
export function oneOffKey(label: string): string {
  return jobKey(label, "one-off");
}

/** Adds to a run's alert that its job will not fire again, if that was the job's only run. */
export function withEndOfJob(settings: Settings, run: Run, alert: Alert): Alert {
  const job = jobOf(settings, run);
  if (!job?.one_off || isScheduledAnew(run, job)) return alert;
  const { label } = job;
  noteAlerted(settings, oneOffKey(label));
  const end = `It does not fire again. Unschedule it, or run: ${commandFor("run", label)}`;
  return { ...alert, lines: [...alert.lines, end] };
}
