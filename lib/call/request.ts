// A guarded call as it arrives: whose it is, what it asks, and the run that it belongs to.

import { flushRaised } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, workingFolder } from "../base/files.ts";
import { type Lock, tryLock } from "../base/lock.ts";
import type { Circuit } from "../circuit/state.ts";
import { type AccountAndModel, callerOf } from "../claude/account.ts";
import { type CommandLine, type Manner, mannerOf } from "../claude/arguments.ts";
import { latestConversationHere, pinConversation } from "../claude/continuation.ts";
import type { Settings } from "../config/settings.ts";
import { CALL, JOB, OWN_CALL, RUN, SECRETS } from "../config/variables.ts";
import { openCalls } from "../db/run_facts.ts";
import { callLock, callsOf } from "../db/runs.ts";
import { type Checkpoint, type LiveRun, newId, type Payment } from "../db/schema.ts";
import { thisMachine } from "../db/this_machine.ts";
import type { Starter } from "../gate/gate.ts";
import { missingForOverflow, type PayingCall } from "../gate/paying.ts";
import type { Environment } from "../process/inherited.ts";
import { catchStop, type Exit } from "../process/signals.ts";
import { type RunContext, runContext } from "../run/context.ts";
import { MOST_REFUSALS, newRun } from "../run/machine.ts";
import { OwnRun, StoredRun } from "../run/stored_run.ts";
import { signalLostFailure, waitBrieflyForDatabase } from "../run/unsaved.ts";
import { CallInput } from "./input.ts";

export interface Call extends AccountAndModel, Manner {
  settings: Settings;
  /** Empty unless it is followed. It is also the conversation's id, if the caller has named none. */
  id: string;
  /** Its arguments as they were given, and with its conversation pinned. */
  given: string[];
  args: string[];
  input: CallInput;
  /** The label of the job that it is below, and the id of that job's run. */
  job?: string;
  jobRun?: string;
  run?: StoredRun;
  context: RunContext;
  /** Until when it may wait. */
  deadline?: number;
  /** Whether we may add what it takes to follow its conversation. */
  followed: boolean;
  /** Whether an agent's tool has made it. */
  nested: boolean;
  /** Whether we could start claude again for it, and so must hold back a failure's output. */
  mayContinue: boolean;
  /** When it began by the real clock, in milliseconds. */
  beganMs: number;
  /** The locks that show other processes that it is alive, by their paths. */
  locks: Map<string, Lock | undefined>;
  /** Set once it has ended, or a turn of it has, in a way that its job must not take for success. */
  hasFailed?: boolean;
}

/** What the invocation before this one has left. */
export interface NextInvocation {
  checkpoint?: Checkpoint;
  /** The key of the circuit that cut it, and the model that it had been started on. */
  cutBy?: string;
  cutOn?: string | null;
  /** The seconds to rest first. */
  rest?: number;
  /** How many have ended in a passing fault, or in an outage that nobody could wait for. */
  faults: number;
}

export interface Admitted {
  args: string[];
  model: string | null;
  /** Whether its cap is a share of the run's budget or of the key's money, so that it may be given more. */
  hasShare?: boolean;
  paying?: Paying;
}

/** The money that is reserved for an invocation on the overflow key, and the limit that calls for it. */
export interface Paying {
  payment: Payment;
  circuit: Circuit;
  /** What to ask the gate, in order to learn that the plan would serve it again. */
  starter: Starter;
  /** What to add to claude's environment. */
  env?: Environment;
}

/** The model that the next invocation names, or null. A skill may have chosen another than the call. */
export function modelOf(call: Call, { checkpoint }: NextInvocation): string | null {
  return checkpoint?.grants?.model ?? call.model;
}

export function starterOf(call: Call, next: NextInvocation): Starter {
  const { cutBy, cutOn } = next;
  return { account: call.account, model: modelOf(call, next), cutBy, cutOn };
}

/** Whether a call is one that we admit and judge. The others only pass through. */
export function isGuarded({ print, needsQuota }: CommandLine): boolean {
  // Without -p, claude is interactive on a terminal and prints anywhere else.
  return needsQuota && (print || !Deno.stdout.isTerminal()) && !Deno.env.get(OWN_CALL);
}

/**
 * Whether its job's script has given it a token. Only the script's next start can bring a new one,
 * and a run that waited would keep that firing out.
 */
export function hasScriptsToken({ jobRun, run, account }: Call): boolean {
  return jobRun !== undefined && run?.read()?.account !== account.id &&
    Object.keys(SECRETS).some((name) => Deno.env.get(name));
}

/** A call that may wait outside a job is a run with no job. */
function beginOwnRun(call: Call): void {
  const { settings, account, deadline = 0 } = call;
  const id = newId();
  const lock = `run-${id}`;
  call.locks.set(settings.paths.lock(lock), attempt(() => tryLock(settings.paths.lock(lock))));
  const run = newRun({ at: now(), account: account.id }, {
    process: { pid: Deno.pid, lock, machine: thisMachine() },
    command: { folder: workingFolder(), scheduled: false, one_call: true, retry: false },
    deadlines: { start_by: deadline, give_up_at: deadline },
    repository: {},
  }, id);
  call.run = new OwnRun(settings, run);
  call.run.send({ type: "admitted" });
  call.context = { run: id, database: settings.paths.database };
}

/** Without --catch-up, a run's calls wait only once its script has been spinning on refusals. */
function deadlineInRun(context: RunContext, live: LiveRun | undefined): number | undefined {
  const isLooping = live && (live.streaks.loops || live.streaks.refusals >= MOST_REFUSALS);
  return context.deadline ?? (isLooping ? context.loopDeadline : undefined);
}

export async function beginCall(settings: Settings, args: string[]): Promise<Call> {
  const beganMs = Date.now();
  const job = Deno.env.get(JOB);
  const jobRun = Deno.env.get(RUN);
  const nested = Deno.env.has(CALL);
  const inherited = runContext();
  const context = inherited ?? {};
  const manner = mannerOf(args);
  const run = context.run ? new StoredRun(settings, context.run) : undefined;
  const live = run?.read()?.live;

  const waitsAlone = !inherited && !jobRun && settings.waitSeconds > 0;
  const mayWaitUntil = waitsAlone ? now() + settings.waitSeconds : deadlineInRun(context, live);
  // A call from an agent's tool would only outwait the tool's timeout. The agent itself can wait.
  const deadline = nested ? undefined : mayWaitUntil;
  const followed = inherited !== undefined || waitsAlone;
  const mayWaitOrPay = deadline !== undefined || (context.overflow !== undefined && !nested);
  const sharesBudget = context.budget !== undefined && context.sideBySide === true;
  const mayNeedToContinue = mayWaitOrPay || sharesBudget || settings.fallbackModel !== undefined;
  const call: Call = {
    ...await callerOf(args),
    ...manner,
    settings,
    id: followed ? crypto.randomUUID() : "",
    given: args,
    args,
    input: new CallInput(mayWaitOrPay && manner.continuable),
    job,
    jobRun,
    run,
    context,
    deadline,
    followed,
    nested,
    mayContinue: followed && !nested && manner.continuable && mayNeedToContinue,
    beganMs,
    locks: new Map(),
  };
  if (waitsAlone && !nested) beginOwnRun(call);
  const lock = callLock(settings, call.id);
  if (call.run) call.locks.set(lock, attempt(() => tryLock(lock)));
  // The run has waited, and another job may have had a conversation in this folder meanwhile.
  const hasWaitedHere = live?.latest !== undefined && live.command.folder === workingFolder();
  if (run && hasWaitedHere && callsOf(settings, run.id)?.every(({ kind }) => kind === "refused")) {
    pin(call, live.latest);
  }
  return call;
}

/** Fixes which conversation --continue means. */
export function pin(call: Call, conversation = latestConversationHere()): void {
  call.args = pinConversation(call.args, conversation);
  Object.assign(call, mannerOf(call.args));
}

export async function endCall(call: Call, { code }: Exit): Promise<void> {
  const { settings, run, jobRun, locks, hasFailed } = call;
  const own = jobRun === undefined ? run?.read() : undefined;
  if (run && own?.live?.process.pid === Deno.pid) {
    const byExit = code === 0 ? "ok" : "failed";
    const state = openCalls(own, "left").length > 0 ? "deferred" : byExit;
    run.send({ type: "ended", outcome: { state, exit: code } });
  }
  if (run && !run.isSaved) {
    // A signal must only cut this wait short, since the job may still have to be told.
    using _signals = catchStop();
    await flushRaised(settings);
    await waitBrieflyForDatabase(settings, run);
  }
  const isFailureLost = hasFailed && !run?.isSaved;
  if (isFailureLost) signalLostFailure(call.context);
  for (const [path, lock] of locks) {
    // A lock file that is left behind marks a call as killed.
    if (!isFailureLost) discard(path);
    lock?.[Symbol.dispose]();
  }
}

/** Only a call that can be continued may pay, since a cap may stop it anywhere. */
export function payerOf(call: Call): PayingCall | undefined {
  const { settings, id, run, job, deadline, mayContinue, context: { overflow } } = call;
  // Without its lock, other processes would take it for dead, and its reservation for spent.
  const isKnown = job !== undefined && run !== undefined && call.locks.get(callLock(settings, id));
  if (!overflow || !mayContinue || !isKnown || missingForOverflow(settings).length > 0) return;
  return { job, dollars: overflow, run: run.id, call: id, deadline };
}
