// A run's life. `advance` is the only thing that changes a run. Pure.

import { MINUTE } from "../base/clock.ts";
import { exactCost } from "../claude/transcript.ts";
import {
  causesWith,
  checkpointsOf,
  deadlineOf,
  isForQuota,
  isSafeToRestart,
  openCalls,
  secondsWaited,
  waitOf,
  waitsOf,
} from "../db/run_facts.ts";
import {
  ANY_TREE,
  type Blocker,
  type CallRecord,
  EARLIER_RUN,
  type EndedRun,
  IN_CHECKOUT,
  type LiveRun,
  newId,
  type NewRun,
  NOT_THE_SAME,
  type OpenCall,
  type Outcome,
  type ParkedRun,
  type Run,
  type RunFacts,
  type RunningRun,
  type RunSpending,
  type UnfinishedRun,
  type WaitingRun,
} from "../db/schema.ts";
import type { Advance, EventOf, RunEffect, RunEvent } from "./events.ts";

/** A script that meets this many refusals in a row is spinning on them. */
export const MOST_REFUSALS = 20;
export const FAILURES_WORTH_AN_ALERT = 5;
/** A scheduler that has been asked starts a job within seconds. */
const RESTART_SECONDS = 4 * MINUTE;
/** What a parked run is said to wait for, if its call died before it had stored a blocker. */
const CLAUDE: Blocker = { reason: "claude" };

/** A run whose process is there, as far as we know. */
type AliveRun = NewRun | RunningRun | WaitingRun;

export function newRun(
  fired: Pick<RunFacts, "job" | "at" | "account" | "started_by">,
  live: Omit<LiveRun, "calls" | "spending" | "streaks"> & {
    spending?: Pick<RunSpending, "forfeited">;
  },
  id = newId(),
): NewRun {
  const spending = { ...live.spending, attempt_cost: 0 };
  const streaks = { refusals: 0, failures: 0 };
  return { ...fired, id, state: "new", live: { ...live, calls: {}, spending, streaks } };
}

export function advance(before: Run, event: RunEvent, now: number): Advance {
  // The functions below change this copy in place.
  const run = structuredClone(before);
  // A call may end after its run was stopped or parked, and its cost still counts.
  if (event.type === "invocation" && (!run.live || run.state === "parked")) {
    run.cost = plus(run.cost, costOf(event.record));
    return result(run);
  }
  if (event.type === "set-aside") {
    run.kept = [...run.kept ?? [], event.branch];
    return result(run);
  }
  if (!run.live) {
    // A run that was stopped learns of its commits only as its process ends.
    if (event.type === "ended") run.commits = event.outcome.commits;
    return result(run);
  }
  if (event.type === "stop") {
    const outcome = run.live.outcome ?? { state: "stopped", reason: "by the stop command" };
    return result(finished(run, outcome, now));
  }
  if (event.type === "trees-shared") return treesShared(run, event, now);
  if (event.type === "trees-checked") return treesChecked(run, event);
  if (event.type === "tree-reset") return treeReset(run, event);
  if (event.type === "output") run.live.left_trees?.unwatched.outputs.push(...event.files);
  if (event.type === "resume" && run.live.tree_change) acceptTrees(run);
  return run.state === "parked" ? whileParked(run, event, now) : whileAlive(run, event, now);
}

function result(run: Run, ...effects: RunEffect[]): Advance {
  return { run, effects };
}

/** A sum of dollars, which stays unknown until some part of it is known. */
function plus(sum: number | undefined, amount: number | undefined): number | undefined {
  return amount === undefined ? sum : exactCost((sum ?? 0) + amount);
}

/** A run's budget covers the plan and the key alike. */
function costOf({ cost, paid }: CallRecord): number | undefined {
  return plus(cost, paid);
}

// The changes of state

/** What a run takes with it into any state. */
function factsOf(run: UnfinishedRun): RunFacts {
  if (run.state === "parked") {
    const { state: _state, live: _live, wait: _wait, restart: _restart, ...facts } = run;
    return facts;
  }
  if (run.state === "waiting") {
    const { state: _state, live: _live, wait: _wait, ...facts } = run;
    return facts;
  }
  const { state: _state, live: _live, ...facts } = run;
  return facts;
}

/** Like `factsOf`, with a wait that was under way added to the run's totals. */
function factsAfterWait(run: UnfinishedRun, now: number): RunFacts {
  if (!waitOf(run)) return factsOf(run);
  return { ...factsOf(run), waited: secondsWaited(run, now), waits: waitsOf(run, now) };
}

function running(run: AliveRun, now: number): RunningRun {
  const began_at = run.began_at ?? now;
  return { ...factsAfterWait(run, now), state: "running", began_at, live: run.live };
}

function waiting(run: AliveRun, blocker: Blocker, now: number): WaitingRun {
  const since = waitOf(run)?.since ?? now;
  const facts = { ...factsOf(run), waited_for: causesWith(run, blocker) };
  return { ...facts, state: "waiting", wait: { blocker, since }, live: run.live };
}

/** A parked run keeps only the calls that have a conversation to continue. */
function parked(run: AliveRun, blocker: Blocker | undefined, now: number): ParkedRun {
  for (const [id, call] of Object.entries(run.live.calls)) {
    if (call.checkpoint) run.live.calls[id] = { ...call, state: "left" };
    else delete run.live.calls[id];
  }
  return { ...waiting(run, blocker ?? CLAUDE, now), state: "parked", restart: {} };
}

function finished(run: UnfinishedRun, outcome: Outcome, now: number): EndedRun {
  const conversation = outcome.conversation ?? checkpointsOf(run).at(0)?.conversation;
  const commits = outcome.commits ?? run.live.commits;
  return { ...factsAfterWait(run, now), ...outcome, conversation, commits, ended_at: now };
}

function skipped(run: UnfinishedRun, { reason, why, incident }: Blocker, now: number): EndedRun {
  return { ...finished(run, { state: "skipped", reason }, now), why, incident };
}

function deferred(run: ParkedRun, now: number): EndedRun {
  const reason = "it was ended while it waited for Claude";
  return finished(run, { state: "deferred", reason, circuit: run.wait.blocker.circuit }, now);
}

// Its work trees

function forgetTrees({ live }: UnfinishedRun): void {
  live.left_trees = undefined;
  live.tree_change = undefined;
}

/** If the run has lost its process, the same call must not be refused for that change either. */
function acceptTrees(run: UnfinishedRun): void {
  forgetTrees(run);
  for (const { same } of checkpointsOf(run)) if (same) same.tree = ANY_TREE;
}

/** The first mark of a tree stands, since a later one might include a person's change. */
function treesLeft(run: AliveRun, { trees }: EventOf<"trees-left">): Advance {
  if (openCalls(run, "running").length > 0) return result(run);
  const left = run.live.left_trees ?? { ...trees, marks: [] };
  run.live.left_trees = left;
  const known = left.marks.map(({ root }) => root);
  left.marks.push(...trees.marks.filter(({ root }) => !known.includes(root)));
  return result(run);
}

function treeReset(run: UnfinishedRun, { root }: EventOf<"tree-reset">): Advance {
  const left = run.live.left_trees;
  if (left) left.marks = left.marks.filter((mark) => mark.root !== root);
  return result(run);
}

function treesShared(run: UnfinishedRun, event: EventOf<"trees-shared">, now: number): Advance {
  const { marks, runs } = event;
  const left = run.live.left_trees;
  // An event that was saved late may be about the marks of an earlier wait.
  if (left?.id !== marks || run.live.tree_change) return result(run);
  const { runs: known = [], since = now } = left.shared ?? {};
  left.shared = { runs: [...new Set([...known, ...runs])], since };
  return result(run);
}

function treesChecked(run: UnfinishedRun, event: EventOf<"trees-checked">): Advance {
  const { marks, change, shared } = event;
  const { live } = run;
  // Several processes may look at once, and the first finding stands.
  if (live.left_trees?.id !== marks || live.tree_change) return result(run);
  // Another run went to work during the look, and what differs may be its work.
  if (change && live.left_trees.shared && !shared) return result(run);
  if (!change) {
    forgetTrees(run);
    return result(run);
  }
  live.tree_change = change;
  // A restart that `tick` has asked for is now skipped. After `resume`, it must ask again.
  if (run.state === "parked") run.restart = {};
  return result(run, "tree-changed");
}

// While its process is there

function whileAlive(run: AliveRun, event: RunEvent, now: number): Advance {
  const { live } = run;
  switch (event.type) {
    case "blocked":
      return blocked(run, event, now);
    case "admitted":
      live.repository.reflog_mark ??= event.reflogMark;
      run.log = event.log;
      run.account = event.account ?? run.account;
      return result(running(run, now));
    case "task":
      live.task = event.key;
      live.task_failed = event.afterFailure;
      return result(run);
    case "attempt":
      live.spending.attempt_cost = 0;
      live.streaks.failures = 0;
      live.streaks.called_at = undefined;
      // It may have waited for an outage to end before this attempt.
      return result(followingCalls(run, now));
    case "afresh":
      live.cut_off = undefined;
      return result(run);
    case "one-call":
      live.command = { ...live.command, one_call: event.oneCall };
      return result(run);
    case "command":
      live.process.group = event.group;
      return result(run);
    case "call":
      return callChanged(run, event, now);
    case "invocation":
      return invocationEnded(run, event, now);
    case "refused":
      return callRefused(run, event, now);
    case "call-gone":
      return callGone(run, event.id, now);
    case "call-dropped":
      delete live.calls[event.id];
      return result(run, "left-unfinished");
    case "trees-left":
      return treesLeft(run, event);
    case "unsafe":
      live.unsafe ??= event.why;
      return result(run);
    case "timed-out":
      return timedOut(run);
    case "ended":
      return workEnded(run, event, now);
    case "gone":
      return processGone(run, event, now);
    default:
      return result(run);
  }
}

function blocked(run: AliveRun, { blocker, latest }: EventOf<"blocked">, now: number): Advance {
  run.live.latest ??= latest;
  // A run that we ourselves keep behind an earlier one is not skipped for being late.
  const hasTime = run.began_at !== undefined || now < run.live.deadlines.start_by ||
    blocker.reason === EARLIER_RUN;
  const mayWait = blocker.passes && hasTime;
  return result(mayWait ? waiting(run, blocker, now) : skipped(run, blocker, now));
}

/** A run waits while one of its calls does, and none is at work. */
function followingCalls(run: AliveRun, now: number): RunningRun | WaitingRun {
  const isAtWork = openCalls(run, "running").length > 0;
  const waiter = Object.values(run.live.calls).find((call) => call.state === "waiting");
  return waiter && !isAtWork ? waiting(run, waiter.blocker, now) : running(run, now);
}

function callChanged(run: AliveRun, { id, call }: EventOf<"call">, now: number): Advance {
  const { live } = run;
  const { calls, streaks } = live;
  // The script has gone on, so a call that was left with nothing to continue is of no more use.
  for (const [other, { state, checkpoint }] of Object.entries(calls)) {
    if (state === "left" && !checkpoint) delete calls[other];
  }
  if (!call) {
    delete calls[id];
    return result(followingCalls(run, now));
  }
  calls[id] = call;
  live.works_in = call.checkpoint?.conversation.folder ?? live.works_in;
  if (call.state === "running") {
    forgetTrees(run);
    streaks.refusals = 0;
  }
  if (call.state === "waiting" && streaks.refusals >= MOST_REFUSALS) streaks.loops = true;
  // If the script has ended one call and now waits in another, the alert cannot wait for its end.
  const hasMovedOn = call.state === "waiting" && hasLeftConversation(run);
  const effects = hasMovedOn ? newsOfEndedCall(run) : [];
  return result(followingCalls(run, now), ...effects);
}

/** Corrects, once in a run, the outage's alert, which said that the call would go on by itself. */
function newsOfEndedCall({ job, live }: UnfinishedRun): RunEffect[] {
  if (job === undefined || live.told_of_ended_call) return [];
  live.told_of_ended_call = true;
  return ["call-ended"];
}

/** A call that has not said what it cost may have spent all that was set aside for it. */
function forfeit({ live: { spending } }: AliveRun, call: OpenCall | undefined): void {
  // A call that an agent has made was given all that the run had left: too much to count as spent.
  if (call?.state !== "running" || call.below) return;
  spending.forfeited = plus(spending.forfeited, call.reserved);
}

function invocationEnded(run: AliveRun, event: EventOf<"invocation">, now: number): Advance {
  const { id, record, next } = event;
  const { calls, spending, streaks } = run.live;
  const cost = costOf(record);
  run.cost = plus(run.cost, cost);
  if (cost !== undefined) spending.attempt_cost = exactCost(spending.attempt_cost + cost);
  // An unguarded call may have changed the tree while another waited. That is the run's own work.
  if (!run.live.tree_change) forgetTrees(run);
  streaks.called_at = now;
  if (id !== undefined) {
    if (cost === undefined && record.kind !== "usage-error") forfeit(run, calls[id]);
    if (next) calls[id] = next;
    else delete calls[id];
  }

  const effects: RunEffect[] = [];
  // An outage has its own alert, and a call that goes on has not failed yet.
  const hasFailed = record.kind !== "ok" && !record.circuit && !next;
  if (record.kind === "ok") {
    streaks.refusals = 0;
    streaks.failures = 0;
  } else if (hasFailed) {
    streaks.failures++;
    if (streaks.failures === FAILURES_WORTH_AN_ALERT) effects.push("calls-failing");
  }
  return result(followingCalls(run, now), ...effects);
}

function callRefused(run: AliveRun, event: EventOf<"refused">, now: number): Advance {
  const { id, blocker, gaveUp, couldWait } = event;
  const { live } = run;
  const { streaks } = live;
  const effects: RunEffect[] = [];
  if (id !== undefined) delete live.calls[id];
  if (gaveUp && !streaks.gave_up) {
    streaks.gave_up = true;
    if (run.job !== undefined) effects.push("gave-up");
  }
  if (blocker.reason === "held") live.hold ??= blocker.why;
  if (blocker.reason === IN_CHECKOUT) live.cut_off ??= blocker.why;
  // The rest of a script would take the parked run's half-done work for this call's, and publish it.
  if (blocker.reason === NOT_THE_SAME && !live.command.one_call) live.cut_off ??= blocker.why;

  streaks.refusals++;
  const isSpinning = streaks.refusals > MOST_REFUSALS && !couldWait;
  if (isSpinning && !live.cut_off) {
    live.cut_off = blocker.why ?? `a circuit is open (${blocker.reason})`;
    // A hold, a spent budget and giving up each have an alert of their own.
    if (blocker.passes && !streaks.gave_up) effects.push("cut-off");
  }
  return result(followingCalls(run, now), ...effects);
}

function callGone(run: AliveRun, id: string, now: number): Advance {
  const { calls } = run.live;
  const call: OpenCall | undefined = calls[id];
  if (!call) return result(run);
  forfeit(run, call);
  const wasAtRest = call.state === "waiting" || (call.state !== "running" && call.checkpoint);
  if (wasAtRest) calls[id] = { ...call, state: "left" };
  else delete calls[id];
  return result(followingCalls(run, now));
}

function hasLeftConversation(run: AliveRun): boolean {
  return openCalls(run, "left").some(({ checkpoint }) => checkpoint);
}

function timedOut(run: AliveRun): Advance {
  const effects: RunEffect[] = hasLeftConversation(run) ? ["left-unfinished"] : [];
  for (const [id, { state }] of Object.entries(run.live.calls)) {
    if (state === "left") delete run.live.calls[id];
  }
  return result(run, ...effects);
}

function workEnded(run: AliveRun, event: EventOf<"ended">, now: number): Advance {
  const { outcome, goesOn, signalled } = event;
  const left = openCalls(run, "left").at(0);
  if (left && outcome.state === "deferred" && !run.live.hold) {
    const after = parked(run, left.blocker, now);
    const restarts = run.live.command.scheduled && isSafeToRestart(run);
    // The signal may be from a new firing that is about to continue it. If not, `tick` alerts.
    if (restarts || signalled || run.job === undefined) return result(after);
    after.restart.stranded = true;
    return result(after, ...newsOfEndedCall(after));
  }
  const effects: RunEffect[] = hasLeftConversation(run) ? ["left-unfinished"] : [];
  if (!goesOn) return result(finished(run, outcome, now), ...effects);
  run.live.calls = {};
  run.live.outcome = outcome;
  return result(run, ...effects);
}

/** A call that was between two invocations, provided that no other call was at work. */
function callAtRest(run: AliveRun): OpenCall | undefined {
  if (openCalls(run, "running").length > 0) return undefined;
  return openCalls(run, "waiting", "left").at(0) ??
    openCalls(run, "starting").find(({ checkpoint }) => checkpoint);
}

function vanished(run: AliveRun, { held }: EventOf<"gone">, now: number): Advance {
  const ended = finished(run, { state: "vanished", reason: "it vanished" }, now);
  return held ? result(ended) : result(ended, "vanished");
}

function processGone(run: AliveRun, event: EventOf<"gone">, now: number): Advance {
  const { outcome, command } = run.live;
  if (outcome) return result(finished(run, outcome, now), "then-vanished");
  const blocker = waitOf(run)?.blocker;
  const atRest = callAtRest(run);

  const isJobsWork = run.job !== undefined && run.began_at !== undefined;
  if (isJobsWork) {
    const wasAtRest = atRest !== undefined || run.state === "waiting";
    if (!wasAtRest) return vanished(run, event, now);
    return result(parked(run, blocker ?? atRest?.blocker, now));
  }
  // A run that has not begun is started again only if a scheduler fired it and an outage held it
  // back. A person who started it by hand has seen it end, and work on spare quota is optional.
  const isOwed = command.scheduled && blocker !== undefined && !isForQuota(blocker);
  if (isOwed || atRest?.checkpoint) return result(parked(run, blocker, now));
  return result(skipped(run, blocker ?? { reason: "ended" }, now));
}

// While it is parked

function whileParked(run: ParkedRun, event: RunEvent, now: number): Advance {
  switch (event.type) {
    case "continued":
      return result(continuedBy(run, event.by, now));
    case "superseded":
      return superseded(run, event, now);
    case "committed":
      run.live.commits = event.commits;
      return result(run);
    case "tick":
      return ticked(run, event.canWork, now);
    case "restart":
      return restarted(run, event.succeeded);
    default:
      return result(run);
  }
}

/** The parked run goes on in the process, and under the id, of the firing that has come. */
function continuedBy(old: ParkedRun, by: RunningRun | WaitingRun, now: number): Run {
  const run = structuredClone(by);
  run.at = old.at;
  run.waited = secondsWaited(old, now);
  run.waits = waitsOf(old, now);
  run.waited_for = old.waited_for;
  run.cost = plus(run.cost, old.cost);
  if (old.log) run.earlier_logs = [...old.earlier_logs ?? [], old.log];
  if (old.kept) run.kept = [...old.kept, ...run.kept ?? []];
  if (run.began_at !== undefined) run.began_at = old.began_at ?? run.began_at;
  // The time until now has just been counted as the parked run's wait.
  if (run.state === "waiting") run.wait.since = now;

  const { live } = run;
  live.calls = { ...old.live.calls, ...live.calls };
  live.spending = old.live.spending;
  live.latest = old.live.latest ?? live.latest;
  live.works_in = old.live.works_in ?? live.works_in;
  live.repository.reflog_mark = old.live.repository.reflog_mark ?? live.repository.reflog_mark;
  if (checkpointsOf(old).length > 0) {
    live.deadlines.give_up_at = old.live.deadlines.give_up_at;
    live.left_trees = old.live.left_trees;
  }
  return run;
}

function superseded(run: ParkedRun, event: EventOf<"superseded">, now: number): Advance {
  // A run that never began needs no alert, since the new firing does its work.
  if (run.began_at === undefined) return result(skipped(run, run.wait.blocker, now));
  if (event.held) return result(deferred(run, now));
  return result(deferred(run, now), event.restarted ? "not-the-same" : "superseded");
}

function restarted(run: ParkedRun, succeeded: boolean): Advance {
  run.restart = { stranded: !succeeded };
  return succeeded ? result(run) : result(run, "no-entry");
}

function ticked(run: ParkedRun, canWork: boolean, now: number): Advance {
  if (now > deadlineOf(run)) return result(deferred(run, now), "too-late");
  const { restarted_at, stranded } = run.restart;
  const isRestartLate = restarted_at !== undefined &&
    Math.abs(now - restarted_at) >= RESTART_SECONDS;
  if (!canWork) {
    // The firing that was asked for has been skipped, as for a pause. It is asked for again later.
    if (isRestartLate) run.restart.restarted_at = undefined;
    return result(run);
  }
  if (stranded || run.job === undefined || run.live.tree_change) return result(run);
  if (!run.live.command.scheduled || !isSafeToRestart(run)) {
    run.restart.stranded = true;
    return result(run, "not-restartable");
  }
  if (restarted_at === undefined) {
    run.restart.restarted_at = now;
    return result(run, "restart");
  }
  return isRestartLate ? restarted(run, false) : result(run);
}
