import { type Circuit, incidentOf } from "../circuit/state.ts";
import type { HistoryRecord } from "./append.ts";

export interface Totals {
  incidents: number;
  /** Time during which any circuit was open. */
  down_seconds: number;
  runs: number;
  runs_failed: number;
  runs_deferred: number;
  runs_skipped: number;
  calls: number;
  calls_failed: number;
  calls_refused: number;
  calls_without_cost: number;
  probes: number;
  spend_usd: number;
}

/** Sums up the records from `since` to `now`. `current` are the incidents not yet closed. Pure. */
export function totalsOf(
  records: Iterable<HistoryRecord>,
  { since, now, current }: { since: number; now: number; current: Circuit[] },
): Totals {
  const spans = new Map<string, [number, number]>();
  const runs = { runs: 0, runs_failed: 0, runs_deferred: 0, runs_skipped: 0 };
  const calls = { calls: 0, calls_failed: 0, calls_refused: 0, calls_without_cost: 0, probes: 0 };
  let spend = 0;
  for (const record of records) {
    if (record.type === "incident") spans.set(record.incident, [record.opened_at, record.until]);
    else if (record.type === "run") {
      runs[record.result === "skipped" ? "runs_skipped" : "runs"]++;
      if (record.result === "deferred") runs.runs_deferred++;
      if (record.result === "failed" || record.result === "vanished") runs.runs_failed++;
    } else {
      // A run's cost is that of its calls, so only the calls count.
      spend += record.cost ?? 0;
      if (record.type === "probe") calls.probes++;
      else if (record.kind === "refused") calls.calls_refused++;
      else if (record.type === "call") {
        calls.calls++;
        if (record.kind !== "ok") calls.calls_failed++;
        if (record.cost === undefined) calls.calls_without_cost++;
      }
    }
  }
  for (const circuit of current.filter(({ open_until }) => open_until >= since)) {
    spans.set(incidentOf(circuit), [circuit.opened_at, circuit.open_until]);
  }

  let [down, counted] = [0, since];
  for (const [start, end] of [...spans.values()].sort((a, b) => a[0] - b[0])) {
    down += Math.max(0, Math.min(end, now) - Math.max(start, counted));
    counted = Math.max(counted, end);
  }
  const spend_usd = Math.round(spend * 1e6) / 1e6;
  return { incidents: spans.size, down_seconds: down, ...runs, ...calls, spend_usd };
}

export interface JobSpend {
  /** Null for the calls made outside any job. */
  label: string | null;
  runs: number;
  calls: number;
  cost_usd: number;
  tokens: number;
  calls_without_cost: number;
}

/** Sums up what each job used. A diagnosis counts towards its job, and a probe towards none. */
export class SpendByJob {
  readonly #jobs = new Map<string | null, JobSpend>();

  add(record: HistoryRecord): void {
    if (record.type === "incident" || record.type === "probe") return;
    if (record.type === "run" ? record.result === "skipped" : record.kind === "refused") return;
    const label = record.job ?? null;
    let job = this.#jobs.get(label);
    if (!job) {
      job = { label, runs: 0, calls: 0, cost_usd: 0, tokens: 0, calls_without_cost: 0 };
      this.#jobs.set(label, job);
    }
    if (record.type === "run") return void job.runs++;
    job.cost_usd += record.cost ?? 0;
    job.tokens += record.tokens ?? 0;
    if (record.type !== "call") return;
    job.calls++;
    if (record.cost === undefined) job.calls_without_cost++;
  }

  /** Dearest first. */
  ranked(): JobSpend[] {
    return [...this.#jobs.values()]
      .map((job) => ({ ...job, cost_usd: Math.round(job.cost_usd * 1e6) / 1e6 }))
      .sort((a, b) => b.cost_usd - a.cost_usd || b.tokens - a.tokens || b.calls - a.calls);
  }
}
