// A stand-in for claude that works as a long agent, as it is seen from outside.

import { MINUTE } from "../../../../lib/base/clock.ts";
import { replaceFile } from "../../../../lib/base/files.ts";
import { shellWord } from "../../../../lib/base/text.ts";
import { ROOT } from "../../../run.ts";
import type { Incident } from "../week.ts";

export const STEPS = 9;
export const STEP_SECONDS = 10 * MINUTE;
export const REQUEST_DOLLARS = 0.05;
export const ANSWER = `All ${STEPS} steps are done.`;

/** In the agent's folder. It gains a line for each step, and then the answer. */
export const WORK_FILE = "work.log";
/** In the agent's folder. It gains a `PaidRequest` for each request that a key is charged for. */
export const PAID_FILE = "paid.jsonl";
/** In the home. The agent's requests fail during these. */
export const INCIDENTS_FILE = "incidents.json";

export interface PaidRequest {
  at: number;
  /** When its claude was started on the key. */
  since: number;
  /** Whether the guard had put it on the key, and yet had no circuit open any more. */
  isAfterClosing?: boolean;
}

/** Reads the text of the guard's circuit file. */
export function hasOpenCircuit(text: string, now: number): boolean {
  const circuits: { open_until: number }[] = JSON.parse(text).circuits;
  return circuits.some(({ open_until }) => open_until > now);
}

export function installAgent(path: string, home: string, incidents: Incident[]): void {
  replaceFile(`${home}/${INCIDENTS_FILE}`, JSON.stringify(incidents));
  const command = [
    ...["env", `DENO_DIR=${ROOT}/.cache/bench/agent`, "DENO_NO_UPDATE_CHECK=1", Deno.execPath()],
    ...["run", "--quiet", "--no-config", "--allow-env", "--allow-read", "--allow-write"],
    "--allow-run",
    `${import.meta.dirname}/main.ts`,
  ];
  const start = `exec ${command.map(shellWord).join(" ")} "$@"`;
  replaceFile(path, `#!/bin/sh\n${start}\n`, 0o755);
}
