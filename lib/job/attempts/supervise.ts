// Runs one command of a job, watches its calls meanwhile, and gathers what they did.

import { now, sleep } from "../../base/clock.ts";
import { attempt } from "../../base/errors.ts";
import { userPath } from "../../base/files.ts";
import { unguardedCalls, UnguardedRecorder } from "../../call/unguarded.ts";
import { probeUnseenEnds } from "../../call/unseen_end.ts";
import { DEFAULT_STATE_DIR, statePaths } from "../../config/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { CALL, CONTEXT, RUN } from "../../config/variables.ts";
import { openCalls } from "../../db/run_facts.ts";
import type { CallRecord, EndedRun, OpenCall } from "../../db/schema.ts";
import type { Commit } from "../../git/commits.ts";
import { type Finished, runSupervised } from "../../process/child.ts";
import { type Environment, inherited, streamsInto } from "../../process/inherited.ts";
import { isAlive } from "../../process/reaper.ts";
import { committing, listen, USER_SIGNALS } from "../../process/signals.ts";
import type { RunContext } from "../../run/context.ts";
import type { RunLog } from "../../run/log.ts";
import type { OwnRun } from "../../run/stored_run.ts";
import { waitBrieflyForDatabase } from "../../run/unsaved.ts";
import { isOneCall, type JobCommand, resumesConversation } from "../environment.ts";
import { type JobOptions, ourFiles } from "../options.ts";
import { quotaPolicyFor, runawayCost } from "../policy.ts";
import type { FiredJob } from "../state.ts";
import { CommandCalls } from "./command_calls.ts";
import type { RepeatableInput } from "./input.ts";
import { RunWatch } from "./run_watch.ts";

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

/** A job whose run has begun: all that its attempts need. */
export interface RunningJob extends FiredJob {
  run: OwnRun;
  /** The job's recent runs before this one. */
  runs: EndedRun[];
  parked?: RunContext["parked"];
  launch: JobCommand;
  input?: RepeatableInput;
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
  const isScheduledOneOff = options.at !== undefined && run.initial.live.command.scheduled;
  return {
    pid: Deno.pid,
    run: run.id,
    database: settings.paths.database,
    // With --catch-up its calls wait, and with --catch-up=0 they never do. With neither, they wait
    // only once the script keeps calling in spite of refusals.
    deadline: catchUp ? giveUpAt : undefined,
    loopDeadline: catchUp === undefined ? giveUpAt : undefined,
    retryDelay,
    budget,
    repo,
    parked,
    sideBySide: !isOneCall(options.command),
    checkout: worktree?.checkout,
    isSingleCall: isOneCall(options.command) && !hasLaterSteps(options),
    isInPersonsConversation: isScheduledOneOff && resumesConversation(options.command),
    overflow: options.overflow,
    quota: quotaPolicyFor(options, runs),
    runaway: runawayCost(runs, options),
    ours: ourFiles(settings, options),
  };
}

/** An entry that was written before `state_dir` was set still logs into the default folder. */
function schedulerLogs({ paths }: Settings): string[] {
  return [...new Set([paths.schedulerLogs, statePaths(userPath(DEFAULT_STATE_DIR)).schedulerLogs])];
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
  /** Its stdin, if that is not our own. */
  input?: ReadableStream<Uint8Array>;
  /** Where it starts, if not in our own folder. */
  cwd?: string;
  /** The seconds of the job's --timeout that an earlier command has used. */
  timeUsed?: number;
}

/** Starts the command, and gives how it ended. `onStart` gets its process group. */
async function runCommand(
  job: RunningJob,
  command: string[],
  { env, context, isThen, input, cwd }: Supervision,
  watch: RunWatch,
  onStart: (group: number) => void,
): Promise<Finished> {
  const { settings, run, worktree } = job;
  const markers = { [RUN]: run.id, [CONTEXT]: JSON.stringify(context), [CALL]: undefined };
  const finished = await committing((onSpawn) =>
    runSupervised(command, {
      env: { ...job.launch.env, ...worktree && { PWD: worktree.folder }, ...env, ...markers },
      cwd: worktree?.folder ?? cwd,
      input,
      asUsers: true,
      joined: inherited().joined,
      output: "relay",
      // Nothing redacts a scheduler's log, and the run's own log has all the output.
      withheld: schedulerLogs(settings).flatMap(streamsInto),
      observe: (chunk, stream) => job.log.write(chunk, stream),
      timeoutSeconds: watch.timeout,
      excusedSeconds: () => watch.timeout < Infinity ? watch.secondsWaited() : 0,
      stop: watch.mustEnd,
      // The job's exit status is its command's, whatever --then does.
      onSpawn: isThen ? undefined : onSpawn,
      onStart(process) {
        onStart(process.pid);
        run.send({ type: "command", group: process.pid });
        return listen(USER_SIGNALS, (signal) => attempt(() => process.kill(signal)));
      },
    })
  );
  return finished.endedBy && watch.hasTimedOut ? { ...finished, endedBy: "timeout" } : finished;
}

function hasCalls({ run }: RunningJob, ...states: OpenCall["state"][]): boolean {
  return openCalls(run.reapCalls() ?? run.read(), ...states).length > 0;
}

/** Whether a call that the command has started in the background is still there. */
function hasCallsLeft(job: RunningJob, { unguardedToo }: { unguardedToo: boolean }): boolean {
  if (hasCalls(job, "starting", "running", "waiting")) return true;
  return unguardedToo && unguardedCalls(job.settings, job.run.id).some(({ pid }) => isAlive(pid));
}

/**
 * Waits for the calls that outlive the command, if a later step `needsTheirEnd`. It also waits if
 * one of them is waiting for Claude, since `stop` can reach that call only while its run lasts.
 */
async function waitForBackgroundCalls(
  job: RunningJob,
  watch: RunWatch,
  { group, needsTheirEnd }: { group?: number; needsTheirEnd: boolean },
): Promise<void> {
  if (!needsTheirEnd && !hasCalls(job, "waiting")) return;
  const goesOn = (): boolean => hasCallsLeft(job, { unguardedToo: needsTheirEnd });
  if (!goesOn()) return;
  while (goesOn() && watch.hasTimeLeft()) await sleep(BACKGROUND_POLL_SECONDS, watch.mustEnd);
  // `stop` ends the run's row first, and only then signals us.
  const isEnded = watch.mustEnd.aborted || !job.run.read().live;
  // Nothing else ends that process group once the command itself has exited.
  if (isEnded && group) attempt(() => Deno.kill(-group, "SIGTERM"));
}

export async function supervise(
  job: RunningJob,
  command: string[],
  supervision: Supervision,
): Promise<Supervised> {
  const { settings, options, run } = job;
  const { isThen, timeUsed = 0 } = supervision;
  using calls = new CommandCalls(settings, run);
  const unguarded = new UnguardedRecorder(settings, run, command);
  using watch = new RunWatch(job, unguarded, (options.timeout ?? Infinity) - timeUsed);
  let group: number | undefined;
  const finished = await runCommand(job, command, supervision, watch, (pid) => {
    group = pid;
  });

  // A task is ticked, and --check or --then is run, only for work that is known to be over.
  const needsTheirEnd = !isThen && hasLaterSteps(options);
  await waitForBackgroundCalls(job, watch, { group, needsTheirEnd });
  const worked = watch.secondsWorked();
  const leavesCalls = needsTheirEnd && hasCallsLeft(job, { unguardedToo: true });
  await watch.end();
  await waitBrieflyForDatabase(settings, run);
  run.reapCalls();
  const unread = await unguarded.recordRest();
  const { records, endings, unrecorded } = await calls.read();

  // At a shutdown the command may die before its call has recorded being killed.
  const diedOverCall = finished.signal && openCalls(run.read(), "running").length > 0;
  if (diedOverCall || leavesCalls) {
    endings.push({ type: "call", at: now(), kind: "killed", account: "" });
  }
  const hasNoFailure = !finished.endedBy && (endings.at(-1)?.kind ?? "ok") === "ok";
  const unseenEnd = hasNoFailure && await probeUnseenEnds(settings, unread, options.label);
  if (unseenEnd) endings.push(unseenEnd);
  return { finished, calls: endings, records, unrecorded, unread: unread.length > 0, worked };
}
