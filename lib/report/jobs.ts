// What each job did in a period.

import { attempt } from "../base/errors.ts";
import { lastWordsIn } from "../claude/last_words.ts";
import type { Settings } from "../config/settings.ts";
import { lastConversations } from "../db/history.ts";
import { paidByJob } from "../db/payments.ts";
import type { EndedRun, Run, RunResult } from "../db/schema.ts";
import { countRuns, idleAmong, type JobSpend, runsWith } from "../db/totals.ts";
import type { Commit } from "../git/commits.ts";

export interface Failure {
  /** When its run fired. */
  at: number;
  reason: string;
}

/** One job, as `report --json` gives it. Like `history`, it counts the runs that fired in the period. */
export interface JobReport {
  label: string;
  ok: number;
  /** Those of the `ok` runs that called no claude, though the job sometimes does. */
  idle: number;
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
  /** Set if less may have been paid, since a call was cut off before it said how much. */
  paid_at_most?: true;
  /** Oldest first, with those of runs that fired earlier. */
  failures: Failure[];
  commits: Commit[];
  /** The last run that left edits uncommitted, unless a later one has made a commit. */
  uncommitted: { at: number; files: number } | null;
  last_words: string | null;
  last_words_at: number | null;
}

function ended(runs: Run[]): EndedRun[] {
  return runs.filter((run) => run.live === undefined);
}

/** Runs that overlap see each other's commits. The later gets them, as when --then starts it. */
function makersOf(runs: EndedRun[]): Map<string, Run> {
  const inOrder = runs.toSorted((a, b) => (a.began_at ?? a.at) - (b.began_at ?? b.at));
  return new Map(inOrder.flatMap((run) => (run.commits ?? []).map(({ hash }) => [hash, run])));
}

function failuresAmong(runs: EndedRun[]): Failure[] {
  return runs.filter(({ state }) => state === "failed" || state === "vanished")
    .map(({ at, state, reason }) => ({ at, reason: reason ?? state }));
}

function uncommittedAfter(runs: EndedRun[]): JobReport["uncommitted"] {
  const last = runs.findLast(({ commits, uncommitted }) => commits?.length || uncommitted);
  return last?.uncommitted ? { at: last.at, files: last.uncommitted } : null;
}

export function jobReports(
  settings: Settings,
  { since, runs, spent }: { since: number; runs: Run[]; spent: JobSpend[] },
): JobReport[] {
  const countsByJob = Map.groupBy(countRuns(settings, since), ({ job }) => job);
  const runsByJob = Map.groupBy(runs, ({ job }) => job);
  const paid = paidByJob(settings, since);
  const conversations = lastConversations(settings, since);
  const makers = makersOf(ended(runs));
  const labels = new Set([...runsByJob.keys(), ...spent.map(({ label }) => label)]);
  return [...labels].filter((label) => typeof label === "string").sort().map((label) => {
    const counts = countsByJob.get(label) ?? [];
    const sum = (...results: RunResult[]): number => runsWith(counts, results);
    const own = runsByJob.get(label) ?? [];
    const over = ended(own);
    const spend = spent.find((job) => job.label === label);
    const onKey = paid.find((job) => job.label === label);
    const last = conversations.find(({ job }) => job === label);
    const words = last && attempt(() => lastWordsIn(last.transcript, last.ms));
    return {
      label,
      ok: sum("ok"),
      idle: idleAmong(counts),
      failed: sum("failed", "vanished"),
      deferred: sum("deferred"),
      skipped: sum("skipped"),
      stopped: sum("stopped"),
      unfinished: own.length - over.length,
      from_earlier: over.filter(({ at, state }) => at < since && state !== "skipped").length,
      cost_usd: spend?.cost_usd ?? 0,
      calls_without_cost: spend?.calls_without_cost ?? 0,
      paid_usd: onKey?.paid_usd ?? 0,
      paid_at_most: onKey?.paid_at_most,
      failures: failuresAmong(over),
      commits: over.flatMap((run) =>
        run.commits?.filter(({ hash }) => makers.get(hash) === run) ?? []
      ),
      uncommitted: uncommittedAfter(over),
      last_words: words ?? null,
      last_words_at: last && words ? last.at : null,
    };
  });
}
