// Checks of what launchd, systemd and cron have been told to run.

import { shortPath, statOf } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { count } from "../base/text.ts";
import { REFUSED } from "../call/admit.ts";
import { isPaused } from "../job/condition.ts";
import { commandFor } from "../job/condition_words.ts";
import type { Job } from "../job/state.ts";
import type { EntryState } from "../schedule/placement.ts";
import type { Facts } from "./facts.ts";
import { type Finding, ok, orOk, red, unchecked, warning } from "./finding.ts";

const CANNOT_START = [2, 126, 127];

function pauseAdvice(label: string): string {
  return `to stop a job with no alert, run: ${commandFor("pause", label)}`;
}

export function commentedOutFinding(label: string): Finding {
  const name = `the cron entry of job ${label}`;
  const fix = `take the # away with crontab -e; ${pauseAdvice(label)}`;
  return { ...warning(`${name} is commented out`, fix, `unloaded ${name}`), once: true };
}

function notLoaded({ label, commentedOut, reload }: EntryState, name: string): Finding {
  if (label !== null && commentedOut) return commentedOutFinding(label);
  const fix = label === null ? reload : `${reload}; ${pauseAdvice(label)}`;
  return red(`${name} is not loaded`, fix, `unloaded ${name}`);
}

function entryProblems(entry: EntryState, job: Job | undefined, logs: string): Finding[] {
  const name = `the ${entry.scheduler} entry of ${
    entry.label === null ? "tick" : `job ${entry.label}`
  }`;
  if (entry.loaded === undefined) {
    const why = `${entry.scheduler} could not be asked (${entry.problem})`;
    return [unchecked(why, "check again from a login session")];
  }
  if (!entry.loaded) return [notLoaded(entry, name)];
  const last = job?.runs.at(-1);
  if (!entry.lastExit || entry.lastExit === REFUSED || last?.result === "deferred") return [];
  // A job tells of its own failures, and of a command line that it cannot use.
  const jobHasTold = job && (job.broken || CANNOT_START.includes(entry.lastExit) ||
    job.runs.some(({ result, exit }) =>
      result === "vanished" || (result !== "ok" && exit === entry.lastExit)
    ));
  const news = jobHasTold ? undefined : `failed ${name}`;
  return [red(`${name} last exited with ${entry.lastExit}`, `read its log in ${logs}`, news)];
}

export function entries({ entries, jobs, settings, now }: Facts): Finding[] {
  if (entries instanceof Error) return [unchecked(entries.message)];
  const byLabel = new Map(jobs.map(({ job }) => [job.label, job]));
  const logs = shortPath(settings.paths.schedulerLogs);
  const problems = entries.flatMap((entry) => {
    const job = entry.label === null ? undefined : byLabel.get(entry.label);
    return job && isPaused(job, now) ? [] : entryProblems(entry, job, logs);
  });
  // A scheduler that cannot be asked gives the same finding for each of its entries.
  const distinct = new Map(problems.map((finding) => [finding.message, finding]));
  const fine = entries.length > 0
    ? `${count(entries.length, "definition")} loaded`
    : "none is ours";
  return orOk([...distinct.values()], fine);
}

export function jobsFiles({ drifts }: Facts): Finding[] {
  if (drifts instanceof Error) return [unchecked(drifts.message)];
  return drifts.map(({ path, mistakes, steps }) => {
    const [file, apply] = [shortPath(path), commandFor("apply", path)];
    if (!statOf(path)) {
      return warning(
        `${file} made jobs, and is gone`,
        "put it back, or apply it from its new place",
      );
    }
    if (mistakes.length > 0) {
      const message = `${file} has ${count(mistakes.length, "mistake")}`;
      return warning(message, `to list them, run: ${apply} --dry-run`);
    }
    // The check of the entries names one that is not loaded.
    const labels = steps.filter(({ action }) => action !== "load").map(({ id }) => id.label);
    if (labels.length === 0) return ok(`the entries match ${file}`);
    const which = safeLine(labels.join(", "), 200);
    return warning(`${file} and the entries differ in ${which}`, `run: ${apply}`);
  });
}

export function agents({ agents }: Facts): Finding[] {
  if (agents instanceof Error) return [unchecked(agents.message)];
  const problems = agents.map(({ file, severity, problem, fix }) => {
    const message = `${shortPath(file)}: ${problem}`;
    return severity === "RED" ? red(message, fix, message) : warning(message, fix);
  });
  return orOk(problems, "no mistake found in your own");
}
