// Running the command once, and saying how that went.

import { circuitStore } from "../circuit/file.ts";
import { blocking, keyOf } from "../circuit/state.ts";
import { describeKind, isTransient } from "../claude/wordings.ts";
import { REFUSED } from "../call/admit.ts";
import type { CallRecord } from "../history/append.ts";
import { callsOfRun, markHistory } from "../history/read.ts";
import { describeExit, type Environment, type Finished } from "../process/child.ts";
import { now, wait } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { Exit } from "../process/signals.ts";
import type { JobOptions } from "./definition/options.ts";
import { runLogged } from "./command.ts";
import type { RunContext } from "./run_context.ts";
import { leftoversSince, snapshotStore, takeSnapshot } from "./repo.ts";

const TIMED_OUT = 124;

export interface Attempt {
  result: "ok" | "failed" | "deferred";
  exit: Exit;
  cause?: string;
  cost?: number;
  /** It failed on a fault of the service that passes by itself. */
  transient: boolean;
  /** The key of the circuit that cut it short. */
  circuit?: string;
  leftovers: string[];
  /** The last lines that it printed, if it did not succeed. */
  output: string;
}

export function totalCost(parts: { cost?: number }[]): number | undefined {
  const known = parts.flatMap(({ cost }) => cost ?? []);
  return known.length > 0 ? known.reduce((sum, cost) => sum + cost) : undefined;
}

/** The files that we ourselves change, which are no half-applied work. */
export function ourFiles({ stateDir }: Settings, { askFile, tasks }: JobOptions): string[] {
  return [stateDir, askFile, ...tasks ? [tasks] : []];
}

function causeOf(run: RunContext, finished: Finished, call: CallRecord | undefined): string {
  if (finished.endedBy === "timeout") {
    return `timed out after ${formatDuration(run.options.timeout!)}`;
  }
  if (finished.endedBy === "stop") return `killed by ${run.stop.reason}`;
  if (!call || call.kind === "ok") return describeExit(finished);
  const what = call.kind === "refused" ? "was refused by an open circuit" : describeKind(call.kind);
  return `claude ${what} (${describeExit(finished)})`;
}

function exitOf({ stop }: RunContext, { code, signal, endedBy }: Finished): Exit {
  if (endedBy === "timeout") return { code: TIMED_OUT, signal: null };
  // We ended it with SIGTERM, but whoever sent us a signal expects to see that one.
  return { code, signal: endedBy && signal ? stop.reason : signal };
}

function lastOutput({ stdout, stderr }: Finished): string {
  const lines = `${stdout.slice(-4096)}${stderr.slice(-4096)}`.trimEnd().split("\n");
  // A copy, since a slice would keep the whole megabyte alive.
  return structuredClone(lines.slice(-10).join("\n"));
}

async function runOnce(run: RunContext, env: Environment): Promise<Attempt> {
  const { settings, options, account } = run;
  const before = options.repo ? await takeSnapshot(options.repo) : undefined;
  if (before) await snapshotStore(run.files.snapshot).update((kept) => Object.assign(kept, before));
  const mark = markHistory(settings);
  const finished = await runLogged(run, run.launch.command, env);
  const calls = callsOfRun(settings, run.id, mark);
  const last = calls.at(-1);

  // With history unwritable we see no calls, but a refusal's exit status still tells.
  const [open] = !last && finished.code === REFUSED
    ? blocking(circuitStore(settings).read(), { account: account.id, model: null }, now())
    : [];
  const circuit = last?.circuit ?? (open && keyOf(open));
  const clean = finished.code === 0 && !finished.endedBy && (last?.kind ?? "ok") === "ok";
  const result = clean ? "ok" : circuit ? "deferred" : "failed";
  return {
    result,
    circuit,
    exit: exitOf(run, finished),
    cause: clean ? undefined : causeOf(run, finished, last),
    cost: totalCost(calls),
    transient: result === "failed" && !finished.endedBy && last !== undefined &&
      last.kind !== "refused" && isTransient(last.kind),
    leftovers: before && !clean ? await leftoversSince(before, ourFiles(settings, options)) : [],
    output: clean ? "" : lastOutput(finished),
  };
}

/** Runs the command and, if it is safe to repeat and met a passing fault, once more. */
export async function runWithRetry(run: RunContext, env: Environment = {}): Promise<Attempt> {
  const first = await runOnce(run, env);
  const { retry, retryDelay, label } = run.options;
  if (!retry || !first.transient || first.leftovers.length > 0) return first;
  const note = `${first.cause}; trying once more in ${formatDuration(retryDelay)}`;
  warn(`job ${label}: ${note}`);
  run.log.note(note);
  await wait(retryDelay, run.stop);
  const second = await runOnce(run, env);
  return { ...second, cost: totalCost([first, second]) };
}
