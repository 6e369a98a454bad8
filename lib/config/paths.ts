// Every path that we store under. Released files must keep their names.

import { absolute, makePrivateFolder } from "../base/files.ts";

export const DEFAULT_STATE_DIR = "~/.claude/state";

export interface StatePaths {
  /** The classic guard's file, beside our own folder. */
  circuit: string;
  /** The private folder that holds all the rest. */
  data: string;
  database: string;
  /** A copy of the holds and pauses, which outlives a damaged database. */
  holds: string;
  /** The account id of each login. */
  logins: string;
  /** For questions that can be written nowhere else. */
  spareAsk: string;
  logs: string;
  /** Where a scheduler appends what an entry prints. */
  schedulerLogs: string;
  /** Copies of our crontab lines. */
  crontab: string;
  /** Users' own entries as they were before `adopt`. */
  adopted: string;
  /** The links and the plugin that a job's command is given. */
  links: string;
  /** The plugin that a claude on the overflow key is given. */
  stepPlugin: string;
  probes: string;
  locks: string;
  lock(name: string): string;
}

export function statePaths(stateDir: string): StatePaths {
  const data = `${stateDir}/claude-quota-guard`;
  return {
    circuit: `${stateDir}/claude-quota-circuit.json`,
    data,
    database: `${data}/state.db`,
    holds: `${data}/holds.json`,
    logins: `${data}/logins.json`,
    spareAsk: `${data}/ASK.md`,
    logs: `${data}/logs`,
    schedulerLogs: `${data}/scheduler-logs`,
    crontab: `${data}/crontab`,
    adopted: `${data}/adopted`,
    links: `${data}/bin`,
    stepPlugin: `${data}/step-plugin`,
    probes: `${data}/probes`,
    locks: `${data}/locks`,
    lock: (name) => `${data}/locks/${name}.lock`,
  };
}

/** Our folder among the temporary files, for when the state folder cannot be written. */
export function scratchPath(): string {
  return absolute(`${Deno.env.get("TMPDIR") || "/tmp"}/claude-quota-guard-spare-${Deno.uid()}`);
}

/** Makes the folder and gives its path. Throws if someone else has put something there. */
export function makeScratch(): string {
  const path = scratchPath();
  makePrivateFolder(path);
  const { isDirectory, uid } = Deno.lstatSync(path);
  if (!isDirectory || uid !== Deno.uid()) throw new Error(`${path} is not ours`);
  return path;
}
