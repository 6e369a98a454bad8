// Every path that we store under. Released files must keep their names.

export const DEFAULT_STATE_DIR = "~/.claude/state";

export interface StatePaths {
  /** The classic guard's file, beside our own folder. */
  circuit: string;
  /** The private folder that holds all the rest. */
  data: string;
  history: string;
  outbox: string;
  watchdog: string;
  /** The errors of our own that have been told. */
  faults: string;
  /** The readings of each account's windows. */
  readings: string;
  /** The account id of each login. */
  logins: string;
  /** The files that we have written questions to, and the questions' numbers. */
  askFiles: string;
  /** For questions that can be written nowhere else. */
  spareAsk: string;
  jobs: string;
  logs: string;
  snapshots: string;
  /** What the calls of each run under way tell their job. */
  ledgers: string;
  /** Those who wait for Claude, in the order in which they came. */
  waiters: string;
  /** Where a scheduler appends what an entry prints. */
  schedulerLogs: string;
  /** Copies of our crontab lines. */
  crontab: string;
  /** Users' own entries as they were before `adopt`. */
  adopted: string;
  /** The links and the plugin that a job's command is given. */
  links: string;
  probes: string;
  locks: string;
  lock(name: string): string;
}

export function statePaths(stateDir: string): StatePaths {
  const data = `${stateDir}/claude-quota-guard`;
  return {
    circuit: `${stateDir}/claude-quota-circuit.json`,
    data,
    history: `${data}/history`,
    outbox: `${data}/outbox.json`,
    watchdog: `${data}/watchdog.json`,
    faults: `${data}/faults.json`,
    readings: `${data}/readings.json`,
    logins: `${data}/logins.json`,
    askFiles: `${data}/ask-files.json`,
    spareAsk: `${data}/ASK.md`,
    jobs: `${data}/jobs`,
    logs: `${data}/logs`,
    snapshots: `${data}/snapshots`,
    ledgers: `${data}/ledgers`,
    waiters: `${data}/waiters`,
    schedulerLogs: `${data}/scheduler-logs`,
    crontab: `${data}/crontab`,
    adopted: `${data}/adopted`,
    links: `${data}/bin`,
    probes: `${data}/probes`,
    locks: `${data}/locks`,
    lock: (name) => `${data}/locks/${name}.lock`,
  };
}
