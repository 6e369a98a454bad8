// With --repo: the changes that a run left behind without finishing, and the hold that they bring.

import { raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { Stored } from "../db/database.ts";
import { updateJob } from "../db/jobs.ts";
import type { EndedRun, Job } from "../db/schema.ts";
import { leftoversSince, type Snapshot } from "../git/leftovers.ts";
import { heldAlert, leftoverList } from "./alerts/alerts.ts";
import { halfApplied } from "./policy.ts";
import { askAboutHold } from "./questions/holds.ts";

/** The repository as it was before the attempt that has not been judged yet. */
interface RepoBefore {
  snapshot?: Snapshot;
  ours: string[];
  ask_file: string;
}

export function repoBefore(settings: Settings, label: string): Stored<RepoBefore> {
  return new Stored<RepoBefore>(settings, `snapshot/${label}`, () => ({ ours: [], ask_file: "" }));
}

/** What a job's unjudged attempt has changed in its repository. */
export async function leftoversOf(settings: Settings, label: string): Promise<string[]> {
  const { snapshot, ours } = repoBefore(settings, label).read();
  return snapshot ? await leftoversSince(snapshot, ours) : [];
}

interface HalfApplied {
  label: string;
  leftovers: string[];
  /** Why the run did not finish. */
  cause?: string;
  /** Absent if the person is there to read of the hold, and so needs no alert. */
  alertOf?: { run: EndedRun | undefined };
}

/** Leaves the hold's entry in ASK.md unwritten, for whoever may write that file. */
export function storeHold(
  settings: Settings,
  { label, leftovers, cause, alertOf }: HalfApplied,
): Job {
  const before = repoBefore(settings, label);
  const { ask_file, snapshot } = before.read();
  const hold = {
    at: now(),
    reason: halfApplied(cause),
    ask_file,
    unwritten: true,
    repo: snapshot?.root,
  };
  const { result: held } = updateJob(settings, label, (was) => {
    const job = { ...was, hold };
    before.remove();
    if (alertOf) raise(settings, heldAlert(job, alertOf.run, leftovers));
    return job;
  });
  return held;
}

export async function holdForLeftovers(settings: Settings, left: HalfApplied): Promise<void> {
  await askAboutHold(settings, storeHold(settings, left), leftoverList(left.leftovers));
}

/** After `stop`: holds the job if its repository is half changed, and gives those changes. */
export async function holdIfHalfDone(settings: Settings, label: string): Promise<string[]> {
  const leftovers = await leftoversOf(settings, label);
  if (leftovers.length === 0) repoBefore(settings, label).remove();
  else await holdForLeftovers(settings, { label, leftovers, cause: "it was stopped" });
  return leftovers;
}
