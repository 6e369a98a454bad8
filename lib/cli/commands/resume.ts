import { now } from "../../base/clock.ts";
import { messageOf, UsageError } from "../../base/errors.ts";
import { dirname, realPath } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { count } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { JOB } from "../../config/variables.ts";
import { isPaused } from "../../db/jobs.ts";
import type { Job } from "../../db/schema.ts";
import { changedRunOf, dismissNeeds, resumeJob } from "../../job/control.ts";
import { whenItRuns } from "../../job/one_off.ts";
import { openHoldEntries } from "../../job/questions/holds.ts";
import { closeEntry } from "../../job/questions/questions.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { knownJob } from "../known_jobs.ts";

export const definition = {
  name: "resume",
  summary: "Let a paused, held or failing job run again",
  operands: "<LABEL>",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard resume nightly

Lets a paused, held or failing job run at its next firing: ends its pause,
clears its hold, streak and back-off, and ticks the hold's entry in ASK.md. If
there is none of that, it takes the job's warnings off the list of what needs
you. A run that waits because its work tree has changed goes on, in that tree as
it is now.`;

/** Empty if nothing had stopped it. */
function whatItWas(job: Job): string {
  const trouble = job.hold
    ? `was held, because ${job.hold.reason}`
    : job.streak > 0
    ? `had failed ${count(job.streak, "time")} in a row`
    : job.broken && "could not start";
  return [isPaused(job, now()) && "was paused", trouble].filter(Boolean).join(" and ");
}

export async function plan(
  { operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  if (Deno.env.get(JOB) === label) {
    throw new UsageError(`Only a person may resume job ${label}, from outside that job`);
  }
  const { job: before, current, parked } = await knownJob(settings, label);
  const entries = openHoldEntries(settings, before);
  const folders = entries.map(({ path }) => dirname(realPath(path) ?? path));
  return {
    scope: { ...stateScope(settings, folders), network: false },
    async run() {
      const changed = changedRunOf(settings, label);
      if (!resumeJob(settings, label)) return 1;
      for (const entry of entries) {
        await closeEntry(settings, entry)
          .catch((error) => warn(`Tick its entry in ${entry.path}: ${messageOf(error)}`));
      }
      if (changed) {
        print(`The run of ${label} goes on, in its work tree as it is now.`);
        return 0;
      }
      const was = whatItWas(before);
      const past = was || "was neither held nor failing, nor paused";
      print(`${label} ${past}. It runs ${whenItRuns(settings, before)}`);
      // Whoever ends a pause, a hold or a wait has not thereby dealt with anything else.
      if (was || current?.state === "waiting" || parked.length > 0) return 0;
      for (const { headline } of dismissNeeds(settings, label)) print(`Dismissed: ${headline}`);
      return 0;
    },
  };
}
