// `--check`: the shell command that says whether a job's work is right.

import { formatDuration } from "../../base/clock.ts";
import { describeExit, type Finished, runSupervised } from "../../process/child.ts";
import type { Environment } from "../../process/inherited.ts";

/** What `sh` exits with when it cannot execute a program, and when it cannot find one. */
const CANNOT_START = [126, 127];

export function checkCommand(check: string): string[] {
  return ["/bin/sh", "-c", check];
}

/** How a check that did not pass has ended, in words. */
export function describeFailedCheck(finished: Finished, timeout?: number): string {
  if (finished.endedBy === "timeout" && timeout !== undefined) {
    return `timed out after ${formatDuration(timeout)}, in its --check`;
  }
  const what = CANNOT_START.includes(finished.code) ? "could not start" : "failed";
  return `its --check ${what}: ${describeExit(finished)}`;
}

export interface CheckOptions {
  folder: string;
  env?: Environment;
  timeout?: number;
  stop?: AbortSignal;
}

/** Runs a check outside any run, on our own streams. Gives why it failed, or nothing if it passed. */
export async function runCheck(
  check: string,
  { folder, env, timeout, stop }: CheckOptions,
): Promise<string | undefined> {
  const finished = await runSupervised(checkCommand(check), {
    cwd: folder,
    env,
    asUsers: true,
    output: "relay",
    input: "",
    timeoutSeconds: timeout,
    stop,
  });
  const passed = finished.code === 0 && !finished.endedBy;
  return passed ? undefined : describeFailedCheck(finished, timeout);
}
