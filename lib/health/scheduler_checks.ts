// Checks of what launchd, systemd and cron have been told to run.

import { shortPath, statOf } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { count } from "../base/text.ts";
import { isPaused } from "../db/jobs.ts";
import { REFUSED } from "../gate/gate.ts";
import type { StoredJob } from "../job/state.ts";
import { commandFor } from "../run/alerts.ts";
import { faultOf } from "../schedule/adopt/plan.ts";
import { recordFor } from "../schedule/adopt/records.ts";
import { macosFaults, type Placed } from "../schedule/macos.ts";
import type { OwnEntry } from "../schedule/own/entries.ts";
import { isGuarded } from "../schedule/own/survey.ts";
import type { EntryState } from "../schedule/placement.ts";
import { type Facts, type Finding, ok, orOk, red, unchecked, warning } from "./facts.ts";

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

function entryProblems(entry: EntryState, stored: StoredJob | undefined, logs: string): Finding[] {
  const name = `the ${entry.scheduler} entry of ${
    entry.label === null ? "tick" : `job ${entry.label}`
  }`;
  if (entry.loaded === undefined) {
    const why = `${entry.scheduler} could not be asked (${entry.problem})`;
    return [unchecked(why, "check again from a login session")];
  }
  if (!entry.loaded) return [notLoaded(entry, name)];
  const last = stored?.runs.at(-1);
  const isNoFault = last?.state === "deferred" || last?.state === "stopped" || stored?.parked[0];
  if (!entry.lastExit || entry.lastExit === REFUSED || isNoFault) return [];
  // A job tells of its own failures, and of a command line that it cannot use.
  const jobHasTold = stored && (stored.job.broken || CANNOT_START.includes(entry.lastExit) ||
    stored.runs.some(({ state, exit }) =>
      state === "vanished" || (state !== "ok" && exit === entry.lastExit)
    ));
  const news = jobHasTold ? undefined : `failed ${name}`;
  const finding = red(
    `${name} last exited with ${entry.lastExit}`,
    `read its log in ${logs}`,
    news,
  );
  return [{ ...finding, repeats: jobHasTold ? stored.job.label : undefined }];
}

export function entries({ entries, jobs, settings, now }: Facts): Finding[] {
  if (entries instanceof Error) return [unchecked(entries.message)];
  const byLabel = new Map(jobs.map((stored) => [stored.job.label, stored]));
  const logs = shortPath(settings.paths.schedulerLogs);
  const problems = entries.flatMap((entry) => {
    const stored = entry.label === null ? undefined : byLabel.get(entry.label);
    return stored && isPaused(stored.job, now) ? [] : entryProblems(entry, stored, logs);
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

// Checks of the entries that a person wrote, and of what macOS keeps from any entry.

const ADOPT = "claude-quota-guard adopt";

function titleOf({ where, file, command }: OwnEntry): string {
  return file ? where : `${where} (${safeLine(command, 60)})`;
}

/** An entry that may reach claude by a way that cannot be read is never said to be guarded. */
function unfollowed(entry: OwnEntry): Finding[] {
  if (entry.job || !entry.calls.every(isGuarded) || entry.unfollowed.length === 0) return [];
  const { program, namedIn } = entry.unfollowed.find(({ namedIn }) => namedIn) ??
    entry.unfollowed[0];
  const message = `${titleOf(entry)} could not be followed through ${program}`;
  const fix = "put claude-quota-guard --job LABEL -- before its command";
  return [
    namedIn
      ? warning(`${message}, and ${shortPath(namedIn)} calls claude`, fix)
      : ok(`${message}. If it runs claude, ${fix}`),
  ];
}

export function unguarded({ own, agents, adoptions }: Facts): Finding[] {
  if (!own) return [];
  if (own instanceof Error) return [unchecked(own.message)];
  const told = (agents instanceof Error ? [] : agents).filter(({ unguarded }) => unguarded);
  const entries = own.entries.filter(({ job, calls }) => !job && !calls.every(isGuarded));
  const findings = [
    // The check of LaunchAgents names those that cannot be read.
    ...own.unreadable.filter(({ scheduler }) => scheduler !== "launchd")
      .map(({ problem }) => unchecked(problem)),
    ...entries.filter((entry) => !told.some(({ file }) => file === entry.file)).map((entry) => {
      const script = entry.calls.find((call) => !isGuarded(call))?.script;
      const place = script ? `, in ${shortPath(script.path)}` : "";
      return warning(`${titleOf(entry)} runs claude unguarded${place}`, ADOPT);
    }),
    ...own.entries.flatMap((entry) => {
      const fault = recordFor(adoptions, entry) && faultOf(entry);
      return fault ? warning(`job ${entry.job!.label}, in ${entry.where}: ${fault}`, ADOPT) : [];
    }),
    ...own.entries.flatMap(unfollowed),
  ];
  return entries.length > 0
    ? findings
    : orOk(findings, "none of your entries runs claude unguarded");
}

/** Says nothing where all is well, since most machines that it runs on have no such rules. */
export function macos({ own, entries, agentPlaces, jobs, platform }: Facts): Finding[] {
  const placed: (Placed & { title: string; label?: string | null })[] = [
    ...(!own || own instanceof Error ? [] : own.entries)
      .filter(({ job, runsClaude }) => job || runsClaude)
      .map((it) => ({ ...it, env: it.launch.env, title: it.where, label: it.job?.label })),
    ...(entries instanceof Error ? [] : entries).filter(({ label }) => label !== null)
      .map(({ label, scheduler }) => {
        return { label, scheduler, title: `job ${label}`, paths: agentPlaces.get(label!) ?? [] };
      }),
  ];
  // A run that went well shows that access has been granted.
  const works = jobs.filter(({ runs }) => runs.at(-1)?.state === "ok").map(({ job }) => job.label);
  return placed.filter(({ label }) => !works.includes(label ?? "")).flatMap((entry) =>
    macosFaults(entry, platform).map(({ problem, fix }) =>
      warning(`${entry.title}: ${problem}`, fix)
    )
  );
}
