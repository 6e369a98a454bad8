// What happened in a period: the one model behind the terminal's report, the message and the page.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { incidentRecord } from "../circuit/record.ts";
import type { Settings } from "../config/settings.ts";
import { runsDuring } from "../db/history.ts";
import { idleRunsSince } from "../db/idle.ts";
import { allJobs, isPaused } from "../db/jobs.ts";
import type { Run } from "../db/schema.ts";
import { spendByJob, type Totals, totalsSince } from "../db/totals.ts";
import { type Quota, readQuotas } from "../quota/file.ts";
import { type AccountGauge, accountGauges } from "../quota/forecast.ts";
import { asItStands } from "../run/standing.ts";
import { type Delays, delaysIn } from "./delays.ts";
import { type JobReport, jobReports } from "./jobs.ts";
import { type Need, readNeeds } from "./needs.ts";

/** The calls that no job made. Their cost includes that of the guard's own probes. */
export interface OutsideJobs {
  calls: number;
  cost_usd: number;
  calls_without_cost: number;
}

/** What `report --json` prints. It only ever gains fields. */
export interface Report extends Delays {
  since: number;
  until: number;
  needs_you: Need[];
  jobs: JobReport[];
  outside_jobs: OutsideJobs;
  /** With no `until`, a pause lasts until `resume`. */
  paused: { label: string; until: number | null }[];
  /** As `history --json` and `status --json` give them. */
  totals: Totals;
  quota: AccountGauge[];
}

/** A report, with what only the page draws. */
export interface Period {
  report: Report;
  runs: Run[];
  /** The ids of the idle ones. */
  idle: Set<string>;
  quotas: Quota[];
}

/** Changes nothing. */
export async function readPeriod(settings: Settings, since: number): Promise<Period> {
  const needs = await readNeeds(settings);
  const state = circuitStore(settings).read();
  const until = now();
  const current = state.circuits.map((circuit) => incidentRecord(circuit, until));
  const runs = runsDuring(settings, since).map((run) => run.live ? asItStands(settings, run) : run);
  const quotas = readQuotas(settings, state);
  const totals = totalsSince(settings, { since, current });
  const spent = spendByJob(settings, { since });
  const outside = spent.find(({ label }) => label === null);
  const jobs = jobReports(settings, { since, runs, spent });
  const jobsCost = jobs.reduce((sum, { cost_usd }) => sum + cost_usd, 0);
  const report: Report = {
    since,
    until,
    needs_you: needs,
    jobs,
    outside_jobs: {
      calls: outside?.calls ?? 0,
      cost_usd: Math.max(0, Number((totals.spend_usd - jobsCost).toFixed(6))),
      calls_without_cost: outside?.calls_without_cost ?? 0,
    },
    paused: allJobs(settings).filter((job) => isPaused(job, until))
      .map(({ label, paused }) => ({ label, until: paused?.until ?? null })),
    ...delaysIn(settings, { since, until, runs, state, current }),
    totals,
    quota: accountGauges(quotas, until),
  };
  return { report, runs, idle: idleRunsSince(settings, since), quotas: Object.values(quotas) };
}
