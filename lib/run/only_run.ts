// A job that fires once gets one alert that it will not fire again: whichever comes first says so.

import type { Alert } from "../alert/alert.ts";
import type { Settings } from "../config/settings.ts";
import { noteAlerted } from "../db/alerted.ts";
import { findJob } from "../db/jobs.ts";
import { jobKey } from "../db/schema.ts";
import { commandFor } from "./alerts.ts";

/** The key of a one-off job's alert that it could not start, finish or be removed. */
export function oneOffKey(label: string): string {
  return jobKey(label, "one-off");
}

/** Adds to an alert that its job will not fire again, if that job fires only once. */
export function withEndOfJob(settings: Settings, label: string, alert: Alert): Alert {
  if (!findJob(settings, label)?.one_off) return alert;
  noteAlerted(settings, oneOffKey(label));
  const end = `It does not fire again. Unschedule it, or run: ${commandFor("run", label)}`;
  return { ...alert, lines: [...alert.lines, end] };
}
