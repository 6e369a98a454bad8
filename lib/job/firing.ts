// What happens when a job fires, which is one start of `--job`. It runs, at once or after a wait, or
// is skipped. A job that keeps failing has Claude diagnose that in place of a run.

import { flushRaised, raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { tryLockOrDoWithout } from "../base/lock.ts";
import { printError, warn } from "../base/output.ts";
import { mannerOf } from "../claude/arguments.ts";
import { plainCall } from "../claude/surroundings.ts";
import { CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { importFormat1 } from "../db/format_1.ts";
import { deadlineOf, restartsAnew, waitOf } from "../db/run_facts.ts";
import { unfinishedRuns } from "../db/runs.ts";
import { type Blocker, TREE_CHANGED } from "../db/schema.ts";
import { refusalFields } from "../gate/gate.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { OwnRun, StoredRun } from "../run/stored_run.ts";
import { waitBrieflyForDatabase } from "../run/unsaved.ts";
import { isWorthWaiting } from "../run/wait.ts";
import {
  checkNeighbours,
  checkTrees,
  checkTreesAtTurn,
  ignoreOurOutputInTrees,
} from "../run/work_trees.ts";
import { alertIfHung, alertOfStartLimit, degradedAlert } from "./alerts/alerts.ts";
import { findProgram } from "./environment.ts";
import { isScheduledOneOff, mayFire } from "./one_off.ts";
import { afterExplaining } from "./policy.ts";
import { runJob } from "./run.ts";
import { decideOnJob, waitToStart } from "./start/admit.ts";
import { diagnose } from "./start/diagnosis.ts";
import { newJobRun } from "./start/new_run.ts";
import { takeJobLock, wasHeldBack } from "./start/overlap.ts";
import { recover, type Recovered } from "./start/recovery.ts";
import { repoHoldFor } from "./start/repo_hold.ts";
import { repoBusy, repoLockOf, waitForKilledRuns } from "./start/repo_lock.ts";
import { type FiredJob, storedJob } from "./state.ts";

const SKIPPED: Exit = { code: 0, signal: null };

export async function fire(firing: FiredJob): Promise<Exit> {
  const { settings, options } = firing;
  await waitBrieflyForDatabase(settings);
  const unfinished = unfinishedRuns(settings);
  ignoreOurOutputInTrees(settings, unfinished);
  const underWay = unfinished
    .find(({ job, state }) => job === options.label && state !== "parked");
  // A job that fires once is having its one run, so another start is not even recorded as a skip.
  if (underWay && isScheduledOneOff(firing)) return SKIPPED;
  using lock = await takeJobLock(firing, underWay);
  if (!lock) {
    // If the run in the way waits for an outage, this skip counts against that outage.
    const incident = waitOf(underWay)?.blocker.incident;
    return skip(firing, newJobRun(firing), { reason: "already-running", incident });
  }
  dropUnusableOverflow(firing);
  // A run of the first release, which kept its state in JSON files, may have ended only just now.
  importFormat1(database(settings), settings.paths);

  const recovered = await recover(firing);
  if (!mayFire(firing, recovered)) return SKIPPED;
  // The scheduler has kept this firing until the last run ended, so it is skipped like any overlap.
  if (wasHeldBack(options, recovered.stored)) {
    return skip(firing, newJobRun(firing), { reason: "already-running" });
  }
  if (await findsChangedTree(firing, recovered, checkTrees)) {
    return skip(firing, newJobRun(firing), { reason: TREE_CHANGED });
  }
  return await admitAndRun(firing, newJobRun(firing, recovered), recovered);
}

/**
 * With --retry, or with no conversation to continue, a restart begins its command anew, so its work
 * tree is checked here. Otherwise only the same call may go on, which checks the tree itself.
 */
async function findsChangedTree(
  { settings, options }: FiredJob,
  { restarted }: Recovered,
  check: typeof checkTrees,
): Promise<boolean> {
  if (!restarted || !(options.retry || restartsAnew(restarted))) return false;
  return await check(settings, new StoredRun(settings, restarted.id)) !== undefined;
}

function whyNoOverflow({ settings, options }: FiredJob): string | undefined {
  const missing = missingForOverflow(settings);
  if (missing.length > 0) return `set ${missing.join(" and ")} in ${settings.configPath}`;
  if (Deno.env.has(CALL)) return "an agent has started it, and only a person spends money";
  const call = plainCall(options.command);
  if (call && !mannerOf(call.args).continuable) return "its call could not be continued at a cap";
}

function dropUnusableOverflow(firing: FiredJob): void {
  const { options } = firing;
  const whyNot = options.overflow && whyNoOverflow(firing);
  if (!whyNot) return;
  warn(`job ${options.label} runs without its --overflow: ${whyNot}`);
  firing.options = { ...options, overflow: undefined };
}

/** Waits as long as the run may, and then runs or skips it. */
async function admitAndRun(
  firing: FiredJob,
  run: OwnRun,
  recovered: Recovered,
): Promise<Exit> {
  const deadline = deadlineOf(run.initial);
  const repoLock = await repoLockOf(firing);
  let decision = await decideOnJob(firing, recovered, deadline);
  // A probe on the way here may have ended an outage. That news must not wait for the run's end.
  await flushRaised(firing.settings);
  // A restart is late, and takes its turn among the other late runs even if nothing blocks it.
  if (recovered.restarted && !decision.blocker) {
    decision = await waitToStart(firing, { run, recovered, first: decision });
  }
  // This goes round again only if another job takes the repository just before we do.
  while (true) {
    if (isWorthWaiting(decision.blocker, deadline)) {
      decision = await waitToStart(firing, { run, recovered, first: decision });
    }
    const blocker = decision.diagnoses
      ? await diagnoseFailures(firing, recovered)
      : decision.blocker;
    if (blocker) return skip(firing, run, blocker);
    if (await findsChangedTree(firing, recovered, checkTreesAtTurn)) {
      return skip(firing, run, { reason: TREE_CHANGED });
    }
    const lock = repoLock ? tryLockOrDoWithout(repoLock) : undefined;
    if (repoLock && !lock) {
      decision = { blocker: repoBusy(firing) };
      continue;
    }
    if (lock) await waitForKilledRuns(firing);
    // Runs that wait in the same folder check their trees now, before our work changes those.
    await checkNeighbours(firing.settings, run.initial);
    const hold = await repoHoldFor(firing.settings, run.initial);
    if (!hold) return await runJob(firing, { run, recovered, repoLock: lock });
    lock?.[Symbol.dispose]();
    return skip(firing, run, hold);
  }
}

/** Diagnoses a streak of failures in place of a run, and gives the reason for skipping that run. */
async function diagnoseFailures(firing: FiredJob, recovered: Recovered): Promise<Blocker> {
  const { settings, options, account } = firing;
  const { stored } = recovered;
  // This throws if the command does not exist, which needs no diagnosis.
  findProgram(options.command[0]);
  const diagnosis = await diagnose(settings, { options, account, stored });
  if (!diagnosis.text) {
    // If the diagnosis has met an outage, it is left to a later firing.
    const { blocker } = await decideOnJob(firing, recovered);
    if (blocker?.circuit) return blocker;
  }
  const { backoff_until } = firing.save((was) => {
    const job = afterExplaining(was, options, now());
    raise(settings, degradedAlert({ ...stored, job }, diagnosis));
    return job;
  });
  return { reason: "degraded", until: backoff_until };
}

function skip(firing: FiredJob, run: OwnRun, blocker: Blocker): Exit {
  const { settings, options } = firing;
  commitTo(() => SKIPPED);
  printError(`CLAUDE_QUOTA_JOB_SKIPPED job=${options.label} ${refusalFields(blocker)}`);
  database(settings).write(() => {
    firing.noteFired();
    if (blocker.reason === "start-limit" && blocker.until !== undefined) {
      alertOfStartLimit(settings, options, blocker.until);
    }
    if (blocker.reason === "already-running") {
      alertIfHung(settings, storedJob(settings, options.label), firing.asleep());
    }
    // With `passes` false the run cannot wait for the blocker to end, and so is skipped.
    run.send({ type: "blocked", blocker: { ...blocker, passes: false } });
  });
  return SKIPPED;
}
