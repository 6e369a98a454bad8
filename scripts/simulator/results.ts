// The promise that --notify, and a job that fires once, send a result only for a good run.

import type { ReceivedAlert, SimulatedJob, World } from "./world.ts";

const PROMISE = "a result is sent only for a good run";

/** An agent's last message, by which a result shows where it comes from. */
export function answerFor({ label }: SimulatedJob, run: string): string {
  return `Done for ${label} in run ${run}.`;
}

function sourceOf(world: World, job: SimulatedJob, text: string): string | undefined {
  const quoted = new RegExp(`Done for ${job.label} in run (\\S+)\\.`).exec(text)?.[1];
  if (quoted || !world.wasUnwritable) return quoted;
  // The job's output stands in for the answer of a call that could not be recorded.
  return [...world.conversations.values()].findLast((talk) => talk.job === job)?.finishedIn;
}

/** Gives the run whose answer an alert sends as a result, if it does. */
export function checkResult(world: World, alert: ReceivedAlert): string | undefined {
  if (!alert.title.endsWith(" RESULT")) return undefined;
  const job = world.job(alert.job);
  world.count("results");
  if (!job.notify && !job.isOneOff) world.broke(PROMISE, `${job.label} has asked for none`);
  const run = sourceOf(world, job, alert.text);
  if (!run) {
    world.broke(PROMISE, `the result of ${job.label} is no answer`);
    return undefined;
  }
  world.checksAtEnd.push(() => {
    const state = world.runs("id = ?", run)[0]?.state;
    // It is sent before --then, in which the run may still be stopped or vanish.
    if (state === "failed" || state === "deferred") world.broke(PROMISE, `run ${run} is ${state}`);
  });
  return run;
}
