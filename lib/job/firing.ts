// One firing, which is one start of `--job`: it is skipped, waits, explains a streak, or runs.

import { flushRaised, raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { tryLockOrDoWithout } from "../base/lock.ts";
import { printError, warn } from "../base/output.ts";
import { mannerOf } from "../claude/arguments.ts";
import { plainCall } from "../claude/surroundings.ts";
import { CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { importFormat1 } from "../db/format_1.ts";
import { deadlineOf, waitOf } from "../db/run_facts.ts";
import { unfinishedRuns } from "../db/runs.ts";
import { type Blocker, TREE_CHANGED } from "../db/schema.ts";
import { thisMachine } from "../db/this_machine.ts";
import { spentBy } from "../gate/budget.ts";
import { refusalFields } from "../gate/gate.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { commitTo, type Exit } from "../process/signals.ts";
import { newRun } from "../run/machine.ts";
import { OwnRun, StoredRun } from "../run/stored_run.ts";
import { waitBrieflyForDatabase } from "../run/unsaved.ts";
import { isWorthWaiting } from "../run/wait.ts";
import {
  checkNeighbours,
  checkTrees,
  checkTreesAtTurn,
  ignoreOurOutputInTrees,
} from "../run/work_trees.ts";
import { decideOnJob, waitToStart } from "./admit.ts";
import { alertIfHung, alertOfStartLimit, degradedAlert } from "./alerts.ts";
import { usualGap, usualSeconds } from "./cadence.ts";
import { diagnose } from "./diagnosis.ts";
import { findProgram, isOneCall, modelOf } from "./environment.ts";
import { isScheduledOneOff, mayFire } from "./one_off.ts";
import { takeJobLock, wasHeldBack } from "./overlap.ts";
import { afterExplaining } from "./policy.ts";
import { recover, type Recovered } from "./recovery.ts";
import { repoHoldFor } from "./repo_hold.ts";
import { repoBusy, repoLockOf, waitForKilledRuns } from "./repo_lock.ts";
import { runJob } from "./run.ts";
import { atTerminal, type Firing, storedJob } from "./state.ts";

const SKIPPED: Exit = { code: 0, signal: null };

export async function fire(firing: Firing): Promise<Exit> {
  const { settings, options } = firing;
  await waitBrieflyForDatabase(settings);
  const unfinished = unfinishedRuns(settings);
  ignoreOurOutputInTrees(settings, unfinished);
  const underWay = unfinished
    .find(({ job, state }) => job === options.label && state !== "parked");
  if (underWay && isScheduledOneOff(firing)) return SKIPPED;
  using lock = await takeJobLock(firing, underWay);
  if (!lock) {
    // If the run in the way waits for an outage, this skip counts against that outage.
    const incident = waitOf(underWay)?.blocker.incident;
    return skip(firing, newJobRun(firing), { reason: "already-running", incident });
  }
  dropUnusableOverflow(firing);
  // A run of the first release may have held the lock until just now, and left its files.
  importFormat1(database(settings), settings.paths);

  const before = await recover(firing);
  if (!mayFire(firing, before)) return SKIPPED;
  if (wasHeldBack(options, before.stored)) {
    return skip(firing, newJobRun(firing), { reason: "already-running" });
  }
  if (await findsChangedTree(firing, before, checkTrees)) {
    return skip(firing, newJobRun(firing), { reason: TREE_CHANGED });
  }
  return await admitAndRun(firing, newJobRun(firing, before), before);
}

/** Without --retry, a restart does no work unless it is the same call, in the same work tree. */
async function findsChangedTree(
  { settings, options }: Firing,
  { restarted }: Recovered,
  check: typeof checkTrees,
): Promise<boolean> {
  if (!restarted || !options.retry) return false;
  return await check(settings, new StoredRun(settings, restarted.id)) !== undefined;
}

function whyNoOverflow({ settings, options }: Firing): string | undefined {
  const missing = missingForOverflow(settings);
  if (missing.length > 0) return `set ${missing.join(" and ")} in ${settings.configPath}`;
  if (Deno.env.has(CALL)) return "an agent has started it, and only a person spends money";
  const call = plainCall(options.command);
  if (call && !mannerOf(call.args).continuable) return "its call could not be continued at a cap";
}

function dropUnusableOverflow(firing: Firing): void {
  const { options } = firing;
  const whyNot = options.overflow && whyNoOverflow(firing);
  if (!whyNot) return;
  warn(`job ${options.label} runs without its --overflow: ${whyNot}`);
  firing.options = { ...options, overflow: undefined };
}

/** This firing's run. A restart has the time of the parked run, and what is left of its budget. */
function newJobRun(
  { settings, options, account, files, worktree }: Firing,
  before?: Recovered,
): OwnRun {
  const earlier = before?.restarted;
  const { label, folder, repo, catchUp, giveUpAfter, retry, command } = options;
  const at = earlier?.at ?? now();
  // --catch-up bounds only a first start. A job without it waits only for its --repo.
  const latestStart = earlier?.began_at === undefined ? catchUp ?? giveUpAfter : giveUpAfter;
  const lastConversation = before?.stored.runs.findLast((run) => run.conversation)?.conversation;
  const continuable = before?.stored.parked.find(({ id }) => id === before.parked?.id);
  const every = before && usualGap(before.stored.job, options.expectEvery, before.stored.runs);
  const run = newRun({ job: label, at, account: account.id }, {
    process: { pid: Deno.pid, lock: files.lock, machine: thisMachine() },
    command: {
      folder: worktree?.folder ?? folder,
      model: modelOf(command),
      scheduled: !atTerminal(),
      one_call: isOneCall(command),
      retry,
    },
    deadlines: { start_by: at + latestStart, give_up_at: at + giveUpAfter },
    repository: { repo },
    spending: { forfeited: earlier && spentBy(earlier) },
    works_in: lastConversation?.folder,
    place: continuable?.at,
    cadence: every ? { every, takes: usualSeconds(before.stored.runs) } : undefined,
  });
  return new OwnRun(settings, run);
}

/** Waits as long as the run may, and then runs or skips it. */
async function admitAndRun(
  firing: Firing,
  run: OwnRun,
  before: Recovered,
): Promise<Exit> {
  const deadline = deadlineOf(run.initial);
  const repoLock = await repoLockOf(firing);
  let decision = await decideOnJob(firing, before, deadline);
  // A probe on the way here may have ended an outage. That news must not wait for the run's end.
  await flushRaised(firing.settings);
  // A restart is late, and takes its turn among the other late runs even if nothing blocks it.
  if (before.restarted && !decision.blocker) {
    decision = await waitToStart(firing, { run, before, first: decision });
  }
  // This goes round again only if another job takes the repository just before we do.
  while (true) {
    if (isWorthWaiting(decision.blocker, deadline)) {
      decision = await waitToStart(firing, { run, before, first: decision });
    }
    const blocker = decision.explains ? await explain(firing, before) : decision.blocker;
    if (blocker) return skip(firing, run, blocker);
    if (await findsChangedTree(firing, before, checkTreesAtTurn)) {
      return skip(firing, run, { reason: TREE_CHANGED });
    }
    const lock = repoLock ? tryLockOrDoWithout(repoLock) : undefined;
    if (repoLock && !lock) {
      decision = { blocker: repoBusy(firing) };
      continue;
    }
    if (lock) await waitForKilledRuns(firing);
    await checkNeighbours(firing.settings, run.initial);
    const hold = await repoHoldFor(firing.settings, run.initial);
    if (!hold) return await runJob(firing, { run, before, repoLock: lock });
    lock?.[Symbol.dispose]();
    return skip(firing, run, hold);
  }
}

/** Diagnoses a streak of failures in place of a run, and gives the reason for skipping that run. */
async function explain(firing: Firing, before: Recovered): Promise<Blocker> {
  const { settings, options, account } = firing;
  const { stored } = before;
  findProgram(options.command[0]);
  const diagnosis = await diagnose(settings, { options, account, stored });
  if (!diagnosis.text) {
    // If an outage is why there is no diagnosis, a later firing makes it.
    const { blocker } = await decideOnJob(firing, before);
    if (blocker?.circuit) return blocker;
  }
  const { backoff_until } = firing.save((was) => {
    const job = afterExplaining(was, options, now());
    raise(settings, degradedAlert({ ...stored, job }, diagnosis));
    return job;
  });
  return { reason: "degraded", until: backoff_until };
}

function skip(firing: Firing, run: OwnRun, blocker: Blocker): Exit {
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
    // A blocker that does not pass ends the run as skipped.
    run.send({ type: "blocked", blocker: { ...blocker, passes: false } });
  });
  return SKIPPED;
}
