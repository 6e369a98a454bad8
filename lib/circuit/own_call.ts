// Runs the real claude for our own ends: a probe, a diagnosis, or reading an agent's last words.

import { now, sleep, stopwatch } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, makePrivateFolder } from "../base/files.ts";
import { keepStart } from "../base/text.ts";
import type { Account } from "../claude/account.ts";
import { locateClaude } from "../claude/locate.ts";
import { type CallEvidence, judge, type Verdict } from "../claude/verdict.ts";
import { makeScratch } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { oneLevelDown, OWN_CALL } from "../config/variables.ts";
import { saveCall } from "../db/history.ts";
import type { CallRecord } from "../db/schema.ts";
import { type Finished, runHelper, type SupervisedOptions } from "../process/child.ts";
import { record } from "./record.ts";
import {
  AUTH,
  BILLING,
  blocking,
  type Circuit,
  type CircuitEvent,
  type Outage,
  QUOTA,
} from "./state.ts";

/** How long a claude that has stated a limit may take to exit. */
const EXIT_SECONDS = 1;
const WATCHED_LENGTH = 16 * 1024;

export interface OwnCall extends Omit<SupervisedOptions, "output" | "observe"> {
  type: Exclude<CallRecord["type"], "call">;
  account: Account;
  args: string[];
  job?: string;
}

export interface OwnResult {
  run: Finished;
  verdict: Verdict;
  /** The open circuit of the limit that a diagnosis met. */
  circuit?: Circuit;
}

/** A folder in which claude finds no project's files or settings. It is removed when disposed of. */
export function emptyFolder({ paths }: Settings): ({ path: string } & Disposable) | undefined {
  const path = attempt(() => {
    makePrivateFolder(paths.probes);
    return Deno.makeTempDirSync({ dir: paths.probes });
  }) ?? attempt(() => Deno.makeTempDirSync({ dir: makeScratch() }));
  return path === undefined ? undefined : { path, [Symbol.dispose]: () => discard(path) };
}

/** Goes past any circuit. Undefined if claude cannot be run. */
export async function callForOurselves(
  settings: Settings,
  { type, account, args, job, ...options }: OwnCall,
): Promise<OwnResult | undefined> {
  const { path } = locateClaude(settings.realBin);
  if (!path) return undefined;
  const [startedAt, elapsed] = [now(), stopwatch()];
  const env = {
    ...account.env,
    ...oneLevelDown(),
    [OWN_CALL]: type,
    CLAUDE_CODE_MAX_RETRIES: "0",
    // This one would have it wait for the reset, and the next makes some versions refuse to start.
    CLAUDE_CODE_RETRY_WATCHDOG: undefined,
    CLAUDECODE: undefined,
  };
  using watch = watchForLimit(args, options.stop);
  const run = await runHelper([path, ...args], { ...options, ...watch, env });
  if (run.code === 126 || run.code === 127) return undefined;
  const found = judgeOwn({ ...run, args, now: now() });
  // An answer out of the allowance for wrapping up shows that the limit is reached.
  const judged = type === "probe" ? { ...found, ...found.reachedLimit } : found;
  const verdict: Verdict = run.endedBy && !judged.structured && judged.kind !== "quota"
    ? { ...judged, kind: "network", line: `No answer in ${options.timeoutSeconds} s` }
    : judged;
  const { kind, costUsd, tokens } = verdict;
  const spent = { seconds: elapsed(), cost: costUsd ?? undefined, tokens: tokens ?? undefined };
  saveCall(settings, { type, at: now(), kind, account: account.id, job, ...spent });

  // What a probe has met is for its asker to record, and reading last words stops no work.
  const outage = type === "diagnosis" && kind === "quota" && !verdict.needsProbe &&
    outageIn(verdict);
  if (!outage) return { run, verdict };
  const caller = { account: account.id, model: outage.model ?? account.model ?? null };
  const events = observations(account, verdict);
  const state = await record(settings, [...events, { type: "outage", caller, startedAt, outage }]);
  return { run, verdict, circuit: blocking(state, caller, now())[0] };
}

/** Nothing in our prompts could make the model's whole answer a limit message. */
function judgeOwn(facts: CallEvidence): Verdict {
  const judged = judge(facts);
  if (!judged.interrupted && !(judged.kind === "ok" && judged.needsProbe)) return judged;
  const asFailure = judge({ ...facts, code: 1, signal: null });
  return judged.structured || asFailure.needsProbe ? { ...judged, needsProbe: false } : asFailure;
}

/** Stops a claude that hangs once it has stated a limit, since it has nothing more to tell us. */
function watchForLimit(
  args: string[],
  given: AbortSignal | undefined,
): Pick<SupervisedOptions, "observe" | "stop"> & Disposable {
  const [done, decoder] = [new AbortController(), new TextDecoder()];
  let stdout = "";
  return {
    stop: AbortSignal.any([done.signal, ...given ? [given] : []]),
    observe(chunk, stream) {
      if (stream !== "stdout" || stdout.length > WATCHED_LENGTH) return;
      stdout += decoder.decode(chunk, { stream: true });
      const facts = { args, code: null, signal: "SIGTERM", stdout, stderr: "", now: now() };
      if (judge(facts).kind === "quota") sleep(EXIT_SECONDS, done.signal).then(() => done.abort());
    },
    [Symbol.dispose]: () => done.abort(),
  };
}

/** What any call teaches, whatever its verdict: whose it was, and how full the windows are. */
export function observations({ id, name, configDir }: Account, verdict: Verdict): CircuitEvent[] {
  return [
    { type: "seen", account: id, name, configDir },
    { type: "usage", account: id, readings: verdict.usage, limited: verdict.kind === "quota" },
  ];
}

/** A verdict's line, fit to store. */
export function detailOf({ line }: Verdict): string {
  return keepStart(line, 300);
}

/** The outage that a verdict shows or suggests, if any. */
export function outageIn(verdict: Verdict): Outage | undefined {
  const { kind, needsProbe, model, resetsAt } = verdict;
  const reason = kind === "quota" || needsProbe ? QUOTA : kind;
  if (![QUOTA, AUTH, BILLING].includes(reason)) return undefined;
  return { reason, model, resetsAt, detail: detailOf(verdict) };
}
