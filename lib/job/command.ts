// Starts a job's command, and passes on its output and our signals.

import { attempt } from "../base/errors.ts";
import { RUN } from "../config/markers.ts";
import { type Environment, type Finished, runSupervised } from "../process/child.ts";
import { listen, stillIgnoring } from "../process/signals.ts";
import type { RunContext } from "./run_context.ts";

/** Runs a command as the job's, with its environment, log and time limit. */
export function runLogged(run: RunContext, command: string[], env: Environment): Promise<Finished> {
  const waitedBefore = run.waitedSeconds?.() ?? 0;
  return runSupervised(stillIgnoring(command), {
    env: { ...run.launch.env, [RUN]: run.id, ...env },
    output: "relay",
    observe: (chunk) => run.log.write(chunk),
    timeoutSeconds: run.options.timeout,
    excusedSeconds: () => (run.waitedSeconds?.() ?? 0) - waitedBefore,
    stop: run.stop,
    async onStart(process) {
      await run.save((job) => ({
        ...job,
        running: job.running && { ...job.running, group: process.pid },
      }));
      return listen(["SIGUSR1", "SIGUSR2"], (signal) => attempt(() => process.kill(signal)));
    },
  });
}
