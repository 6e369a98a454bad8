// What happened in a period: the one model behind the terminal's report, the message and the page.

import { MINUTE, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { circuitStore } from "../circuit/file.ts";
import { incidentRecord } from "../circuit/record.ts";
import { lastWordsIn } from "../claude/last_words.ts";
import type { Settings } from "../config/settings.ts";
import {
  countRuns,
  incidentsSince,
  lastConversations,
  runsDuring,
  runsWith,
  spendByJob,
  type Totals,
  totalsSince,
} from "../db/history.ts";
import { paidByJob } from "../db/payments.ts";
import type { EndedRun, Run, RunResult } from "../db/schema.ts";
import type { Commit } from "../git/commits.ts";
import { type Quota, readQuotas } from "../quota/file.ts";
import { type AccountGauge, accountGauges } from "../quota/forecast.ts";
import { asItStands } from "../run/stored_run.ts";
import { type Need, readNeeds } from "./needs.ts";

/** A shorter wait is a turn in a queue, and no news. */
const LATE_AFTER = 5 * MINUTE;

/** One job, as `report --json` gives it. Like `history`, it counts the runs that fired in the period. */
export interface JobReport {
  label: string;
  ok: number;
  failed: number;
  deferred: number;
  skipped: number;
  stopped: number;
  /** The runs that have not ended, and those that fired earlier and ended in the period. */
  unfinished: number;
  from_earlier: number;
  cost_usd: number;
  calls_without_cost: number;
  /** Real money, on the overflow key. It is no part of `cost_usd`. */
  paid_usd: number;
  commits: Commit[];
  last_words: string | null;
}

export interface ReportedOutage {
  reason: string;
  account: string;
  model: string | null;
  opened_at: number;
  /** When it ended, or is to. */
  until: number;
}

export interface LateRun {
  label: string;
  result: RunResult;
  waited_seconds: number;
  ended_at: number;
}

/** What `report --json` prints. It only ever gains fields. */
export interface Report {
  since: number;
  until: number;
  needs_you: Need[];
  jobs: JobReport[];
  outages: ReportedOutage[];
  late: LateRun[];
  skips: { label: string; reason: string; runs: number }[];
  /** As `history --json` and `status --json` give them. */
  totals: Totals;
  quota: AccountGauge[];
}

/** A report, with what only the page draws. */
export interface Period {
  report: Report;
  runs: Map<string, Run[]>;
  quotas: Quota[];
}

function endedAmong(runs: Run[]): EndedRun[] {
  return runs.filter((run) => run.live === undefined);
}

function lateRuns(runs: EndedRun[]): LateRun[] {
  return runs.flatMap(({ job, state, began_at, ended_at, waited = 0 }) =>
    began_at !== undefined && ended_at !== undefined && waited >= LATE_AFTER
      ? [{ label: job!, result: state, waited_seconds: waited, ended_at }]
      : []
  );
}

function skipsAmong(runs: EndedRun[], since: number): Report["skips"] {
  const skipped = runs.filter(({ state, at }) => state === "skipped" && at >= since);
  return [...Map.groupBy(skipped, ({ job, reason }) => `${job}\n${reason}`).values()]
    .map((alike) => ({ label: alike[0].job!, reason: alike[0].reason ?? "", runs: alike.length }));
}

/** Runs that overlap see each other's commits. The later gets them, as when --then starts it. */
function makersOf(runs: EndedRun[]): Map<string, Run> {
  const inOrder = runs.filter(({ commits }) => commits).sort((a, b) => a.began_at! - b.began_at!);
  return new Map(inOrder.flatMap((run) => run.commits!.map(({ hash }) => [hash, run])));
}

function jobReports(settings: Settings, since: number, runs: Map<string, Run[]>): JobReport[] {
  const counts = Map.groupBy(countRuns(settings, since), ({ job }) => job);
  const spent = new Map(spendByJob(settings, { since }).map((job) => [job.label, job]));
  const paid = paidByJob(settings, since);
  const conversations = lastConversations(settings, since);
  const makers = makersOf(endedAmong([...runs.values()].flat()));
  const labels = new Set([...runs.keys(), ...spent.keys()].filter((label) => label !== null));
  return [...labels].sort().map((label) => {
    const sum = (...results: RunResult[]): number => runsWith(counts.get(label) ?? [], results);
    const [own, last] = [runs.get(label) ?? [], conversations.find(({ job }) => job === label)];
    return {
      label,
      ok: sum("ok"),
      failed: sum("failed", "vanished"),
      deferred: sum("deferred"),
      skipped: sum("skipped"),
      stopped: sum("stopped"),
      unfinished: own.filter(({ live }) => live).length,
      from_earlier: own.filter(({ at, live, state }) =>
        at < since && !live && state !== "skipped"
      ).length,
      cost_usd: spent.get(label)?.cost_usd ?? 0,
      calls_without_cost: spent.get(label)?.calls_without_cost ?? 0,
      paid_usd: paid.find((job) => job.label === label)?.paid_usd ?? 0,
      commits: endedAmong(own).flatMap((run) =>
        run.commits?.filter(({ hash }) => makers.get(hash) === run) ?? []
      ),
      last_words: (last && attempt(() => lastWordsIn(last.transcript, last.ms))) ?? null,
    };
  });
}

/** Changes nothing. */
export async function readPeriod(settings: Settings, since: number): Promise<Period> {
  const [state, until] = [circuitStore(settings).read(), now()];
  const current = state.circuits.map((circuit) => incidentRecord(circuit, until));
  const all = runsDuring(settings, since).map((run) => run.live ? asItStands(settings, run) : run);
  const [runs, quotas] = [Map.groupBy(all, ({ job }) => job!), readQuotas(settings, state)];
  const report: Report = {
    since,
    until,
    needs_you: await readNeeds(settings),
    jobs: jobReports(settings, since, runs),
    outages: incidentsSince(settings, since, current).filter(({ until }) => until >= since)
      .map(({ reason, account, model = null, opened_at, until }) => {
        return { reason, account, model, opened_at, until };
      }),
    late: lateRuns(endedAmong(all)),
    skips: skipsAmong(endedAmong(all), since),
    totals: totalsSince(settings, { since, current }),
    quota: accountGauges(quotas, until),
  };
  return { report, runs, quotas: Object.values(quotas) };
}
