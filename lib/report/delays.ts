// What kept work from being done in a period: outages, waits and skips.

import { MINUTE } from "../base/clock.ts";
import { accountName } from "../circuit/file.ts";
import { EVERY_ACCOUNT, incidentOf, isOngoing, type State } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { paymentsForIncident } from "../db/payments.ts";
import type { EndedRun, IncidentRecord, Run, RunResult, WaitCause } from "../db/schema.ts";
import { incidentsSince } from "../db/totals.ts";

/** A shorter wait is a turn in a queue, and no news. */
export const LATE_AFTER = 5 * MINUTE;

export interface ReportedOutage {
  reason: string;
  account: string;
  account_name: string;
  model: string | null;
  opened_at: number;
  /** When it ended, or is to. */
  until: number;
  ongoing: boolean;
  /** Whether other accounts went on working. */
  one_account: boolean;
  /** Set if some work went on, paid for on the overflow key. */
  on_key?: true;
  /** The jobs that it had skipped, cut short or kept waiting. */
  jobs: string[];
}

export interface Cause {
  reason: string;
  /** The job that was in the way, if one was. */
  why: string | null;
}

export interface Delays {
  outages: ReportedOutage[];
  /** The runs that waited, and have ended. */
  late: {
    label: string;
    result: RunResult;
    waited_seconds: number;
    waited_for: Cause[];
    ended_at: number;
  }[];
  /** The runs that wait now. */
  waiting: ({ label: string; since: number } & Cause)[];
  /** `waited_seconds` is the longest that one of them had waited first. */
  skips: { label: string; reason: string; runs: number; waited_seconds: number }[];
}

interface Records {
  since: number;
  until: number;
  runs: Run[];
  state: State;
  /** The incidents that are not closed. */
  current: IncidentRecord[];
}

function causeOf({ reason, why }: WaitCause): Cause {
  return { reason, why: why ?? null };
}

function wasStoppedBy(run: Run, { incident, opened_at, until }: IncidentRecord): boolean {
  if (run.waited_for?.some((cause) => cause.incident === incident)) return true;
  if (run.live) return false;
  const wasCut = run.circuit !== undefined && incident === `${run.circuit}@${opened_at}` &&
    run.at <= until && opened_at <= (run.ended_at ?? run.at);
  return wasCut || run.incident === incident;
}

function outagesIn(settings: Settings, records: Records): ReportedOutage[] {
  const { since, until: now, runs, state, current } = records;
  const accounts = Object.keys(state.accounts).filter((id) => id !== EVERY_ACCOUNT);
  const ongoing = state.circuits.filter((circuit) => isOngoing(circuit, now)).map(incidentOf);
  return incidentsSince(settings, since, current).filter(({ until }) => until >= since)
    .map((record) => {
      const { reason, account, model = null, opened_at, until } = record;
      const stopped = runs.filter((run) => wasStoppedBy(run, record));
      const payments = paymentsForIncident(settings, record.incident);
      return {
        reason,
        account,
        account_name: accountName(state, account),
        model,
        opened_at,
        until,
        ongoing: ongoing.includes(record.incident),
        one_account: account !== EVERY_ACCOUNT && accounts.some((other) => other !== account),
        on_key: payments.some(({ dollars }) => dollars > 0) || undefined,
        jobs: [...new Set(stopped.flatMap(({ job }) => job ?? []))].sort(),
      };
    });
}

function lateAmong(runs: EndedRun[]): Delays["late"] {
  return runs.flatMap(({ job = "", state, began_at, ended_at, waited = 0, waited_for = [] }) => {
    if (began_at === undefined || ended_at === undefined || waited < LATE_AFTER) return [];
    const causes = waited_for.map(causeOf);
    return [{ label: job, result: state, waited_seconds: waited, waited_for: causes, ended_at }];
  });
}

function waitingAmong(runs: Run[]): Delays["waiting"] {
  return runs.flatMap((run) => {
    if (run.state !== "waiting" && run.state !== "parked") return [];
    const cause = run.waited_for?.at(-1) ?? { reason: run.wait.blocker.reason };
    return [{ label: run.job ?? "", since: run.wait.since, ...causeOf(cause) }];
  });
}

function skipsAmong(runs: EndedRun[]): Delays["skips"] {
  const skipped = runs.filter(({ state }) => state === "skipped");
  const groups = Map.groupBy(skipped, ({ job, reason }) => `${job}\n${reason}`);
  return [...groups.values()].map((alike) => ({
    label: alike[0].job ?? "",
    reason: alike[0].reason ?? "",
    runs: alike.length,
    waited_seconds: alike.reduce((most, { waited = 0 }) => Math.max(most, waited), 0),
  }));
}

export function delaysIn(settings: Settings, records: Records): Delays {
  const ended = records.runs.filter((run) => run.live === undefined);
  return {
    outages: outagesIn(settings, records),
    late: lateAmong(ended),
    waiting: waitingAmong(records.runs),
    skips: skipsAmong(ended),
  };
}

/** Whether it stopped every job, and not only those of one model or account, or with no key. */
export function stoppedAll({ model, one_account, on_key }: ReportedOutage): boolean {
  return model === null && !one_account && !on_key;
}
