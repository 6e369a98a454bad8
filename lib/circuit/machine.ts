// The circuits' state machine: how they open, move and close, and what is to be alerted. Pure.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import { familyOf, isFamily, type Reading, WINDOW_SECONDS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import {
  type AccountState,
  AUTH,
  type Caller,
  type Circuit,
  type CircuitEvent,
  covers,
  type Ending,
  EVERY_ACCOUNT,
  incidentOf,
  isOpen,
  keyOf,
  modelName,
  newAccount,
  newCircuit,
  type Notice,
  type Outage,
  type Proof,
  type State,
} from "./state.ts";

/** How long an incident or an account is kept with no news of it. */
const FORGET_AFTER = 30 * DAY;

/** The state after some events, and what to tell of them. Pure. */
export function step(
  before: State,
  events: CircuitEvent[],
  { now, rules }: { now: number; rules: Rules },
): { state: State; notices: Notice[] } {
  // The state is plain JSON, and the runtime takes longer to set up structuredClone than to do this.
  const turn: Turn = { state: JSON.parse(JSON.stringify(before)), notices: [], now, rules };
  for (const event of events) apply(turn, event);
  forgetOld(turn);
  return { state: turn.state, notices: turn.notices };
}

function apply(turn: Turn, event: CircuitEvent): void {
  const { state, now } = turn;
  switch (event.type) {
    case "answered":
      return learnFromAnswer(turn, event);
    case "failed":
      return countFailure(turn, event);
    case "excused":
      return alertIfFailing(turn, event);
    case "outage":
      return meetOutage(turn, event);
    case "probed":
      return learnFromProbe(turn, event);
    case "freed":
      for (const circuit of state.circuits.filter((circuit) => keyOf(circuit) === event.key)) {
        circuit.aliases = circuit.aliases.filter((alias) => alias !== event.alias);
      }
      return;
    case "usage":
      for (const reading of event.readings) recordReading(turn, event, reading);
      return;
    case "seen": {
      const seen = { name: event.name, config_dir: event.configDir, seen_at: now };
      Object.assign(accountIn(turn, event.account), seen);
      return;
    }
    case "pause":
      return pause(turn, event);
    case "replaced":
      return close(turn, "replaced", (it) => keyOf(it) === event.key && !isOpen(it, now));
    case "reset":
      for (const account of Object.values(state.accounts)) {
        account.failures = [];
        endStreak(account);
      }
      return close(turn, "reset", () => true);
  }
}

function forgetOld(turn: Turn): void {
  const { state, now } = turn;
  close(turn, "forgotten", (circuit) => now - circuit.open_until > FORGET_AFTER);
  for (const [id, account] of Object.entries(state.accounts)) {
    const idle = id === EVERY_ACCOUNT
      ? account.failures.length === 0
      : account.seen_at > 0 && now - account.seen_at > FORGET_AFTER;
    if (idle && !state.circuits.some((circuit) => circuit.account === id)) {
      delete state.accounts[id];
    }
  }
}

export type Rules = Pick<
  Settings,
  "cooldownSeconds" | "failureThreshold" | "failureWindowSeconds"
>;

interface Turn {
  state: State;
  notices: Notice[];
  now: number;
  rules: Rules;
}

function accountIn({ state }: Turn, id: string): AccountState {
  return state.accounts[id] ??= newAccount(id);
}

function close(turn: Turn, ending: Ending, ends: (circuit: Circuit) => boolean): void {
  const ended = turn.state.circuits.filter(ends);
  turn.state.circuits = turn.state.circuits.filter((circuit) => !ended.includes(circuit));
  for (const circuit of ended) turn.notices.push({ type: "closed", circuit, ending });
}

/** Printed reset times drop their seconds. */
const RESET_MARGIN = MINUTE;
const LATE_RESET_WAIT = 5 * MINUTE;
const FARTHEST_RESET = 400 * DAY;
/** An outage that is met this soon after a probe found it over had never ended. */
const RELAPSE_SECONDS = HOUR;

/** The incident that an outage belongs to, if there is one. */
function incidentFor({ state }: Turn, caller: Caller, outage: Outage): Circuit | undefined {
  return state.circuits.find((circuit) =>
    !circuit.manual && circuit.model === outage.model &&
    [caller.account, EVERY_ACCOUNT].includes(circuit.account)
  );
}

function meetOutage(turn: Turn, event: CircuitEvent & { type: "outage" }): void {
  const { caller, outage, startedAt, job } = event;
  if (outage.reason === AUTH) loginFailed(accountIn(turn, caller.account), job);
  clearFailures(turn, caller);
  endStreak(accountIn(turn, caller.account));
  const known = incidentFor(turn, caller, outage);
  // A call that has been at work for long meets the limit now, however early it began.
  const isOldNews = known && !event.progressed && startedAt < known.opened_at &&
    known.opened_at <= turn.now;
  if (known && (isOpen(known, turn.now) || isOldNews)) return coverCaller(known, caller);
  openOrRenew(turn, caller, outage);
  const circuit = incidentFor(turn, caller, outage)!;
  const { key, at = 0 } = accountIn(turn, caller.account).probed_closed ?? {};
  const wasJustClosed = key === keyOf(circuit) && Math.abs(turn.now - at) <= RELAPSE_SECONDS;
  if (!event.progressed && (wasJustClosed || circuit.relapses > 0)) circuit.relapses++;
}

function coverCaller(circuit: Circuit, caller: Caller): void {
  if (!covers(circuit, caller)) circuit.aliases = [...circuit.aliases, modelName(caller.model)];
}

/** The reset to go by. A bare "8am" that is a day from the one that we know is the one that we know. */
function resetOf({ resetsAt }: Outage, known: Circuit | undefined, now: number): number | null {
  if (resetsAt === null || resetsAt > now + FARTHEST_RESET) return null;
  const earlier = known?.resets_at ?? -Infinity;
  const isNear = (at: number): boolean => Math.abs(at - earlier) <= MINUTE;
  // Its date is dropped a day ahead, when it looks just past; once past, it looks a day ahead.
  const same = earlier > now
    ? resetsAt <= now && isNear(resetsAt + DAY)
    : now - earlier < 6 * HOUR && isNear(resetsAt - DAY);
  return same ? earlier : resetsAt;
}

function openOrRenew(turn: Turn, caller: Caller, outage: Outage): void {
  const { now, rules } = turn;
  const { reason, model, detail } = outage;
  const known = incidentFor(turn, caller, outage);
  const resets_at = resetOf(outage, known, now);
  // News with no reset in it leaves the end of an open circuit where it is.
  if (known && isOpen(known, now) && known.reason === reason && resets_at === null) return;

  const open_until = resets_at === null
    ? now + rules.cooldownSeconds
    : resets_at <= now
    ? now + LATE_RESET_WAIT
    : resets_at + RESET_MARGIN;
  // Neither a reset that runs late nor one guess after another is an end that has moved.
  const moved = known && (resets_at !== null || known.resets_at !== null) &&
    (resets_at === null || resets_at !== known.resets_at) &&
    Math.abs(open_until - known.told_until) > HOUR;
  const worthTelling = !known || known.reason !== reason || moved ||
    now - known.open_until > rules.cooldownSeconds;

  const circuit = known ??
    newCircuit({ account: caller.account, model, reason, opened_at: now, open_until });
  if (!known) turn.state.circuits.push(circuit);
  if (known && !isOpen(known, now)) circuit.failed_probes = 0;
  Object.assign(circuit, { reason, open_until, resets_at, detail, probed_at: now });
  circuit.probe_model = caller.model;
  coverCaller(circuit, caller);
  if (!worthTelling) return;
  circuit.told_until = open_until;
  turn.notices.push({ type: "opened", circuit: { ...circuit }, again: known !== undefined });
}

function pause(turn: Turn, { seconds, reason }: CircuitEvent & { type: "pause" }): void {
  const { state, now } = turn;
  const earlier = state.circuits.find((circuit) => circuit.manual && isOpen(circuit, now));
  const opened_at = earlier?.opened_at ?? now;
  const fields = { account: EVERY_ACCOUNT, model: null, reason, opened_at };
  const circuit = { ...newCircuit({ ...fields, open_until: now + seconds }), manual: true };

  state.circuits = [...state.circuits.filter(({ manual }) => !manual), circuit];
  turn.notices.push({ type: "opened", circuit, again: false });
}

function learnFromAnswer(turn: Turn, proof: Proof): void {
  const account = accountIn(turn, proof.caller.account);
  clearFailures(turn, proof.caller);
  if (!proof.ours) turn.state.last_success = turn.now;
  if (!proof.ours && !proof.inJob) endStreak(account);
  loginWorked(account, proof.job);
  if (!proof.ours) delete account.probed_closed;
  close(turn, "recovered", (circuit) => isEndedBy(circuit, proof, turn.now));
}

function isEndedBy(circuit: Circuit, proof: Proof, now: number): boolean {
  if (!isAbout(circuit, proof)) return false;
  const follows = proof.after === incidentOf(circuit);
  if (!isOpen(circuit, now)) {
    return (follows || proof.startedAt >= circuit.opened_at) &&
      !(proof.ours && circuit.relapses > 0);
  }
  // It went past the circuit, as a later turn or a call around the shim does.
  return !circuit.manual && !proof.ours && (follows || proof.startedAt > circuit.probed_at);
}

/** A success on another model, or on one that we are not sure of, says nothing of a model's limit. */
function isAbout(circuit: Circuit, { caller, ranOn, modelIsSure = true }: Proof): boolean {
  const family = familyOf(ranOn);
  if (family && isFamily(circuit.model)) {
    return family === circuit.model && covers(circuit, { ...caller, model: family });
  }
  return (modelIsSure || circuit.model === null) && covers(circuit, caller) ||
    Boolean(ranOn) && covers(circuit, { ...caller, model: ranOn! });
}

function learnFromProbe(
  turn: Turn,
  { caller, key, result }: CircuitEvent & { type: "probed" },
): void {
  const circuit = turn.state.circuits.find((circuit) => keyOf(circuit) === key);
  if (!circuit || circuit.manual) return;
  if (result === "answered") {
    clearFailures(turn, caller);
    const account = accountIn(turn, caller.account);
    loginWorked(account, undefined);
    // Probes have been wrong about this one, so calls may try it, and only their success ends it.
    if (circuit.relapses > 0 && turn.now < (circuit.resets_at ?? Infinity)) {
      return void Object.assign(circuit, {
        open_until: Math.min(circuit.open_until, turn.now),
        probed_at: turn.now,
      });
    }
    account.probed_closed = { key, at: turn.now };
    return close(turn, "recovered", (other) => other === circuit);
  }
  // After the clock has gone back, an end keeps its length and not its date.
  const wentBack = Math.max(0, circuit.opened_at - turn.now);
  for (const time of ["opened_at", "open_until", "told_until"] as const) circuit[time] -= wentBack;
  if (wentBack > 0) circuit.resets_at = null;
  circuit.probed_at = turn.now;
  circuit.failed_probes++;
  if (result === "unclear") return;
  const narrowed = circuit.model === null && result.model !== null;
  if (narrowed) close(turn, "narrowed", (other) => other === circuit);
  openOrRenew(turn, caller, result);
}

const FAILURES_WORTH_TELLING = 5;

export function thresholdReached(state: State, account: string, rules: Rules): boolean {
  return sharing(state, account).flatMap(({ failures }) => failures).length >=
    rules.failureThreshold;
}

/** The account's own record, and that of the failures that the classic guard counted. */
function sharing(state: State, account: string): AccountState[] {
  return [state.accounts[account], state.accounts[EVERY_ACCOUNT]].filter(Boolean);
}

function clearFailures({ state }: Turn, caller: Caller): void {
  for (const account of sharing(state, caller.account)) account.failures = [];
}

function countFailure(turn: Turn, event: CircuitEvent & { type: "failed" }): void {
  const { state, now, rules } = turn;
  if (state.circuits.some((circuit) => isOpen(circuit, now) && covers(circuit, event.caller))) {
    return;
  }
  const own = accountIn(turn, event.caller.account);
  for (const account of sharing(state, event.caller.account)) {
    account.failures = account.failures
      .filter((at) => at <= now && now - at <= rules.failureWindowSeconds);
  }
  if (event.counts) own.failures = [...own.failures, now].slice(-rules.failureThreshold);
  if (!event.inJob) own.failed_in_a_row++;
  // At the threshold a circuit may be about to open, and its alert would say it all.
  if (!event.counts || !thresholdReached(state, event.caller.account, rules)) {
    alertIfFailing(turn, event);
  }
}

function alertIfFailing(
  turn: Turn,
  { caller, detail }: { caller: Caller; detail: string },
): void {
  const own = accountIn(turn, caller.account);
  if (own.failed_in_a_row < FAILURES_WORTH_TELLING || own.told_failing) return;
  own.told_failing = true;
  turn.notices.push({
    type: "failing",
    account: caller.account,
    calls: own.failed_in_a_row,
    detail,
  });
}

function endStreak(account: AccountState): void {
  Object.assign(account, { failed_in_a_row: 0, told_failing: false });
}

// Tells a login that has expired from one that only some job cannot use, as when cron cannot read
// the Keychain. The first failure looks the same either way.

const MOST_JOBS = 50;

/** The login has been found to fail, by this job's call or by one outside any job. */
function loginFailed(account: AccountState, job: string | undefined): void {
  const jobs = account.login_failed_for.map(({ job }) => job).filter((other) => other !== job);
  account.login_failed_for = [...jobs, ...job === undefined ? [] : [job]].slice(-MOST_JOBS)
    .map((job) => ({ job, worked_since: false }));
}

/** The login has worked: for this job's call, or for someone else. */
function loginWorked(account: AccountState, job: string | undefined): void {
  account.login_failed_for = account.login_failed_for.filter((entry) => entry.job !== job)
    .map(({ job }) => ({ job, worked_since: true }));
}

/** Whether the login has worked for others, but not for this job, since it failed for this job. */
export function worksOnlyForOthers(account: AccountState | undefined, job?: string): boolean {
  return account?.login_failed_for.some((entry) => entry.job === job && entry.worked_since) ??
    false;
}

const WARN_AT = 0.9;

function recordReading(
  turn: Turn,
  event: CircuitEvent & { type: "usage" },
  reading: Reading,
): void {
  const { now } = turn;
  const { window, utilization, resetsAt } = reading;
  const { usage } = accountIn(turn, event.account);
  const warned_until = usage[window]?.warned_until ?? 0;
  const gauge = usage[window] = {
    utilization,
    resets_at: resetsAt,
    read_at: event.readAt ?? now,
    warned_until,
  };
  const warned = resetsAt === null ? now < warned_until : resetsAt < warned_until + HOUR;
  if (utilization < WARN_AT || warned) return;
  gauge.warned_until = resetsAt ?? now + WINDOW_SECONDS[window];
  // At the limit or past it, the circuit's alert or that of extra usage says it all.
  if (!event.limited && !reading.extra) {
    turn.notices.push({ type: "near-limit", account: event.account, window, gauge });
  }
}
