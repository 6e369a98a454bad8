import { now } from "../../base/clock.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { shortPath, statOf } from "../../base/files.ts";
import { warn, writeSome } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { BY_HAND, CALL, RUN, STARTED_BY } from "../../config/variables.ts";
import { conditionsOf } from "../../job/condition.ts";
import { type StoredJob, storedJob } from "../../job/state.ts";
import { wordingOf } from "../../job/wording.ts";
import { Relay } from "../../process/relay.ts";
import { type Exit, listen, STOPS } from "../../process/signals.ts";
import { commandFor } from "../../run/alerts.ts";
import type { Launch, SchedulerName } from "../../schedule/entry.ts";
import { lastLaunch, startLike } from "../../schedule/job_entries.ts";
import { type CommandDefinition, type Input, type Plan, viewScope } from "../command.ts";
import { type KnownJob, knownJob } from "../known_jobs.ts";

export const definition = {
  name: "run",
  summary: "Fire a job now, as its scheduler would",
  operands: "<LABEL>",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard run digest

Fires a job now, in the folder and with the variables that its scheduler gives
it, and with none from your shell. It shows the output, and exits as the job
does. A firing that the scheduler would have skipped is skipped here too.`;

/** The conditions that explain why a firing is skipped. */
const IN_THE_WAY = ["running", "waiting", "paused", "held"];

/** What to start, and a sentence that says where that comes from. */
function launchOf(settings: Settings, { job, entry }: KnownJob): [Launch, string] {
  if (entry?.launch) {
    // Our crontab line would send the output to a log, so the command in it is started directly.
    const { launch, ours, scheduler } = entry;
    const direct = ours?.guard && { ...ours.guard, env: { ...launch.env, ...ours.guard.env } };
    return [direct ?? launch, `Starting ${job.label} as ${scheduler} does`];
  }
  const unknown = entry
    ? `Cannot read the command of ${job.label} in ${entry.where}`
    : `Found no scheduler entry for ${job.label}`;
  if (!job.line) throw new Error(`${unknown}, and no run has recorded it: start it as you do`);
  const launch = lastLaunch(settings, job);
  if (!launch) {
    throw new Error(
      `${unknown}, and its command is too long or too secret to be kept whole: start it as you do`,
    );
  }
  return [
    launch,
    `${unknown}. Repeating its last command, with the variables that "schedule" would give it`,
  ];
}

/** Tells the job who has started it. One that an agent starts must not pay, and is in no chain. */
function markers(): Launch["env"] {
  const [call, starter] = [Deno.env.get(CALL), Deno.env.get(RUN)];
  if (call !== undefined) return { [BY_HAND]: "1", [CALL]: call };
  return { [BY_HAND]: "1", ...starter && { [STARTED_BY]: starter } };
}

async function fire(scheduler: SchedulerName, launch: Launch): Promise<Exit> {
  const { command: [program], folder, env } = launch;
  if (!statOf(folder)?.isDirectory) {
    throw new Error(
      `Its folder ${shortPath(folder)} is gone: put it back, or schedule the job anew`,
    );
  }
  // We listen first, or a stop that came as the job started would end only us.
  const group = Promise.withResolvers<number>();
  using _stops = listen(STOPS, (signal) => {
    // To its group, since a crontab line's shell would not pass a signal on.
    group.promise.then((pid) => attempt(() => Deno.kill(-pid, signal)));
  });
  const child = await startLike(scheduler, { ...launch, env: { ...env, ...markers() } }, "piped")
    .catch((error) => {
      throw new Error(`Cannot run ${program}: ${messageOf(error)}. Schedule the job anew`);
    });
  group.resolve(child.pid);
  const relays = (["stdout", "stderr"] as const)
    .map((name) => new Relay(child[name], { sink: (bytes) => writeSome(name, bytes) }));
  const { code, signal } = await child.status;
  await Promise.all(relays.map((relay) => relay.finish()));
  return { code, signal };
}

/** A failure may print nothing, and an entry of the person's own may hide output and exit status. */
function outcome({ job: { label }, runs, skipped }: StoredJob, began: number): string {
  if (skipped && skipped.at >= began) {
    return `${label} was skipped (${skipped.reason}). For why, run: ${commandFor("jobs", label)}`;
  }
  const run = runs.at(-1);
  if (!run || (run.ended_at ?? run.at) < began) return `The entry ended before it had run ${label}`;
  const cause = run.reason ? ` (${run.reason})` : "";
  return `${label}: ${run.state}${cause}. For its output, run: ${commandFor("logs", label)}`;
}

export async function plan(
  { operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const known = await knownJob(settings, label);
  const [launch, source] = launchOf(settings, known);
  return {
    scope: viewScope(settings),
    async run() {
      warn(source);
      for (const condition of conditionsOf(known, now(), [])) {
        if (!IN_THE_WAY.includes(condition.kind)) continue;
        const { what, fix } = wordingOf(condition, label, now());
        warn(`${label} ${what}${fix ? `; ${fix}` : ""}`);
      }
      const began = now();
      const exit = await fire(known.entry?.scheduler ?? "cron", launch);
      const isPlain = exit.code === 0 && (!known.entry || known.entry.ours);
      if (!isPlain) warn(outcome(storedJob(settings, label), began));
      return exit;
    },
  };
}
