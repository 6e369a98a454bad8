// A synthetic history, for the README's picture of the report and for the page's test.

import { DAY, HOUR, MINUTE } from "../../lib/base/clock.ts";
import { replaceFile } from "../../lib/base/files.ts";
import { circuitStore } from "../../lib/circuit/file.ts";
import { newCircuit, QUOTA, REPEATED } from "../../lib/circuit/state.ts";
import { DEFAULT_ACCOUNT } from "../../lib/claude/account.ts";
import { WINDOWS } from "../../lib/claude/usage.ts";
import { loadSettings, type Settings } from "../../lib/config/settings.ts";
import { closeDatabase, database } from "../../lib/db/database.ts";
import {
  CALLS,
  type EndedRun,
  type IncidentRecord,
  INCIDENTS,
  JOBS,
  newId,
  newJob,
  RUNS,
} from "../../lib/db/schema.ts";
import { ask } from "../../lib/job/questions/questions.ts";
import { updateQuota } from "../../lib/quota/file.ts";
import { type Series, withSample } from "../../lib/quota/series.ts";
import { withEnv } from "../bench/home.ts";
import { Random } from "../bench/random.ts";
import type { SampleJob } from "./jobs.ts";

export interface SampleHistory {
  jobs: SampleJob[];
  days: number;
  /** When it ends. Its days start at midnight UTC. */
  now: number;
}

type Outage = Omit<IncidentRecord, "at" | "event">;

function outage(opened_at: number, until: number, reason: string, model?: string): Outage {
  const incident = `${DEFAULT_ACCOUNT}/${model ?? "all"}@${opened_at}`;
  return { incident, reason, account: DEFAULT_ACCOUNT, model, opened_at, until };
}

/** Each week has two 5-hour limits and a fault. A model's limit is still open at the end. */
function outagesOf({ jobs, days, now }: SampleHistory): Outage[] {
  const at = (daysAgo: number, hour: number): number =>
    now - now % DAY - daysAgo * DAY + hour * HOUR;
  const outages: Outage[] = [];
  for (let ago = 0; ago < days; ago += 7) {
    outages.push(
      outage(at(ago + 5, 13), at(ago + 5, 16), REPEATED),
      outage(at(ago + 3, 2.5), at(ago + 3, 7), QUOTA),
      outage(at(ago, 2.6), at(ago, 6), QUOTA),
    );
  }
  const all = outages.filter(({ until }) => until <= now);
  const model = jobs.find(({ model }) => model)?.model;
  if (model) all.push(outage(at(1, 2.6), at(-2, 5), QUOTA, model));
  return all.sort((a, b) => a.opened_at - b.opened_at);
}

function runOf(job: SampleJob, at: number, seconds: number, outages: Outage[]): EndedRun {
  const fired = { id: newId(), job: job.label, at };
  const cost = job.cost * seconds / job.minutes / MINUTE;
  const ended_at = at + seconds;
  const run: EndedRun = { ...fired, state: "ok", began_at: at, seconds, cost, ended_at };
  const met = outages.find(({ model, opened_at, until }) =>
    (model === undefined || model === job.model) && opened_at < ended_at && at < until
  );
  if (!met) return run;
  const { reason, incident, opened_at, until } = met;
  const wasOpen = opened_at <= at;
  if (!job.waits) {
    return wasOpen
      ? { ...fired, state: "skipped", reason, incident, ended_at: at }
      : { ...run, state: "deferred", circuit: incident.split("@")[0], ended_at: opened_at };
  }
  const waited = until - Math.max(at, opened_at);
  const late = { ...run, waited, waited_for: [{ reason, incident }], ended_at: ended_at + waited };
  return wasOpen ? { ...late, began_at: until } : { ...late, waits: [[opened_at, until]] };
}

function runsOf(job: SampleJob, sample: SampleHistory, random: Random): EndedRun[] {
  const { days, now } = sample;
  const outages = outagesOf(sample);
  const runs: EndedRun[] = [];
  const start = now - now % DAY - days * DAY + job.first * HOUR;
  for (let at = start; at < now; at += job.every * HOUR) {
    const isIdle = runs.length % (job.worksOneIn ?? 1) > 0;
    const seconds = isIdle ? 1 : Math.round(job.minutes * MINUTE * random.between(0.7, 1.3));
    const run = runOf(job, at, seconds, outages);
    if (isIdle) run.cost = undefined;
    const subject = job.commits?.[runs.length % job.commits.length];
    const hash = Math.floor(random.between(2 ** 44, 2 ** 48)).toString(16);
    if (subject && run.state === "ok") run.commits = [{ hash, subject }];
    if ((run.ended_at ?? at) <= now) runs.push(run);
  }
  for (const [later, reason] of Object.entries(job.failures ?? {})) {
    const run = runs.at(-1 - Number(later));
    const uncommitted = job.commits && 2;
    if (run) Object.assign(run, { state: "failed", reason, commits: undefined, uncommitted });
  }
  return runs;
}

/** The windows fill with the runs and with a person's working hours, and a limit fills one up. */
function readingsOf(runs: EndedRun[], sample: SampleHistory, random: Random): Series {
  const series: Series = { five_hour: [], seven_day: [] };
  const { now } = sample;
  const limits = outagesOf(sample).filter(({ reason, model }) => reason === QUOTA && !model)
    .map(({ opened_at, until }) => [opened_at, until]);
  const total = runs.reduce((sum, { at, cost = 0 }) => sum + (at > now - 7 * DAY ? cost : 0), 0);
  const windows = { five_hour: { used: 0, reset: 0 }, seven_day: { used: 0, reset: 0 } };
  for (let at = now - 12 * DAY; at <= now; at += HOUR / 2) {
    const { five_hour: short, seven_day: week } = windows;
    const limit = limits.find(([, to]) => to - 5 * HOUR <= at && at < to);
    if (limit && short.reset !== limit[1]) Object.assign(short, { used: 0, reset: limit[1] });
    if (at >= short.reset) Object.assign(short, { used: 0, reset: at + 5 * HOUR });
    if (at >= week.reset) Object.assign(week, { used: 0, reset: at + 7 * DAY });
    const cost = runs.reduce(
      (sum, { ended_at = 0, cost = 0 }) =>
        sum + (at - HOUR / 2 < ended_at && ended_at <= at ? cost : 0),
      0,
    );
    const byDay = Math.abs(at % DAY / HOUR - 13) < 5 ? random.between(0, 0.007) : 0;
    const step = cost / (total || 1) * 0.35 + byDay;
    short.used = limit && at >= limit[0] ? 1 : Math.min(0.95, short.used + step * 12);
    week.used += step;
    for (const window of WINDOWS) {
      const { used: utilization, reset: resets_at } = windows[window];
      series[window] = withSample(series[window], { at, utilization, resets_at });
    }
  }
  return series;
}

async function writeOutages(settings: Settings, sample: SampleHistory): Promise<void> {
  for (const outage of outagesOf(sample)) {
    const { account, model = null, reason, opened_at, until } = outage;
    if (until <= sample.now) {
      INCIDENTS.save(database(settings), { ...outage, at: until, event: "closed" });
    } else {
      const circuit = newCircuit({ account, model, reason, opened_at, open_until: until });
      await circuitStore(settings).update((state) => state.circuits.push(circuit));
    }
  }
}

/** Stores the sample in the state of `home`, which must be a scratch folder. */
export async function writeSample(home: string, sample: SampleHistory): Promise<void> {
  const settings = withEnv({
    CLAUDE_GUARD_CONFIG: `${home}/none.toml`,
    CLAUDE_GUARD_STATE_DIR: `${home}/.claude/state`,
  }, loadSettings);
  const db = database(settings);
  const random = new Random(1);
  const account = DEFAULT_ACCOUNT;
  const runs = sample.jobs.flatMap((job) => runsOf(job, sample, random))
    .sort((a, b) => (a.ended_at ?? a.at) - (b.ended_at ?? b.at));
  const transcriptOf = (job?: string): string =>
    `${home}/${sample.jobs.findIndex(({ label }) => label === job)}.jsonl`;
  db.write(() => {
    for (const { label, failures, words } of sample.jobs) {
      const accounts = { under: account, ids: [account] };
      JOBS.save(db, { ...newJob(label), accounts, streak: failures?.[0] ? 1 : 0 });
      const row = { type: "assistant", message: { content: [{ type: "text", text: words }] } };
      replaceFile(transcriptOf(label), `${JSON.stringify(row)}\n`);
    }
    for (const run of runs) {
      RUNS.save(db, run);
      const { job, cost, circuit, ended_at: at = run.at } = run;
      const call = { at, job, cost, account, circuit, run: run.id, transcript: transcriptOf(job) };
      if (cost) CALLS.save(db, { type: "call", kind: "ok", ...call });
    }
    const readings = readingsOf(runs, sample, random);
    updateQuota(settings, account, (quota) => Object.assign(quota, readings));
  });
  await writeOutages(settings, sample);
  for (const { label: job, asks: text } of sample.jobs) {
    if (text) await ask(settings, `${home}/ASK.md`, { job, text });
  }
  closeDatabase(settings);
}
