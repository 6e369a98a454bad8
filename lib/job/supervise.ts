// Runs one command of a job, watches its calls meanwhile, and gathers what they did.

import { flushRaised } from "../alert/outbox.ts";
import { now, simulatedTime, sleep, stopwatch } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { userPath } from "../base/files.ts";
import { unguardedCalls, UnguardedRecorder } from "../call/unguarded.ts";
import { probeUnseenEnds } from "../call/unseen_end.ts";
import { DEFAULT_STATE_DIR, statePaths } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { CALL, CONTEXT, RUN } from "../config/variables.ts";
import { databaseId } from "../db/database.ts";
import { callsOf, lastCallRow } from "../db/runs.ts";
import type { CallRecord, EndedRun, OpenCall } from "../db/schema.ts";
import type { Commit } from "../git/commits.ts";
import { type Finished, runSupervised } from "../process/child.ts";
import { type Environment, inherited, streamsInto } from "../process/inherited.ts";
import { isAlive } from "../process/reaper.ts";
import { committing, listen, USER_SIGNALS } from "../process/signals.ts";
import type { RunContext } from "../run/context.ts";
import type { RunLog } from "../run/log.ts";
import { openCalls, secondsWaited } from "../db/run_facts.ts";
import type { OwnRun } from "../run/stored_run.ts";
import { letTroublePass, LOST_FAILURE } from "../run/unsaved.ts";
import { unwatchOurOutput } from "../run/work_trees.ts";
import { isOneCall, type JobCommand } from "./environment.ts";
import { type JobOptions, ourFiles } from "./options.ts";
import { quotaPolicyFor, runawayCost } from "./policy.ts";
import type { Firing } from "./state.ts";

const POLL_SECONDS = 1;
/** Why a command is cut off whose time is over on a simulated clock. */
const TIMED_OUT = "timeout";
const BACKGROUND_POLL_SECONDS = 0.2;

/** What the attempts of a run have come to so far. */
export interface Tally {
  attempts: number;
  /** Every invocation and refusal. */
  records: CallRecord[];
  /** The last call of the job's command that was answered. Those of its check do not count. */
  answered?: CallRecord;
  /** The calls that failed in attempts that ended well. */
  swallowed: CallRecord[];
  /** Why tasks were left open though their command and claude exited 0, or were killed. */
  undone: string[];
  /** With --worktree, the commits that the job's branch has gained. */
  commits?: Commit[];
  /** The real seconds in which the run waited. */
  waited: number;
}

/** All that a run has to hand. */
export interface RunningJob extends Firing {
  run: OwnRun;
  /** The job's recent runs before this one. */
  runs: EndedRun[];
  parked?: RunContext["parked"];
  launch: JobCommand;
  log: RunLog;
  tally: Tally;
  /** Aborts, with the signal's name, when we are asked to stop. */
  stop: AbortSignal;
}

/** Whether something follows the job's command, and relies on its work. */
function hasLaterSteps({ tasks, check, then, worktree }: JobOptions): boolean {
  return Boolean(tasks || check || then || worktree);
}

export function contextOf(
  { settings, options, run, runs, parked, worktree }: RunningJob,
): RunContext {
  const { catchUp, retryDelay, budget, repo } = options;
  const giveUpAt = run.read().live?.deadlines.give_up_at;
  return {
    ...{ pid: Deno.pid, run: run.id, database: settings.paths.database },
    ...catchUp ? { deadline: giveUpAt } : catchUp === undefined && { loopDeadline: giveUpAt },
    ...{ retryDelay, budget, repo, parked },
    sideBySide: !isOneCall(options.command),
    checkout: worktree?.checkout,
    isSingleCall: isOneCall(options.command) && !hasLaterSteps(options),
    overflow: options.overflow,
    quota: quotaPolicyFor(options, runs),
    runaway: runawayCost(runs, options),
    ours: ourFiles(settings, options),
  };
}

interface Watch extends Disposable {
  waited(): number;
  /** The seconds that count towards the timeout. */
  worked(): number;
  /** Settles once it is no longer recording. */
  end(): Promise<void>;
}

/**
 * Counts the real time in which the run waits, records unguarded calls as they end, and aborts
 * `cutOff` when the command must end.
 */
function watchRun(
  job: RunningJob,
  unguarded: UnguardedRecorder,
  { cutOff, timeout }: { cutOff: AbortController; timeout: number },
): Watch {
  const { settings, run, tally } = job;
  const [over, before] = [new AbortController(), tally.waited];
  const workClock = (stored = run.read()): number =>
    now() - (stored ? secondsWaited(stored, now()) : 0);
  const elapsed = stopwatch();
  const simulatedStart = simulatedTime() === undefined ? Infinity : workClock();
  let [lookedAt, wasWaiting] = [performance.now(), false];
  function look(): number {
    const stored = run.reapCalls();
    const isWaiting = stored?.state === "waiting";
    if (isWaiting || wasWaiting) tally.waited += (performance.now() - lookedAt) / 1000;
    [lookedAt, wasWaiting] = [performance.now(), isWaiting];
    if (stored?.live?.cut_off || stored?.live?.unsafe) cutOff.abort();
    if (stored?.live) unwatchOurOutput(settings, [stored]);
    if (workClock(stored) - simulatedStart > timeout) cutOff.abort(TIMED_OUT);
    // With a little in hand during a wait, so that the timeout is not looked at all the time.
    return tally.waited - before + (isWaiting ? POLL_SECONDS : 0);
  }
  const watching = (async () => {
    while (await sleep(POLL_SECONDS, over.signal), !over.signal.aborted) {
      run.restoreRow();
      await unguarded.recordEnded();
      look();
      await flushRaised(settings);
    }
  })();
  return {
    waited: look,
    worked: () => Math.max(elapsed() - look(), workClock() - simulatedStart),
    end: () => (over.abort(), watching),
    [Symbol.dispose]: () => over.abort(),
  };
}

/** An entry that was written before `state_dir` was set still logs into the default folder. */
function schedulerLogs({ paths }: Settings): string[] {
  return [...new Set([paths.schedulerLogs, statePaths(userPath(DEFAULT_STATE_DIR)).schedulerLogs])];
}

/** A clock may go back, so it serves only to place the unguarded calls, which are stored late. */
function inOrder(records: CallRecord[]): CallRecord[] {
  const hasUnguarded = records.some(({ call }) => call === undefined);
  const placeOf = ({ ms }: CallRecord): number =>
    ms === undefined ? Infinity : hasUnguarded ? ms : 0;
  return records.toSorted((a, b) => placeOf(a) - placeOf(b) || 0);
}

/** Each call's last record, where that tells how the call ended. */
function endingsIn(records: CallRecord[], run: OwnRun): CallRecord[] {
  const lastOf = new Map(records.map((record) => [record.call ?? record, record]));
  const lasts = records.filter((record) => lastOf.get(record.call ?? record) === record);
  // An unguarded call that we have killed with its loop would only have met the outage again.
  const isLoop = run.read().live?.cut_off !== undefined;
  return lasts.filter(({ call, kind }) => !(isLoop && call === undefined && kind === "killed"));
}

export interface Supervised {
  finished: Finished;
  /** How each call ended, in that order. Of one that was continued, its last invocation. */
  calls: CallRecord[];
  records: CallRecord[];
  /** A call may have failed unseen, since the database could not be used. */
  unrecorded: boolean;
  /** Whether a call went around the shim, and left no transcript that we could read. */
  unread: boolean;
  /** The seconds that count towards the timeout. */
  worked: number;
}

export interface Supervision {
  env: Environment;
  context: RunContext;
  isThen?: boolean;
  /** Where it starts, if not in our own folder. */
  cwd?: string;
  /** The seconds of the job's --timeout that an earlier command has used. */
  timeUsed?: number;
}

export async function supervise(
  job: RunningJob,
  command: string[],
  { env, context, isThen, cwd, timeUsed = 0 }: Supervision,
): Promise<Supervised> {
  const { settings, options, run, stop, worktree } = job;
  const timeout = (options.timeout ?? Infinity) - timeUsed;
  const [firstRow, cutOff, elapsed] = [lastCallRow(settings), new AbortController(), stopwatch()];
  const recordedIn = databaseId(settings);
  let unrecorded = false;
  let group: number | undefined;
  using _listening = listen([LOST_FAILURE], () => unrecorded = true);
  const unguarded = new UnguardedRecorder(settings, run, command);
  using watch = watchRun(job, unguarded, { cutOff, timeout });
  const markers = { [RUN]: run.id, [CONTEXT]: JSON.stringify(context), [CALL]: undefined };
  const ending = AbortSignal.any([stop, cutOff.signal]);
  const finished = await committing((onSpawn) =>
    runSupervised(command, {
      env: { ...job.launch.env, ...worktree && { PWD: worktree.folder }, ...env, ...markers },
      cwd: worktree?.folder ?? cwd,
      asUsers: true,
      joined: inherited().joined,
      output: "relay",
      // Nothing redacts a scheduler's log, and the run's own log has all the output.
      withheld: schedulerLogs(settings).flatMap(streamsInto),
      observe: (chunk, stream) => job.log.write(chunk, stream),
      timeoutSeconds: timeout,
      excusedSeconds: () => timeout < Infinity ? watch.waited() : 0,
      stop: ending,
      onSpawn: isThen ? undefined : onSpawn,
      onStart(process) {
        run.send({ type: "command", group: group = process.pid });
        return listen(USER_SIGNALS, (signal) => attempt(() => process.kill(signal)));
      },
    })
  );
  if (finished.endedBy && cutOff.signal.reason === TIMED_OUT) finished.endedBy = "timeout";
  // A task is ticked, and --check or --then is run, only for work that is known to be over.
  const mustKnow = !isThen && hasLaterSteps(options);
  const hasCalls = (...states: OpenCall["state"][]): boolean =>
    openCalls(run.reapCalls() ?? run.read(), ...states).length > 0;
  // A call that its script has left waiting must stay within the reach of `stop`.
  const keepsCalls = mustKnow || hasCalls("waiting");
  const goesOn = (): boolean =>
    (keepsCalls && hasCalls("starting", "running", "waiting")) ||
    (mustKnow && unguardedCalls(settings, run.id).some(({ pid }) => isAlive(pid)));
  const hasLeftWork = goesOn();
  while (goesOn() && !ending.aborted && elapsed() - watch.waited() < timeout) {
    await sleep(BACKGROUND_POLL_SECONDS, ending);
  }
  // The reaper has stood down with the command's end. `stop` ends the run before it signals us.
  if (hasLeftWork && group && (ending.aborted || !run.read().live)) {
    const target = -group;
    attempt(() => Deno.kill(target, "SIGTERM"));
  }
  const worked = watch.worked();
  const leavesCalls = mustKnow && goesOn();
  await watch.end();
  await letTroublePass(settings, run);
  run.reapCalls();
  const unread = await unguarded.recordRest();
  const stored = callsOf(settings, run.id, firstRow);
  const hasStartedAnew = recordedIn !== undefined && databaseId(settings) !== recordedIn;
  unrecorded ||= !stored || hasStartedAnew;
  const records = inOrder([...stored ?? [], ...run.unsavedRecords]);
  const calls = endingsIn(records, run);
  // At a shutdown the command may die before its call has noted that, and the limit is old news.
  const isCutOff = finished.signal && openCalls(run.read(), "running").length > 0;
  if (isCutOff || leavesCalls) {
    calls.push({ type: "call", at: now(), kind: "killed", account: "" });
  }
  const hasNoFailure = !finished.endedBy && (calls.at(-1)?.kind ?? "ok") === "ok";
  const unseenEnd = hasNoFailure && await probeUnseenEnds(settings, unread, options.label);
  if (unseenEnd) calls.push(unseenEnd);
  return { finished, calls, records, unrecorded, unread: unread.length > 0, worked };
}
