// What `adopt` would do to each entry that runs claude. Nothing changes until a Change is applied.

import { realPath } from "../../base/files.ts";
import { installedExecutable } from "../../base/paths.ts";
import { locateClaude } from "../../claude/locate.ts";
import { configuredClaude } from "../../config/config_value.ts";
import type { Settings } from "../../config/settings.ts";
import { jobFiles, listJobs } from "../../job/state.ts";
import { which } from "../../process/programs.ts";
import type { Change } from "../change.ts";
import { entriesOnDisk } from "../entry.ts";
import { macosNotes } from "../macos.ts";
import { CannotAdopt, cannotAdopt, type OwnEntry } from "../own/own_entry.ts";
import { schedulers } from "../placement.ts";
import { isGuarded } from "../survey/claude_call.ts";
import { type Edit, edited } from "../word.ts";
import { difference } from "./difference.ts";
import { labelFor } from "./labels.ts";
import { dropRecord, keepRecord, readRecords, recordOf } from "./records.ts";
import { claudeBehindShim, routeToShim } from "./shim_route.ts";
import { obstacleAt, readPieces, writePieces, writesOf } from "./sources.ts";

export interface Adoptions {
  changes: Change[];
  /** The entries that stay as they are, each with the reason. */
  left: string[];
  /** What a person can still do for the entries that are jobs already. */
  advice: string[];
  /** The real claude, if the config must name it for the shim to find it under a scheduler. */
  realBin?: string;
}

async function labelsInUse(settings: Settings, entries: OwnEntry[]): Promise<Set<string>> {
  const ours = (await Promise.all(Object.values(schedulers(settings)).map(entriesOnDisk))).flat();
  // A job that was adopted and then put back by hand may have its label again.
  const freed = readRecords(settings).map(({ label }) => label);
  return new Set([
    ...ours.flatMap(({ label }) => label ?? []),
    ...entries.flatMap(({ job }) => job?.label ?? []),
    ...listJobs(settings).map(({ job }) => job.label).filter((label) => !freed.includes(label)),
  ]);
}

async function requireAdoptable(entry: OwnEntry): Promise<void> {
  const by = entry.calls.find(({ detachedBy }) => detachedBy)?.detachedBy;
  if (by) {
    cannotAdopt(`it starts claude with ${by}, where a job cannot follow it. Call it directly`);
  }
  const [program] = entry.launch.command;
  if (!/\/|^claude$/.test(program) && !which(program, entry.path.split(":"))) {
    cannotAdopt(`a job would not find ${program} on the entry's PATH. Write its full path`);
  }
  const obstacle = await obstacleAt(entry);
  if (obstacle) cannotAdopt(obstacle);
}

async function rewrite(
  settings: Settings,
  entry: OwnEntry,
  label: string,
  edits: Edit[],
): Promise<void> {
  const before = await readPieces(entry);
  const place = before.indexOf(entry.source);
  if (place < 0) throw new Error("it has changed since it was read. Run adopt again");
  const record = recordOf(entry, label, edits);
  keepRecord(settings, record, await new Blob(before).bytes());
  try {
    await writePieces(entry, before, before.with(place, edited(entry.source, edits)));
  } catch (error) {
    dropRecord(settings, record);
    throw error;
  }
  // `status` lists only the jobs that have a state.
  await (await jobFiles(settings, label)).store.tryUpdate(() => {});
}

function adoptionOf(
  settings: Settings,
  entry: OwnEntry,
  { label, behindShim }: { label: string; behindShim?: string },
): Change {
  const job = [installedExecutable(), "--job", label, "--"];
  const edits = entry.wrap(job, routeToShim(entry, { behindShim }).edits, entry.calls);
  const jobAt = entry.scheduler === "cron" ? edits[0].start : 0;
  return {
    summary: `Run ${entry.where} as the job ${label}`,
    details: [
      difference(entry.source, edited(entry.source, edits)),
      ...routeToShim(entry, { behindShim, jobAt }).advice,
      ...entry.cautions,
      ...macosNotes({ ...entry, env: entry.launch.env }),
    ].join("\n"),
    writes: [settings.paths.adopted, settings.paths.jobs, ...writesOf(entry)],
    apply: () => rewrite(settings, entry, label, edits),
  };
}

/** A claude that only the entry's own path to it, or the person's shell, knows how to find. */
function unfindableClaude(settings: Settings, entries: OwnEntry[]): string | undefined {
  const { path } = locateClaude(settings.realBin);
  return entries.filter((entry) => !entry.job && !claudeBehindShim(entry))
    .flatMap(({ calls }) => calls).filter(({ form }) => form === "path" || form === "variable")
    .filter((call) => !isGuarded(call)).flatMap(({ program }) => program ?? [])
    .find((program) => realPath(program) && (!path || realPath(path) === realPath(program)));
}

/** `all` is every entry of the person's, and `wanted` says which to adopt. */
export async function planAdoptions(
  settings: Settings,
  { all, wanted }: { all: OwnEntry[]; wanted(entry: OwnEntry): boolean },
): Promise<Adoptions> {
  const entries = all.filter((entry) => entry.runsClaude && wanted(entry));
  const configured = configuredClaude(settings);
  const realBin = configured ? undefined : unfindableClaude(settings, entries);
  const plan: Adoptions = { changes: [], left: [], advice: [], realBin };
  const taken = await labelsInUse(settings, all);
  for (const entry of entries) {
    const behindShim = claudeBehindShim(entry, configured) ?? (realBin && realPath(realBin));
    if (entry.job) {
      const { advice } = routeToShim(entry, { behindShim });
      plan.advice.push(...advice.map((sentence) => `${entry.job!.label}: ${sentence}`));
      continue;
    }
    try {
      await requireAdoptable(entry);
      const label = labelFor(entry, taken);
      plan.changes.push(adoptionOf(settings, entry, { label, behindShim }));
      taken.add(label);
    } catch (error) {
      if (!(error instanceof CannotAdopt)) throw error;
      plan.left.push(`${entry.where}: ${error.message}.`);
    }
  }
  return plan;
}
