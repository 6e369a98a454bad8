// One tick: all that is due and that no call or job is there to do.

import { flush, flushRaised, raise } from "../alert/outbox.ts";
import { DAY, HOUR, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { basename, discard, namesIn, readFrom, statOf } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import { redact } from "../base/redact.ts";
import { pruneLinks } from "../call/stand_ins.ts";
import { runDueProbes } from "../circuit/probe.ts";
import { type Circuit, isOpen, QUOTA, type State } from "../circuit/state.ts";
import { currentAccount } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import {
  alertedAt,
  alertedKeys,
  forgetAlerted,
  forgetAlertedBefore,
  noteAlerted,
} from "../db/alerted.ts";
import { isPaused } from "../db/jobs.ts";
import { pruneNeeds } from "../db/needs.ts";
import { watchStore } from "../db/watch.ts";
import { type CheckResult, healthAlert, runChecks } from "../health/checks.ts";
import { afterTick, type Facts, gatherFacts } from "../health/facts.ts";
import { ping } from "../health/heartbeat.ts";
import { alertIfHung } from "../job/alerts/alerts.ts";
import { recoverRuns } from "../job/start/recovery.ts";
import { tendWorktrees } from "../job/worktree/upkeep.ts";
import { watchQuota } from "../quota/readings.ts";
import { hasExpiredLogs, pruneLogs } from "../run/old_logs.ts";
import { findChangedTrees } from "../run/work_trees.ts";
import { startNow } from "../schedule/job_entries.ts";
import { watchOneOffs } from "./one_offs.ts";
import { closeReplaced } from "./replaced_accounts.ts";
import { handleReplies } from "./replies.ts";

/** The open circuits, and the limits whose reset has come: their end may wait long for a call. */
function toProbe(state: State): Circuit[] {
  if (state.circuits.some((circuit) => circuit.manual && isOpen(circuit, now()))) return [];
  return state.circuits.filter((circuit) =>
    isOpen(circuit, now()) || (circuit.reason === QUOTA && circuit.resets_at !== null)
  );
}

export async function tick(settings: Settings): Promise<void> {
  await flush(settings, { retryNow: true });
  await handleReplies(settings);
  await flushRaised(settings);
  const account = await currentAccount();
  const state = await runDueProbes(settings, account, toProbe);
  await closeReplaced(settings, state);
  await findChangedTrees(settings);
  await watchQuota(settings, account);
  await recoverRuns(settings, (label) => startNow(settings, label));
  await watchOneOffs(settings);
  const facts = await gatherFacts(settings, "tick");
  const { result: pruneDue } = watchStore(settings).update((watch) => {
    Object.assign(watch, afterTick(watch, facts.now));
    if (state.circuits.some((circuit) => isOpen(circuit, facts.now))) {
      watch.circuit_open_at = facts.now;
    }
    facts.watch = watch;
    announce(settings, runChecks(facts));
    const due = Math.abs(facts.now - watch.pruned_at) >= HOUR;
    if (due) watch.pruned_at = facts.now;
    return due;
  });
  for (const stored of facts.jobs.filter(({ job }) => !isPaused(job, now()))) {
    alertIfHung(settings, stored, facts.watch.asleep);
  }
  if (pruneDue) prune(settings);
  await flush(settings, { unhurried: true });
  if (pruneDue) await tendWorktrees(settings);
  await beat(settings, facts);
}

/** Pings last, so that a tick that breaks down sends none, and tells at once of a wrong URL. */
async function beat(settings: Settings, facts: Facts): Promise<void> {
  const failure = await ping(facts);
  if (JSON.stringify(failure) === JSON.stringify(facts.watch.ping_failure)) return;
  watchStore(settings).update((watch) => {
    watch.ping_failure = failure;
    announce(settings, runChecks({ ...facts, watch }));
  });
  await flush(settings, { unhurried: true });
}

/** Raises one alert for the problems that are new, and one for those last told a day ago. */
function announce(settings: Settings, results: CheckResult[]): void {
  const keyOf = ({ check, news }: CheckResult): string => `health ${check} ${news}`;
  const toldAt = (problem: CheckResult): number | undefined => alertedAt(settings, keyOf(problem));
  const problems = results.filter(({ news }) => news !== undefined);
  const fresh = problems.filter((problem) => toldAt(problem) === undefined);
  const lasting = problems.filter((problem) =>
    !problem.once && Math.abs(now() - (toldAt(problem) ?? now())) >= DAY
  );
  if (fresh.length > 0) raise(settings, healthAlert(fresh));
  if (lasting.length > 0) raise(settings, healthAlert(lasting, { reminder: true }));
  const mayLast = (key: string): boolean =>
    results.some((result) =>
      result.unchecked ? key.startsWith(`health ${result.check} `) : key === keyOf(result)
    );
  forgetAlerted(settings, ...alertedKeys(settings, "health ").filter((key) => !mayLast(key)));
  for (const problem of [...fresh, ...lasting]) noteAlerted(settings, keyOf(problem));
}

const SCHEDULER_LOG_BYTES = 1024 * 1024;
const DAMAGED_DAYS = 30;
const ALERTED_DAYS = 400;

function pathsIn(folder: string, part = ""): string[] {
  return namesIn(folder).filter((name) => name.includes(part)).map((name) => `${folder}/${name}`);
}

function discardOlder(paths: string[], seconds: number): void {
  for (const path of paths) {
    if (Date.now() - Number(statOf(path)?.ctime) > seconds * 1000) discard(path);
  }
}

/** An earlier version let a job's output into a scheduler's log, secrets and all. */
function tidySchedulerLog(path: string): void {
  const text = readFrom(path, -SCHEDULER_LOG_BYTES);
  const safe = redact(text);
  const isFull = (statOf(path)?.size ?? 0) > SCHEDULER_LOG_BYTES;
  if (!isFull && safe === text) return;
  const bytes = new TextEncoder().encode(safe);
  // In place, since the scheduler may have it open.
  Deno.writeFileSync(path, isFull ? bytes.subarray(-SCHEDULER_LOG_BYTES / 16) : bytes);
}

/** Removes what no run will: the old logs of idle jobs, and what crashes have left. */
function prune(settings: Settings): void {
  const { stateDir, paths } = settings;
  for (const folder of pathsIn(paths.logs).filter(hasExpiredLogs)) pruneLogs(folder);
  for (const path of pathsIn(paths.schedulerLogs)) attempt(() => tidySchedulerLog(path));
  discardOlder(pathsIn(paths.probes), DAY);
  const ofCalls = pathsIn(paths.locks).filter((path) => /^(call|run)-/.test(basename(path)));
  discardOlder(ofCalls.filter((path) => !isLocked(path)), DAY);
  forgetAlertedBefore(settings, now() - ALERTED_DAYS * DAY);
  pruneNeeds(settings);
  discardOlder([
    ...pathsIn(stateDir, `${basename(paths.circuit)}.damaged-`),
    ...[paths.data, `${paths.data}/jobs`].flatMap((folder) => pathsIn(folder, ".damaged-")),
  ], DAMAGED_DAYS * DAY);
  pruneLinks(settings);
}
