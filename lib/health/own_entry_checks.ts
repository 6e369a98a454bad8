// Checks of the entries that a person wrote, and of what macOS keeps from any entry.

import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { faultOf } from "../schedule/adopt/plan.ts";
import { recordFor } from "../schedule/adopt/records.ts";
import { macosFaults, type Placed } from "../schedule/macos.ts";
import type { OwnEntry } from "../schedule/own/entries.ts";
import { isGuarded } from "../schedule/own/survey.ts";
import type { Facts } from "./facts.ts";
import { type Finding, ok, orOk, unchecked, warning } from "./finding.ts";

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
  const works = jobs.filter(({ job }) => job.runs.at(-1)?.result === "ok").map(({ job }) =>
    job.label
  );
  return placed.filter(({ label }) => !works.includes(label ?? "")).flatMap((entry) =>
    macosFaults(entry, platform).map(({ problem, fix }) =>
      warning(`${entry.title}: ${problem}`, fix)
    )
  );
}
