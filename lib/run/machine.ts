// A run's life. `advance` is the only thing that changes a run. Pure.

import { MINUTE } from "../base/clock.ts";
import { exactCost } from "../claude/transcript.ts";
import { isRestartable } from "../db/runs.ts";
import {
  type Blocker,
  type CallRecord,
  type Checkpoint,
  EARLIER_RUN,
  type LiveRun,
  newId,
  type OpenCall,
  type Outcome,
  type Run,
} from "../db/schema.ts";

/** A script that meets this many refusals in a row is spinning on them. */
export const MOST_REFUSALS = 20;
export const FAILURES_WORTH_AN_ALERT = 5;
/** A scheduler that has been asked starts a job within seconds. */
const RESTART_SECONDS = 4 * MINUTE;
const WAITS_KEPT = 50;

export type RunEvent =
  /** The gate's decisions, before the command has begun. */
  | { type: "blocked"; blocker: Blocker; latest?: string }
  | { type: "admitted"; log?: string; account?: string; reflogMark?: string }
  | { type: "task"; key: string; afterFailure: boolean }
  /** An attempt is about to start its command, and then has, in this process group. */
  | { type: "attempt" }
  | { type: "command"; group: number }
  /** A call has changed its state or, with no `call`, has nothing more to record. */
  | { type: "call"; id: string; call?: OpenCall; repoMark?: string }
  /** With no `next`, that was its call's last invocation. */
  | { type: "invocation"; id?: string; record: CallRecord; next?: OpenCall }
  /** With `couldWait`, the run has time to see this blocker pass. */
  | { type: "refused"; id?: string; blocker: Blocker; gaveUp?: boolean; couldWait?: boolean }
  | { type: "call-gone"; id: string }
  /** A call that was left cannot be continued, and its work starts anew. */
  | { type: "call-dropped"; id: string }
  /** An attempt has had its time, so the calls that it has left are not continued. */
  | { type: "timed-out" }
  /** The work is over. With `goesOn`, its --then follows. */
  | { type: "ended"; outcome: Outcome; goesOn?: boolean }
  /**
   * Its process is gone or going. `held` says that a hold's alert speaks for it, and `unrecorded`
   * that it has begun work which its row does not show.
   */
  | { type: "gone"; held?: boolean; unrecorded?: boolean }
  /** For a parked run: the same call has come again in the run `by`, or something else has. */
  | { type: "continued"; by: Run }
  | { type: "superseded"; restarted?: boolean; held?: boolean }
  | { type: "tick"; canWork: boolean }
  | { type: "restart"; succeeded: boolean }
  | { type: "stop" };

/** What the person must be told of. */
export type RunNews =
  | "gave-up"
  | "cut-off"
  | "calls-failing"
  | "left-unfinished"
  | "vanished"
  | "then-vanished"
  | "not-restartable"
  | "no-entry"
  | "too-late"
  | "superseded"
  | "not-the-same";

export type RunEffect = RunNews | "restart";

export interface Advance {
  run: Run;
  effects: RunEffect[];
}

type Unfinished = Run & { live: LiveRun };

export function newRun(
  fired: Pick<Run, "job" | "at" | "account">,
  live: Omit<LiveRun, "calls" | "refusals" | "failures" | "attempt_cost">,
  id = newId(),
): Run {
  const counts = { refusals: 0, failures: 0, attempt_cost: 0 };
  return { ...fired, id, state: "new", live: { ...live, calls: {}, ...counts } };
}

export function openCalls({ live }: Run, ...states: OpenCall["state"][]): OpenCall[] {
  return Object.values(live?.calls ?? {}).filter(({ state }) => states.includes(state));
}

export function checkpointsOf({ live }: Run): Checkpoint[] {
  return Object.values(live?.calls ?? {}).flatMap(({ checkpoint }) => checkpoint ?? []);
}

/** When it stops waiting: `--catch-up` bounds only the start. */
export function deadlineOf({ began_at, live }: Run): number {
  return (began_at === undefined ? live?.start_by : live?.give_up_at) ?? 0;
}

export function secondsWaited({ waited = 0, live }: Run, now: number): number {
  return waited + Math.max(0, now - (live?.waiting_since ?? now));
}

/** Its waits since it began, with the one that is under way. */
export function waitsOf({ waits, began_at, live }: Run, now: number): Run["waits"] {
  const since = live?.waiting_since ?? now;
  if (began_at === undefined || since >= now) return waits;
  return [...(waits ?? []).slice(1 - WAITS_KEPT), [since, now]];
}

export function isForQuota({ reason }: Blocker): boolean {
  return reason === "no-spare" || reason === "yield";
}

export function advance(before: Run, event: RunEvent, now: number): Advance {
  // What its calls spend as they end still counts, though it has been stopped or parked.
  if (event.type === "invocation" && (!before.live || before.state === "parked")) {
    return stay({ ...before, cost: plus(before.cost, costOf(event.record)) });
  }
  if (!before.live) {
    return stay(event.type === "ended" ? { ...before, commits: event.outcome.commits } : before);
  }
  const run: Unfinished = { ...before, live: { ...before.live, calls: { ...before.live.calls } } };
  if (event.type === "stop") {
    return finish(
      run,
      run.live.outcome ?? { state: "stopped", reason: "by the stop command" },
      now,
    );
  }
  return run.state === "parked" ? whileParked(run, event, now) : whileAlive(run, event, now);
}

function whileAlive(run: Unfinished, event: RunEvent, now: number): Advance {
  const { live } = run;
  switch (event.type) {
    case "blocked": {
      const { blocker, latest } = event;
      if (latest !== undefined) live.latest ??= latest;
      const mayWait = blocker.passes && (now < live.start_by || blocker.reason === EARLIER_RUN);
      return mayWait ? stay(waitFor(run, blocker, now)) : skip(run, blocker, now);
    }
    case "admitted": {
      const { log, account = run.account } = event;
      live.reflog_mark ??= event.reflogMark;
      return stay({ ...waitFor(run, undefined, now), began_at: now, log, account });
    }
    case "task":
      return stay({ ...run, live: { ...live, task: event.key, task_failed: event.afterFailure } });
    case "attempt":
      return stay({
        ...run,
        live: { ...live, attempt_cost: 0, failures: 0, called_at: undefined },
      });
    case "command":
      return stay({ ...run, live: { ...live, group: event.group } });
    case "call":
      return callChanged(run, event, now);
    case "invocation":
      return invocationEnded(run, event, now);
    case "refused":
      return callRefused(run, event, now);
    case "call-gone": {
      const call = live.calls[event.id];
      // An agent's call was given all that the run had left.
      if (call?.state === "running" && !call.below) {
        live.forfeited = plus(live.forfeited, call.reserved);
      }
      const isLeft = call?.state === "waiting" || (call?.state !== "running" && call?.checkpoint);
      if (isLeft) live.calls[event.id] = { ...call, state: "left" };
      else delete live.calls[event.id];
      return afterCalls(run, now);
    }
    case "call-dropped":
      delete live.calls[event.id];
      return stay(run, "left-unfinished");
    case "timed-out":
      return dropLeftCalls(run);
    case "ended":
      return workEnded(run, event, now);
    case "gone":
      return processGone(run, event, now);
    default:
      return stay(run);
  }
}

function whileParked(run: Unfinished, event: RunEvent, now: number): Advance {
  switch (event.type) {
    case "continued":
      return stay(continuedBy(run, event.by as Unfinished, now));
    case "superseded":
      // One that never began is made up for by the firing that takes its place.
      if (run.began_at === undefined) return skip(run, run.live.blocker!, now);
      if (event.held) return defer(run, now);
      return defer(run, now, event.restarted ? "not-the-same" : "superseded");
    case "tick":
      return tickParked(run, event.canWork, now);
    case "restart":
      Object.assign(run.live, { restarted_at: undefined, stranded: !event.succeeded });
      return event.succeeded ? stay(run) : stay(run, "no-entry");
    default:
      return stay(run);
  }
}

function stay(run: Run, ...effects: RunEffect[]): Advance {
  return { run, effects };
}

function plus(sum: number | undefined, amount: number | undefined): number | undefined {
  return amount === undefined ? sum : exactCost((sum ?? 0) + amount);
}

/** A run's budget covers the plan and the key alike. */
function costOf({ cost, paid }: CallRecord): number | undefined {
  return plus(cost, paid);
}

/** With no blocker, it runs. */
function waitFor(run: Unfinished, blocker: Blocker | undefined, now: number): Unfinished {
  const since = run.live.waiting_since;
  return {
    ...run,
    state: blocker ? "waiting" : "running",
    waited: blocker || since === undefined ? run.waited : secondsWaited(run, now),
    waits: blocker ? run.waits : waitsOf(run, now),
    live: { ...run.live, blocker, waiting_since: blocker && (since ?? now) },
  };
}

/** A run waits while a call of it does, and none is at work. */
function afterCalls(run: Unfinished, now: number, ...effects: RunEffect[]): Advance {
  const [waiter] = openCalls(run, "running").length > 0 ? [] : openCalls(run, "waiting");
  return stay(waitFor(run, waiter?.blocker, now), ...effects);
}

function callChanged(
  run: Unfinished,
  { id, call, repoMark }: RunEvent & { type: "call" },
  now: number,
): Advance {
  const { live } = run;
  for (const [other, { state, checkpoint }] of Object.entries(live.calls)) {
    if (state === "left" && !checkpoint) delete live.calls[other];
  }
  if (!call) return delete live.calls[id], afterCalls(run, now);
  live.calls[id] = call;
  live.works_in = call.checkpoint?.conversation.folder ?? live.works_in;
  live.repo_mark = call.state === "running" ? undefined : live.repo_mark ?? repoMark;
  if (call.state === "waiting" && live.refusals >= MOST_REFUSALS) live.loops = true;
  if (call.state === "running") live.refusals = 0;
  return afterCalls(run, now);
}

function invocationEnded(
  run: Unfinished,
  { id = "", record, next }: RunEvent & { type: "invocation" },
  now: number,
): Advance {
  const [{ live }, { kind, circuit }, cost] = [run, record, costOf(record)];
  run.cost = plus(run.cost, cost);
  live.attempt_cost = plus(live.attempt_cost, cost)!;
  Object.assign(live, { repo_mark: undefined, called_at: now });
  if (next) live.calls[id] = next;
  else delete live.calls[id];
  if (kind === "ok") live.refusals = 0;
  // An outage has its own alert, and a call that goes on has not failed yet.
  const counts = kind !== "ok" && !circuit && !next;
  live.failures = kind === "ok" ? 0 : live.failures + Number(counts);
  const isNews = counts && live.failures === FAILURES_WORTH_AN_ALERT;
  return isNews ? afterCalls(run, now, "calls-failing") : afterCalls(run, now);
}

function callRefused(
  run: Unfinished,
  { id = "", blocker, gaveUp, couldWait }: RunEvent & { type: "refused" },
  now: number,
): Advance {
  const { live } = run;
  const effects: RunEffect[] = gaveUp && !live.gave_up && run.job !== undefined ? ["gave-up"] : [];
  delete live.calls[id];
  if (gaveUp) live.gave_up = true;
  if (blocker.reason === "held") live.hold ??= blocker.why;
  if (++live.refusals > MOST_REFUSALS && !couldWait && !live.cut_off) {
    live.cut_off = blocker.why ?? `a circuit is open (${blocker.reason})`;
    // A hold, a spent budget and giving up each have an alert of their own.
    if (blocker.passes && !live.gave_up) effects.push("cut-off");
  }
  return afterCalls(run, now, ...effects);
}

function finish(run: Unfinished, outcome: Outcome, now: number, ...effects: RunEffect[]): Advance {
  const { live: _, ...kept } = waitFor(run, undefined, now);
  const conversation = outcome.conversation ?? checkpointsOf(run)[0]?.conversation;
  return stay({ ...kept, ...outcome, conversation, ended_at: now }, ...effects);
}

function skip(run: Unfinished, { reason, why, incident }: Blocker, now: number): Advance {
  return finish({ ...run, why, incident }, { state: "skipped", reason }, now);
}

function defer(run: Unfinished, now: number, ...effects: RunEffect[]): Advance {
  const { circuit } = run.live.blocker ?? {};
  const reason = "it was ended while it waited for Claude";
  return finish(run, { state: "deferred", reason, circuit }, now, ...effects);
}

function park(run: Unfinished, blocker: Blocker | undefined, now: number): Advance {
  const calls = Object.entries(run.live.calls)
    .flatMap(([id, call]) => call.checkpoint ? [[id, { ...call, state: "left" }]] : []);
  const { live } = waitFor(run, blocker ?? { reason: "claude" }, now);
  return stay({ ...run, state: "parked", live: { ...live, calls: Object.fromEntries(calls) } });
}

function dropLeftCalls(run: Unfinished): Advance {
  const isNews = openCalls(run, "left").some(({ checkpoint }) => checkpoint);
  for (const [id, { state }] of Object.entries(run.live.calls)) {
    if (state === "left") delete run.live.calls[id];
  }
  return isNews ? stay(run, "left-unfinished") : stay(run);
}

function workEnded(
  run: Unfinished,
  { outcome, goesOn }: RunEvent & { type: "ended" },
  now: number,
): Advance {
  const left = openCalls(run, "left");
  if (left.length > 0 && outcome.state === "deferred" && !run.live.hold) {
    return park(run, left[0].blocker, now);
  }
  const effects: RunEffect[] = left.some((call) => call.checkpoint) ? ["left-unfinished"] : [];
  if (!goesOn) return finish(run, outcome, now, ...effects);
  return stay({ ...run, live: { ...run.live, calls: {}, outcome } }, ...effects);
}

function vanish(run: Unfinished, held: boolean | undefined, now: number): Advance {
  const vanished = { state: "vanished", reason: "it vanished" } as const;
  return held ? finish(run, vanished, now) : finish(run, vanished, now, "vanished");
}

function processGone(
  run: Unfinished,
  { held, unrecorded }: RunEvent & { type: "gone" },
  now: number,
): Advance {
  const { outcome, blocker, scheduled } = run.live;
  if (outcome) return finish(run, outcome, now, "then-vanished");
  if (unrecorded) return vanish(run, held, now);
  const [idle] = openCalls(run, "running").length > 0 ? [] : [
    ...openCalls(run, "waiting", "left"),
    ...openCalls(run, "starting").filter(({ checkpoint }) => checkpoint),
  ];
  if (run.began_at === undefined || run.job === undefined) {
    // Nobody misses work that waited only for spare quota, or that a person saw end.
    const isMissed = idle?.checkpoint || (scheduled && blocker && !isForQuota(blocker));
    return isMissed ? park(run, blocker, now) : skip(run, blocker ?? { reason: "ended" }, now);
  }
  if (idle || run.state === "waiting") return park(run, blocker ?? idle.blocker, now);
  return vanish(run, held, now);
}

/** The parked run goes on in the process, and under the id, of the firing that has come. */
function continuedBy(parked: Unfinished, by: Unfinished, now: number): Run {
  const { attempt_cost, repo_mark, give_up_at, forfeited, calls } = parked.live;
  return {
    ...by,
    at: parked.at,
    began_at: by.began_at && (parked.began_at ?? by.began_at),
    waited: secondsWaited(parked, now),
    waits: waitsOf(parked, now),
    cost: plus(by.cost, parked.cost),
    live: {
      ...by.live,
      ...{ attempt_cost, repo_mark, forfeited },
      reflog_mark: parked.live.reflog_mark ?? by.live.reflog_mark,
      give_up_at: checkpointsOf(parked).length > 0 ? give_up_at : by.live.give_up_at,
      latest: parked.live.latest ?? by.live.latest,
      works_in: parked.live.works_in ?? by.live.works_in,
      waiting_since: by.live.waiting_since && now,
      calls: { ...calls, ...by.live.calls },
    },
  };
}

function tickParked(run: Unfinished, canWork: boolean, now: number): Advance {
  const { live } = run;
  if (now > deadlineOf(run)) return defer(run, now, "too-late");
  const isOverdue = Math.abs(now - (live.restarted_at ?? now)) >= RESTART_SECONDS;
  // Its restart was skipped, as for a pause, and is to be made again.
  if (!canWork && isOverdue) return stay({ ...run, live: { ...live, restarted_at: undefined } });
  if (!canWork || live.stranded || run.job === undefined) return stay(run);
  if (!isRestartable(run)) {
    return stay({ ...run, live: { ...live, stranded: true } }, "not-restartable");
  }
  if (live.restarted_at === undefined) {
    return stay({ ...run, live: { ...live, restarted_at: now } }, "restart");
  }
  return isOverdue ? whileParked(run, { type: "restart", succeeded: false }, now) : stay(run);
}
