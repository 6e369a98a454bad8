// An attempt: one start of the job's command. A run makes one for each task, and one for a retry.

import { formatDuration, now, wait } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { REFUSED } from "../../call/admit.ts";
import { settleDoubt } from "../../call/doubts.ts";
import { circuitStore } from "../../circuit/file.ts";
import { covers, keyOf, openCircuits } from "../../circuit/state.ts";
import { exactCost } from "../../claude/transcript.ts";
import { describeExit, type Finished } from "../../process/child.ts";
import type { Environment } from "../../process/inherited.ts";
import type { Exit } from "../../process/signals.ts";
import { leftoversSince, type Snapshot, snapshotStore, takeSnapshot } from "../leftovers.ts";
import { ourFiles } from "../options.ts";
import { runFollowed } from "./calls.ts";
import type { RunContext } from "./context.ts";
import { type Result, resultOf } from "./result.ts";
import { nextTerms } from "./terms.ts";

const TIMED_OUT = 124;

export interface Attempt extends Result {
  exit: Exit;
  cost?: number;
  leftovers: string[];
  /** The last lines that it printed, redacted, if it did not succeed. */
  output: string;
}

export function totalCost(parts: { cost?: number }[]): number | undefined {
  const known = parts.flatMap(({ cost }) => cost ?? []);
  return known.length > 0 ? exactCost(known.reduce((sum, cost) => sum + cost)) : undefined;
}

function endingOf({ options, stop }: RunContext, finished: Finished): string {
  if (finished.endedBy === "timeout") return `timed out after ${formatDuration(options.timeout!)}`;
  return finished.endedBy === "stop" ? `killed by ${stop.reason}` : describeExit(finished);
}

function exitOf({ stop }: RunContext, { code, signal, endedBy }: Finished): Exit {
  if (endedBy === "timeout") return { code: TIMED_OUT, signal: null };
  // We ended it with SIGTERM, but whoever sent us a signal expects to see that one.
  return { code, signal: endedBy && signal ? stop.reason : signal };
}

/**
 * For a run in which we saw no call: the circuit that its status or its output points to. A call
 * whose environment was emptied has met the guard, though it could not tell its job.
 */
async function suspect(
  { settings, account, stop }: RunContext,
  { code, stdout, stderr }: Finished,
  { startedAt, mayProbe }: { startedAt: number; mayProbe: boolean },
): Promise<string | undefined> {
  const output = `${stdout}\n${stderr}`;
  const wasRefused = code === REFUSED || /^CLAUDE_QUOTA_CIRCUIT_OPEN /m.test(output);
  const open = openCircuits(circuitStore(settings).read(), now()).find((circuit) =>
    (wasRefused && covers(circuit, { account: account.id, model: null })) ||
    (circuit.probed_at >= startedAt && circuit.detail !== "" && output.includes(circuit.detail))
  );
  const circuit = open ??
    (mayProbe && !stop.aborted ? await settleDoubt(settings, account, output) : undefined);
  return circuit && keyOf(circuit);
}

/** The repository before the work began, which for a conversation that is taken up was earlier. */
async function snapshotBefore(run: RunContext, repo: string, resumes: boolean): Promise<Snapshot> {
  const store = snapshotStore(run.files.snapshot);
  const earlier = resumes ? store.read() : undefined;
  if (earlier?.root) return earlier;
  const snapshot = await takeSnapshot(repo);
  return await store.update((kept) => Object.assign(kept, snapshot));
}

async function runOnce(run: RunContext, env: Environment, willRetry = false): Promise<Attempt> {
  const { settings, options, launch, log, tally } = run;
  const terms = { ...nextTerms(run), willRetry };
  const before = options.repo && await snapshotBefore(run, options.repo, "resume" in terms);
  const [mark, spentBefore] = [log.mark(), Boolean(options.tasks && totalCost(tally.reports))];
  const startedAt = now();
  const { finished, calls, reports, unnoted, unread } = await runFollowed(run, launch.command, {
    env,
    terms,
  });
  tally.reports.push(...reports);

  const succeeded = finished.code === 0 && !finished.endedBy;
  const result = resultOf({
    ...{ succeeded, calls, unnoted, spentBefore: spentBefore && options.budget !== undefined },
    ending: endingOf(run, finished),
    endedByUs: finished.endedBy !== undefined,
    suspected: calls.length === 0
      ? await suspect(run, finished, {
        startedAt,
        mayProbe: !succeeded || !launch.hasPlugin || unread,
      })
      : undefined,
    isTask: options.tasks !== undefined,
  });
  const isOk = result.result === "ok";
  if (isOk) tally.swallowed.push(...calls.filter(({ kind }) => kind !== "ok"));
  const last = calls.at(-1);
  const lookedDone = succeeded && last && !last.exit && last.kind !== "refused" &&
    !last.writeDenied;
  if (
    options.tasks && lookedDone && result.result === "failed" && !(willRetry && result.transient)
  ) {
    tally.undone.push(result.cause!);
  }
  tally.hold ??= result.hold;
  const isResumable = before && !isOk && run.files.store.read().owed?.resumable;
  return {
    ...result,
    exit: exitOf(run, finished),
    cost: totalCost(reports),
    leftovers: before && !isOk && !isResumable
      ? await leftoversSince(before, ourFiles(settings, options))
      : [],
    output: isOk ? "" : log.lastWords(mark),
  };
}

/** Runs the command and, if it is safe to repeat and met a passing fault, once more. */
export async function runWithRetry(run: RunContext, env: Environment = {}): Promise<Attempt> {
  const { retry, retryDelay, label } = run.options;
  const first = await runOnce(run, env, retry);
  if (!retry || !first.transient || first.leftovers.length > 0) return first;
  const note = `${first.cause}; trying once more in ${formatDuration(retryDelay)}`;
  warn(`job ${label}: ${note}`);
  run.log.note(note);
  await wait(retryDelay, run.stop);
  const second = await runOnce(run, env);
  return { ...second, cost: totalCost([first, second]) };
}
