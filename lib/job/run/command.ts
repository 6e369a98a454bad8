// Starts a job's command, and passes on its output and our signals.

import { attempt } from "../../base/errors.ts";
import { userPath } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { DEFAULT_STATE_DIR, statePaths } from "../../config/state_paths.ts";
import { RUN } from "../../config/variables.ts";
import { type Finished, runSupervised } from "../../process/child.ts";
import { type Environment, inherited, streamsInto } from "../../process/inherited.ts";
import { listen, USER_SIGNALS } from "../../process/signals.ts";
import type { RunContext } from "./context.ts";

/** An entry that was written before `state_dir` was set still logs into the default folder. */
function schedulerLogs({ paths }: Settings): string[] {
  return [...new Set([paths.schedulerLogs, statePaths(userPath(DEFAULT_STATE_DIR)).schedulerLogs])];
}

/** Runs a command as the job's, with its environment, log and time limit. */
export function runLogged(run: RunContext, command: string[], env: Environment): Promise<Finished> {
  const waitedBefore = run.waitedSeconds?.() ?? 0;
  return runSupervised(command, {
    env: { ...run.launch.env, [RUN]: run.id, ...env },
    asUsers: true,
    joined: inherited().joined,
    output: "relay",
    // Nothing redacts a scheduler's log, and the run's own log has all the output.
    withheld: schedulerLogs(run.settings).flatMap(streamsInto),
    observe: (chunk, stream) => run.log.write(chunk, stream),
    timeoutSeconds: run.options.timeout,
    excusedSeconds: () => (run.waitedSeconds?.() ?? 0) - waitedBefore,
    stop: run.stop,
    onSpawn: run.onSpawn,
    async onStart(process) {
      await run.save((job) => ({
        ...job,
        running: job.running && { ...job.running, group: process.pid, ledger: run.ledger },
      }));
      return listen(USER_SIGNALS, (signal) => attempt(() => process.kill(signal)));
    },
  });
}
