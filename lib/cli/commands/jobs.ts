import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { circuitStore } from "../../circuit/file.ts";
import type { Settings } from "../../config/settings.ts";
import { isIdle } from "../../db/idle.ts";
import { watchStore } from "../../db/watch.ts";
import { readQuotas } from "../../quota/file.ts";
import { entryId } from "../../schedule/entry.ts";
import { asJobsFile } from "../../schedule/jobs_file.ts";
import { commentedOutJobs } from "../../schedule/own/entries.ts";
import { schedulers } from "../../schedule/placement.ts";
import { type CommandDefinition, type Input, type Plan, showing, viewScope } from "../command.ts";
import { type KnownJob, knownJob, knownJobs } from "../known_jobs.ts";
import { decisionOn, detailLines, scheduledJobs, timetableLines } from "../views/jobs_view.ts";

export const definition = {
  name: "jobs",
  summary: "Schedules and next firings, or all about one job",
  operands: "[LABEL]",
  options: [{ name: "json", kind: "flag", help: "Print {jobs: [...]}" }, {
    name: "toml",
    kind: "flag",
    help: 'Print them as a file for "apply"',
  }],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard jobs
  claude-quota-guard jobs digest

Lists each job with its schedule, next firing, state and last result. With a
LABEL, it adds that job's command, folder, options and recent runs, and says
why it is not running, if it is not.`;

/** The command that loads a job's entry again, if its scheduler says that it is not loaded. */
async function reloadCommand(
  settings: Settings,
  { job, entry }: KnownJob,
): Promise<string | undefined> {
  if (!entry && (await commentedOutJobs()).includes(job.label)) return "crontab -e";
  if (!entry?.ours) return undefined;
  const [scheduler, id] = [schedulers(settings)[entry.scheduler], await entryId(entry.label)];
  const [{ loaded, commentedOut }] = await scheduler.ask([id]);
  if (loaded !== false) return undefined;
  return commentedOut ? "crontab -e" : scheduler.loadCommand(id.name);
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const one = label === undefined ? undefined : await knownJob(settings, label);
  const known = one ? [one] : await knownJobs(settings);
  if ("toml" in options) {
    return showing(asJobsFile(settings, known.flatMap(({ entry }) => entry ?? [])));
  }
  const reload = one && await reloadCommand(settings, one);
  return {
    scope: viewScope(settings),
    run() {
      const [at, { asleep }] = [now(), watchStore(settings).read()];
      const jobs = scheduledJobs(settings, known, at, asleep);
      if (reload) jobs[0].next_at = null;
      if ("json" in options) print(JSON.stringify({ jobs }));
      else if (!one) print(timetableLines(jobs, at).join("\n"));
      else {
        const circuits = circuitStore(settings).read();
        const quotas = Object.values(readQuotas(settings, circuits));
        const decision = decisionOn(one, quotas);
        const idle = new Set(one.runs.filter(({ id }) => isIdle(settings, id)));
        const around = { now: at, asleep, circuits, reload, decision, idle };
        print(detailLines(one, jobs[0], around).join("\n"));
      }
      return 0;
    },
  };
}
