// A synthetic history, for the README's picture of the report and for the page's test.

import { DAY, HOUR, MINUTE } from "../../lib/base/clock.ts";
import { replaceFile } from "../../lib/base/files.ts";
import { QUOTA, REPEATED } from "../../lib/circuit/state.ts";
import { DEFAULT_ACCOUNT } from "../../lib/claude/account.ts";
import { WINDOWS } from "../../lib/claude/usage.ts";
import { loadSettings } from "../../lib/config/settings.ts";
import { closeDatabase, database } from "../../lib/db/database.ts";
import { CALLS, type EndedRun, INCIDENTS, JOBS, newId, newJob, RUNS } from "../../lib/db/schema.ts";
import { ask } from "../../lib/job/questions/questions.ts";
import { updateQuota } from "../../lib/quota/file.ts";
import { type Series, withSample } from "../../lib/quota/series.ts";
import { withEnv } from "../bench/home.ts";
import { Random } from "../bench/random.ts";

export interface SampleJob {
  label: string;
  /** The hours between its firings, the hour of the first, and how long a run works. */
  every: number;
  first: number;
  minutes: number;
  cost: number;
  words: string;
  /** The subjects that its runs commit, in turn. */
  commits?: string[];
  /** It waits for an outage to end, where the others are skipped. */
  waits?: boolean;
  /** Its last run fails like this, and it asks this. */
  fails?: string;
  asks?: string;
}

export interface SampleHistory {
  jobs: SampleJob[];
  days: number;
  /** When it ends. Its days start at midnight UTC. */
  now: number;
}

type Span = [from: number, to: number];

/** A 5-hour limit on each week's second night, and a longer outage on its fifth day. */
function outagesOf({ days, now }: SampleHistory): [Span, string][] {
  const today = now - now % DAY;
  return Array.from({ length: Math.ceil(days / 7) }, (_, week): [Span, string][] => {
    const at = (daysAgo: number, hour: number): number =>
      today - (week * 7 + daysAgo) * DAY + hour * HOUR;
    return [
      [[at(5, 13), at(5, 16)], REPEATED],
      [[at(3, 2.5), at(3, 7)], QUOTA],
      [[at(0, 2.6), at(0, 6)], QUOTA],
    ];
  }).flat().filter(([[, to]]) => to <= now).sort(([a], [b]) => a[0] - b[0]);
}

function runOf(job: SampleJob, at: number, random: Random, outages: [Span, string][]): EndedRun {
  const seconds = Math.round(job.minutes * MINUTE * random.between(0.7, 1.3));
  const run: EndedRun = { id: newId(), job: job.label, at, state: "ok", began_at: at };
  const done = { seconds, cost: job.cost * seconds / job.minutes / MINUTE, ended_at: at + seconds };
  const [[from, to] = [0, 0], reason] =
    outages.find(([[from, to]]) => from < at + seconds && at < to) ?? [];
  if (!reason) return { ...run, ...done };
  if (!job.waits && from <= at) {
    return { ...run, state: "skipped", reason, began_at: undefined, ended_at: at };
  }
  if (!job.waits) return { ...run, ...done, state: "deferred", ended_at: from };
  const waited = to - Math.max(at, from);
  const wait = from <= at ? { began_at: to } : { waits: [[from, to] as Span] };
  return { ...run, ...done, ...wait, waited, ended_at: done.ended_at + waited };
}

function runsOf(job: SampleJob, sample: SampleHistory, random: Random): EndedRun[] {
  const [{ days, now }, outages, runs] = [sample, outagesOf(sample), [] as EndedRun[]];
  const start = now - now % DAY - days * DAY + job.first * HOUR;
  for (let at = start; at < now; at += job.every * HOUR) {
    const run = runOf(job, at, random, outages);
    const subject = job.commits?.[runs.length % job.commits.length];
    const hash = Math.floor(random.between(2 ** 44, 2 ** 48)).toString(16);
    if (subject && run.state === "ok") run.commits = [{ hash, subject }];
    if (run.ended_at! <= now) runs.push(run);
  }
  if (job.fails) Object.assign(runs.at(-1)!, { state: "failed", reason: job.fails, commits: [] });
  return runs;
}

/** The windows fill with the runs and with a person's working hours, and a limit fills one up. */
function readingsOf(runs: EndedRun[], sample: SampleHistory, random: Random): Series {
  const series: Series = { five_hour: [], seven_day: [] };
  const { now } = sample;
  const limits = outagesOf(sample).filter(([, reason]) => reason === QUOTA).map(([span]) => span);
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

/** Stores the sample in the state of `home`, which must be a scratch folder. */
export async function writeSample(home: string, sample: SampleHistory): Promise<void> {
  const settings = withEnv({
    CLAUDE_GUARD_CONFIG: `${home}/none.toml`,
    CLAUDE_GUARD_STATE_DIR: `${home}/.claude/state`,
  }, loadSettings);
  const [db, random, account] = [database(settings), new Random(1), DEFAULT_ACCOUNT];
  const runs = sample.jobs.flatMap((job) => runsOf(job, sample, random))
    .sort((a, b) => a.ended_at! - b.ended_at!);
  const transcripts = new Map(sample.jobs.map(({ label }, at) => [label, `${home}/${at}.jsonl`]));
  db.write(() => {
    for (const { label, fails, words } of sample.jobs) {
      JOBS.save(db, { ...newJob(label), streak: fails ? 1 : 0 });
      const row = { type: "assistant", message: { content: [{ type: "text", text: words }] } };
      replaceFile(transcripts.get(label)!, `${JSON.stringify(row)}\n`);
    }
    for (const run of runs) {
      RUNS.save(db, run);
      const { job, cost, ended_at } = run;
      const call = { job, cost, account, run: run.id, transcript: transcripts.get(job!) };
      if (cost) CALLS.save(db, { type: "call", kind: "ok", at: ended_at!, ...call });
    }
    for (const [[opened_at, until], reason] of outagesOf(sample)) {
      const incident = { incident: `${account}/all@${opened_at}`, reason, account };
      INCIDENTS.save(db, { at: until, event: "closed", ...incident, opened_at, until });
    }
    const readings = readingsOf(runs, sample, random);
    updateQuota(settings, account, (quota) => Object.assign(quota, readings));
  });
  for (const { label: job, asks: text } of sample.jobs) {
    if (text) await ask(settings, `${home}/ASK.md`, { job, text });
  }
  closeDatabase(settings);
}

export const SAMPLE_JOBS: SampleJob[] = [{
  label: "backlog",
  ...{ every: 12, first: 9, minutes: 150, cost: 2.1, waits: true },
  words:
    "Three tasks are ticked, and eleven are left. The export now streams its rows, so the large accounts no longer time out.",
  commits: [
    "Stream the CSV export",
    "Retry a webhook that times out",
    "Index orders by customer",
    "Drop the unused sessions table",
    "Validate the currency of a refund",
  ],
}, {
  label: "db",
  ...{ every: 24, first: 5, minutes: 35, cost: 0.45 },
  words:
    "The slow query is fixed. Nothing has read orders_old for 90 days, so I have asked whether to drop it.",
  asks: "Drop the old orders table?",
}, {
  label: "deps",
  ...{ every: 24, first: 22, minutes: 50, cost: 0.8, fails: "exit 1" },
  words: "Vite 9 breaks two snapshot tests, so I have left the upgrade uncommitted.",
  commits: ["Upgrade zod", "Upgrade the AWS clients", "Upgrade TypeScript"],
}, {
  label: "inbox",
  ...{ every: 2, first: 0, minutes: 6, cost: 0.06 },
  words: "Nothing new needs a reply.",
}, {
  label: "nightly-tests",
  ...{ every: 24, first: 1, minutes: 140, cost: 2.6, waits: true },
  words:
    "All 1,204 tests pass. The flaky checkout test waited on a timer, and now waits on the event.",
  commits: [
    "Wait for the event in the checkout test",
    "Cover partial refunds",
    "Test the empty cart",
  ],
}, {
  label: "triage",
  ...{ every: 6, first: 2.4, minutes: 25, cost: 0.3 },
  words: "I labelled nine issues, and closed two as duplicates.",
}];
