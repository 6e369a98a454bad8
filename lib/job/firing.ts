// One firing, which is one start of `--job`: it is skipped, waits, explains a streak, or runs.

import { flushRaised, raise } from "../alert/outbox.ts";
import { formatDuration, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { isLocked, type Lock, tryLockOrDoWithout, waitForLock } from "../base/lock.ts";
import { printError, warn } from "../base/output.ts";
import { fingerprint } from "../base/text.ts";
import { storedCircuit } from "../call/record.ts";
import { mannerOf, readArguments } from "../claude/arguments.ts";
import { latestConversationHere } from "../claude/continuation.ts";
import { plainCall } from "../claude/surroundings.ts";
import { CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { importFormat1 } from "../db/format_1.ts";
import { findJob, readJob } from "../db/jobs.ts";
import { isRestartable, isRunAlive, unfinishedRuns } from "../db/runs.ts";
import { type Blocker, REPO_BUSY, type Run } from "../db/schema.ts";
import { askGate, refusalFields, withOverflow } from "../gate/gate.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { workTreeOf } from "../git/leftovers.ts";
import { isAlive, waitUntilReaped } from "../process/reaper.ts";
import { commitTo, type Exit, stopSignal } from "../process/signals.ts";
import { runContext } from "../run/context.ts";
import { deadlineOf, newRun } from "../run/machine.ts";
import { asItStands, StoredRun } from "../run/stored_run.ts";
import { isWorthWaiting, waitOut } from "../run/wait.ts";
import { alertIfHung, alertOfStartLimit, degradedAlert } from "./alerts.ts";
import { diagnose } from "./diagnosis.ts";
import { findProgram, isOneCall } from "./environment.ts";
import type { JobOptions } from "./options.ts";
import { afterExplaining, decideByPolicy, quotaPolicyFor, starterOf } from "./policy.ts";
import { recover, type Recovered, takePlaceOfParked } from "./recovery.ts";
import { lineOf, runJob } from "./run.ts";
import { accountOfJob, atTerminal, type Firing, type StoredJob, storedJob } from "./state.ts";

const SKIPPED: Exit = { code: 0, signal: null };
/** A run that gives way is killed within 5 s. A view holds a lock for an instant as it looks. */
const [GIVE_WAY_SECONDS, GLANCE_SECONDS] = [15, 0.3];
/** A scheduler starts a firing that it had held back within this time of the run's end. */
const HELD_BACK_SECONDS = 20;

interface JobDecision {
  blocker?: Blocker;
  /** It has failed so often that it is diagnosed instead of run. */
  explains?: boolean;
}

export async function fire(firing: Firing): Promise<Exit> {
  const { settings, options } = firing;
  const holder = unfinishedRuns(settings)
    .find(({ job, state }) => job === options.label && state !== "parked");
  using lock = await takeLock(firing, holder);
  if (!lock) {
    // It is the outage that costs this firing, if that is what the run in its way waits for.
    const blocker = { reason: "already-running", incident: holder?.live?.blocker?.incident };
    return skip(firing, newJobRun(firing), blocker);
  }
  const whyNot = options.overflow && whyNoOverflow(firing);
  // A run of the earlier version may have held the lock until just now.
  importFormat1(database(settings), settings.paths);
  if (whyNot) {
    warn(`job ${options.label} runs without its --overflow: ${whyNot}`);
    firing.options = { ...options, overflow: undefined };
  }
  const before = await recover(firing);
  if (wasHeldBack(options, before.stored)) {
    return skip(firing, newJobRun(firing), { reason: "already-running" });
  }
  const fired = newJobRun(firing, before.restarted);
  fired.live!.works_in = before.stored.runs.findLast((run) => run.conversation)?.conversation
    ?.folder;
  fired.live!.place = before.stored.parked.find(({ id }) => id === before.parked?.id)?.at;
  const first = await admitAndRun(firing, fired, before);
  // A run whose calls could not wait for the outage is repeated, if that is safe.
  const { state, circuit, at = 0 } = first.run ?? {};
  const again = state === "deferred" && circuit && options.retry && options.catchUp &&
    now() < at + options.giveUpAfter && !stopSignal() && !findJob(settings, options.label)?.hold;
  if (!again) return first.exit;
  // The key has had its turn, and one firing pays only once.
  firing.options = { ...options, overflow: undefined };
  const second = await admitAndRun(firing, newJobRun(firing, first.run), await recover(firing));
  return second.run ? second.exit : first.exit;
}

function whyNoOverflow({ settings, options }: Firing): string | undefined {
  const [missing, call] = [missingForOverflow(settings), plainCall(options.command)];
  if (missing.length > 0) return `set ${missing.join(" and ")} in ${settings.configPath}`;
  if (Deno.env.has(CALL)) return "an agent has started it, and only a person spends money";
  if (call && !mannerOf(call.args).continuable) return "its call could not be continued at a cap";
}

function modelOf({ command }: JobOptions): string | null {
  const call = plainCall(command);
  return call && readArguments(call.args).model || null;
}

/** One that starts an earlier run `again` keeps that one's place in time. */
function newJobRun({ options, account, files }: Firing, again?: Run): Run {
  const { label, folder, repo, catchUp, giveUpAfter, retry } = options;
  const at = again?.at ?? now();
  // With no --catch-up, it waits only for its repository.
  const late = again?.began_at === undefined ? catchUp ?? giveUpAfter : giveUpAfter;
  return newRun({ job: label, at, account: account.id }, {
    ...{ pid: Deno.pid, lock: files.lock, folder, repo, retry, model: modelOf(options) },
    ...{ start_by: at + late, give_up_at: at + giveUpAfter },
    scheduled: !atTerminal(),
    one_call: isOneCall(options.command),
  });
}

async function takeLock(firing: Firing, holder: Run | undefined): Promise<Lock | undefined> {
  const path = firing.settings.paths.lock(firing.files.lock);
  const lock = tryLockOrDoWithout(path);
  if (lock) return lock;
  if (!holder || !isAlive(holder.live!.pid)) return await waitForLock(path, GLANCE_SECONDS);
  if (!await canWorkInstead(firing, holder)) return undefined;
  attempt(() => Deno.kill(holder.live!.pid, "SIGTERM"));
  return await waitForLock(path, GIVE_WAY_SECONDS);
}

/** Whether this firing is free of the outage that a run waits for, as with a new token. */
async function canWorkInstead(firing: Firing, { state, account, live }: Run): Promise<boolean> {
  const { settings, options } = firing;
  const key = state === "waiting" ? live?.blocker?.circuit : undefined;
  const job = readJob(settings, options.label);
  if (!key || decideByPolicy(job, options, now()).action !== "run") return false;
  const model = modelOf(options);
  const isAlike = (account ?? firing.account.id) === firing.account.id &&
    (live?.model ?? null) === model;
  const starter = { ...starterOf(firing, job), model, cutBy: isAlike ? key : undefined };
  const { blocker, fallback } = await askGate(settings, starter);
  // Once the circuit has closed, the waiter goes on by itself.
  return !blocker && !fallback && storedCircuit(settings, key) !== undefined;
}

/**
 * systemd, and perhaps launchd, hold back a firing that falls in a run, and start it as that ends.
 * After a wait, the work has then only just been done. A run that was stopped may also be retried.
 */
function wasHeldBack(options: JobOptions, { job, runs, skipped }: StoredJob): boolean {
  const { at = 0, waited, ended_at = 0, state } = runs.at(-1) ?? {};
  // After a failure, this may be the scheduler's own retry.
  const isOver = (state === "ok" && waited !== undefined) || state === "stopped";
  if (skipped || !isOver || atTerminal()) return false;
  const isService = Deno.env.has("INVOCATION_ID") || Deno.env.has("XPC_SERVICE_NAME");
  const fellInRun = isService || ended_at - at >= (options.expectEvery ?? Infinity);
  if (!fellInRun || Math.abs(now() - ended_at) > HELD_BACK_SECONDS) return false;
  // A script may fire the job once for each item, and the next item must not be dropped.
  const input = process.getBuiltinModule("node:fs").fstatSync(0);
  return !input.isFIFO() && !input.isFile() &&
    (!job.line || String(job.line.words) === String(lineOf(options)!.words));
}

async function repoLockOf({ settings, options: { repo } }: Firing): Promise<string | undefined> {
  const root = repo && (workTreeOf(repo) ?? repo);
  const above = runContext()?.repo;
  // A job that another starts in the same repository is a part of that one's run.
  if (!root || (above && workTreeOf(above) === root)) return undefined;
  return settings.paths.lock(`repo-${await fingerprint(root)}`);
}

function isInRepo({ live }: Run, repo: string): boolean {
  return live?.repo !== undefined && workTreeOf(live.repo) === workTreeOf(repo);
}

/** The other run that has begun in its repository. A parked one counts while it may yet go on. */
function runInRepo({ settings, options: { repo, label } }: Firing): Run | undefined {
  return unfinishedRuns(settings).map((run) => asItStands(settings, run)).find((run) =>
    run.job !== label && run.began_at !== undefined && !run.live?.outcome && isInRepo(run, repo!) &&
    (run.state !== "parked" || (isRestartable(run) && now() <= deadlineOf(run)))
  );
}

/** The command of a run that was killed outlives its lock by a few seconds. */
async function waitForKilledRuns({ settings, options: { repo } }: Firing): Promise<void> {
  for (const run of unfinishedRuns(settings)) {
    const { group } = run.live!;
    const isGone = run.state !== "parked" && !isRunAlive(settings, run);
    if (isGone && group && isInRepo(run, repo!)) await waitUntilReaped(-group);
  }
}

function repoBusy(other: Run | undefined): Blocker {
  return { reason: REPO_BUSY, why: other && `job ${other.job}`, passes: true };
}

/** First by the job's own record, and then as a call is admitted. */
async function decideOnJob(
  firing: Firing,
  { stored }: Recovered,
  startBy = 0,
): Promise<JobDecision> {
  const { settings, options, account } = firing;
  const job = readJob(settings, options.label);
  const own = decideByPolicy(job, options, now());
  if (own.action === "skip") return { blocker: own.blocker };
  const last = stored.parked.at(-1) ?? stored.runs.at(-1);
  const cutBy = last?.account === account.id
    ? last.circuit ?? last.live?.blocker?.circuit
    : undefined;
  const starter = { ...starterOf(firing, job), cutBy };
  const gate = await askGate(settings, starter, quotaPolicyFor(options, stored.runs));
  // A run starts in spite of the plan's limit if its calls can pay, which a diagnosis never does.
  const payer = options.overflow && own.action === "run"
    ? { job: job.label, dollars: options.overflow, deadline: options.catchUp && startBy }
    : undefined;
  const { blocker, overflow } = withOverflow(settings, gate, payer);
  if (blocker && !overflow) {
    const { expectEvery = Infinity, catchUp = 0 } = options;
    // Nobody waits for spare quota if the next firing would look again, or a person is watching.
    const isLeftForLater = blocker.reason === "no-spare" &&
      (expectEvery <= catchUp || atTerminal());
    return { blocker: { ...blocker, passes: catchUp > 0 && !isLeftForLater } };
  }
  const repoLock = await repoLockOf(firing);
  const other = repoLock ? runInRepo(firing) : undefined;
  if (repoLock && (other?.state === "parked" || isLocked(repoLock))) {
    return { blocker: repoBusy(other) };
  }
  return { explains: own.action === "explain" };
}

async function waitToStart(
  firing: Firing,
  { run, before, first }: { run: StoredRun; before: Recovered; first: JobDecision },
): Promise<JobDecision> {
  const { settings, options } = firing;
  const [deadline, latest] = [deadlineOf(run.read()!), latestConversationHere() ?? ""];
  findProgram(options.command[0]);
  if (first.blocker) {
    const longest = formatDuration(deadline - now());
    warn(
      `job ${options.label} is waiting (reason=${first.blocker.reason}), for ${longest} at most`,
    );
  }
  const decision = await waitOut(settings, first, {
    ...{ id: run.id, run, deadline },
    show: (blocker) =>
      database(settings).write(() => {
        firing.save((job) => job);
        run.send({ type: "blocked", blocker, latest });
        takePlaceOfParked(settings, run, before);
      }),
    // `resume`, `pause` or another login may come while it waits.
    async look() {
      firing.account = await accountOfJob(options);
      return decideOnJob(firing, before, deadline);
    },
  });
  // A scheduler does not fire while we wait, and that is no gap in the schedule.
  firing.save((job) => ({ ...job, fired_at: job.fired_at && now() }));
  return decision;
}

/** `run` is absent if it was skipped. */
async function admitAndRun(
  firing: Firing,
  fired: Run,
  before: Recovered,
): Promise<{ exit: Exit; run?: Run }> {
  const { settings } = firing;
  const [run, repoLock] = [new StoredRun(settings, fired), await repoLockOf(firing)];
  let decision = await decideOnJob(firing, before, deadlineOf(fired));
  // A probe on the way here may have ended an outage, and the job may run for hours.
  await flushRaised(settings);
  for (let isLate = before.restarted !== undefined;; isLate = false) {
    if (decision.blocker ? isWorthWaiting(decision.blocker, deadlineOf(fired)) : isLate) {
      decision = await waitToStart(firing, { run, before, first: decision });
    }
    const blocker = decision.explains ? await explain(firing, before) : decision.blocker;
    if (blocker) return { exit: skip(firing, run, blocker) };
    const lock = repoLock ? tryLockOrDoWithout(repoLock) : undefined;
    if (lock) await waitForKilledRuns(firing);
    if (lock || !repoLock) return await runJob(firing, { run, before, repoLock: lock });
    decision = { blocker: repoBusy(runInRepo(firing)) };
  }
}

/** Diagnoses a streak of failures, and gives the reason for which this firing is skipped. */
async function explain(firing: Firing, before: Recovered): Promise<Blocker> {
  const { settings, options, account } = firing;
  const { stored } = before;
  findProgram(options.command[0]);
  const diagnosis = await diagnose(settings, { options, account, stored });
  // A diagnosis that has met an outage is still to be made.
  const { blocker } = diagnosis.text ? {} as JobDecision : await decideOnJob(firing, before);
  if (blocker?.circuit) return blocker;
  const { backoff_until } = firing.save((was) => {
    const job = afterExplaining(was, options, now());
    raise(settings, degradedAlert({ ...stored, job }, diagnosis));
    return job;
  });
  return { reason: "degraded", until: backoff_until };
}

function skip(firing: Firing, fired: Run | StoredRun, blocker: Blocker): Exit {
  const { settings, options } = firing;
  commitTo(() => SKIPPED);
  printError(`CLAUDE_QUOTA_JOB_SKIPPED job=${options.label} ${refusalFields(blocker)}`);
  database(settings).write(() => {
    firing.save((job) => job);
    if (blocker.reason === "start-limit") alertOfStartLimit(settings, options, blocker.until!);
    if (blocker.reason === "already-running") {
      alertIfHung(settings, storedJob(settings, options.label), firing.asleep());
    }
    const run = fired instanceof StoredRun ? fired : new StoredRun(settings, fired);
    run.send({ type: "blocked", blocker: { ...blocker, passes: false } });
  });
  return SKIPPED;
}
