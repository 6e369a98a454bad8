import { familyOf, isFamily } from "../claude/models.ts";
import type { Reading, Window } from "../claude/usage.ts";
import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { keepCutShort } from "./cut_short.ts";
import { loginFailed, loginWorked } from "./logins.ts";
import {
  type AccountState,
  AUTH,
  blocking,
  type Caller,
  type Circuit,
  covers,
  type CutShort,
  EVERY_ACCOUNT,
  type Gauge,
  incidentOf,
  isOpen,
  keyOf,
  modelName,
  newAccount,
  newCircuit,
  type State,
} from "./state.ts";

/** Printed reset times drop their seconds. */
const RESET_MARGIN = MINUTE;
const LATE_RESET_WAIT = 5 * MINUTE;
const FARTHEST_RESET = 400 * DAY;
const FAILURES_WORTH_TELLING = 5;
const WARN_AT = 0.9;
/** How long an incident or an account is kept with no news of it. */
const FORGET_AFTER = 30 * DAY;

export type Rules = Pick<
  Settings,
  "cooldownSeconds" | "failureThreshold" | "failureWindowSeconds"
>;

/** Something that stops Claude from working, on evidence that is believed. */
export interface Outage {
  reason: string;
  model: string | null;
  resetsAt: number | null;
  detail: string;
}

/** Claude has answered a call, or with `ours` a probe. */
interface Proof {
  caller: Caller;
  startedAt: number;
  ours: boolean;
  inJob: boolean;
  job?: string;
  /** The model that really ran, if that is known. */
  ranOn?: string | null;
  /** False if it may have run on another model than the caller's. */
  modelIsSure?: boolean;
  /** An incident that it is known to have begun after. */
  after?: string;
}

export type Event =
  | ({ type: "answered" } & Proof)
  | { type: "failed"; caller: Caller; counts: boolean; inJob: boolean; detail: string }
  /** A probe has shown that the failure which reached the threshold was no outage. */
  | { type: "excused"; caller: Caller; detail: string }
  | { type: "outage"; caller: Caller; startedAt: number; job?: string; outage: Outage }
  /** For the circuit that stops this caller, if there is one. */
  | { type: "cut-short"; caller: Caller; item: CutShort }
  /** A conversation has stopped waiting for this circuit. */
  | { type: "gave-up"; key: string; item: CutShort }
  /** The probe of one circuit. `unclear` is a network fault or the like. */
  | { type: "probed"; caller: Caller; key: string; result: "answered" | "unclear" | Outage }
  /** A name that was thought to lead to a limited model has been answered. */
  | { type: "freed"; key: string; alias: string }
  | { type: "usage"; account: string; readings: Reading[]; limited: boolean; readAt?: number }
  | { type: "seen"; account: string; name: string; configDir?: string }
  | { type: "pause"; seconds: number; reason: string }
  | { type: "reset" };

export type Ending = "recovered" | "reset" | "narrowed" | "forgotten";

/** What the person must be told. */
export type Notice =
  | { type: "opened"; circuit: Circuit; again: boolean }
  | { type: "closed"; circuit: Circuit; ending: Ending }
  | { type: "failing"; account: string; calls: number; detail: string }
  | { type: "near-limit"; account: string; window: Window; gauge: Gauge };

interface Turn {
  state: State;
  notices: Notice[];
  now: number;
  rules: Rules;
}

/** The state after some events, and what to tell of them. Pure. */
export function step(
  before: State,
  events: Event[],
  { now, rules }: { now: number; rules: Rules },
): { state: State; notices: Notice[] } {
  // The state is plain JSON, and the runtime takes longer to set up structuredClone than to do this.
  const turn: Turn = { state: JSON.parse(JSON.stringify(before)), notices: [], now, rules };
  for (const event of events) apply(turn, event);
  forgetOld(turn);
  return { state: turn.state, notices: turn.notices };
}

export function thresholdReached(state: State, account: string, rules: Rules): boolean {
  return sharing(state, account).flatMap(({ failures }) => failures).length >=
    rules.failureThreshold;
}

/** The account's own record, and that of the failures that the classic guard counted. */
function sharing(state: State, account: string): AccountState[] {
  return [state.accounts[account], state.accounts[EVERY_ACCOUNT]].filter(Boolean);
}

function accountIn({ state }: Turn, id: string): AccountState {
  return state.accounts[id] ??= newAccount(id);
}

function apply(turn: Turn, event: Event): void {
  const { state, now } = turn;
  switch (event.type) {
    case "answered":
      clearFailures(turn, event.caller);
      if (!event.ours) state.last_success = now;
      if (!event.ours && !event.inJob) endStreak(accountIn(turn, event.caller.account));
      loginWorked(accountIn(turn, event.caller.account), event.job);
      return close(turn, "recovered", (circuit) => isEndedBy(circuit, event, now));
    case "failed":
      return countFailure(turn, event);
    case "excused":
      return tellIfFailing(turn, event);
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
    case "cut-short": {
      const [circuit] = blocking(state, event.caller, now);
      return circuit && keepCutShort(circuit, event.item);
    }
    case "gave-up": {
      const circuit = state.circuits.find((circuit) => keyOf(circuit) === event.key);
      return circuit && keepCutShort(circuit, event.item, true);
    }
    case "seen": {
      const seen = { name: event.name, config_dir: event.configDir, seen_at: now };
      Object.assign(accountIn(turn, event.account), seen);
      return;
    }
    case "pause":
      return pause(turn, event);
    case "reset":
      for (const account of Object.values(state.accounts)) {
        account.failures = [];
        endStreak(account);
      }
      return close(turn, "reset", () => true);
  }
}

function isEndedBy(circuit: Circuit, proof: Proof, now: number): boolean {
  if (!isAbout(circuit, proof)) return false;
  const follows = proof.after === incidentOf(circuit);
  if (!isOpen(circuit, now)) return follows || proof.startedAt >= circuit.opened_at;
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

function clearFailures({ state }: Turn, caller: Caller): void {
  for (const account of sharing(state, caller.account)) account.failures = [];
}

function close(turn: Turn, ending: Ending, ends: (circuit: Circuit) => boolean): void {
  const ended = turn.state.circuits.filter(ends);
  turn.state.circuits = turn.state.circuits.filter((circuit) => !ended.includes(circuit));
  for (const circuit of ended) turn.notices.push({ type: "closed", circuit, ending });
}

function countFailure(turn: Turn, event: Event & { type: "failed" }): void {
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
    tellIfFailing(turn, event);
  }
}

function tellIfFailing(turn: Turn, { caller, detail }: { caller: Caller; detail: string }): void {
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

/** The incident that an outage belongs to, if there is one. */
function incidentFor({ state }: Turn, caller: Caller, outage: Outage): Circuit | undefined {
  return state.circuits.find((circuit) =>
    !circuit.manual && circuit.model === outage.model &&
    [caller.account, EVERY_ACCOUNT].includes(circuit.account)
  );
}

function meetOutage(turn: Turn, event: Event & { type: "outage" }): void {
  const { caller, outage, startedAt, job } = event;
  if (outage.reason === AUTH) loginFailed(accountIn(turn, caller.account), job);
  clearFailures(turn, caller);
  endStreak(accountIn(turn, caller.account));
  const known = incidentFor(turn, caller, outage);
  const beganBefore = known &&
    (isOpen(known, turn.now) || (startedAt < known.opened_at && known.opened_at <= turn.now));
  if (beganBefore) coverCaller(known, caller);
  else openOrRenew(turn, caller, outage);
}

function learnFromProbe(turn: Turn, { caller, key, result }: Event & { type: "probed" }): void {
  const circuit = turn.state.circuits.find((circuit) => keyOf(circuit) === key);
  if (!circuit || circuit.manual) return;
  if (result === "answered") {
    clearFailures(turn, caller);
    loginWorked(accountIn(turn, caller.account), undefined);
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
  const heir = narrowed && incidentFor(turn, caller, result);
  if (heir) { for (const item of circuit.cut_short) keepCutShort(heir, item); }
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

function pause(turn: Turn, { seconds, reason }: Event & { type: "pause" }): void {
  const { state, now } = turn;
  const earlier = state.circuits.find((circuit) => circuit.manual && isOpen(circuit, now));
  const opened_at = earlier?.opened_at ?? now;
  const fields = { account: EVERY_ACCOUNT, model: null, reason, opened_at };
  const circuit = { ...newCircuit({ ...fields, open_until: now + seconds }), manual: true };
  circuit.cut_short = earlier?.cut_short ?? [];
  state.circuits = [...state.circuits.filter(({ manual }) => !manual), circuit];
  turn.notices.push({ type: "opened", circuit, again: false });
}

function recordReading(turn: Turn, event: Event & { type: "usage" }, reading: Reading): void {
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
  gauge.warned_until = resetsAt ?? now + (window === "five_hour" ? 5 * HOUR : 7 * DAY);
  // At the limit or past it, the circuit's alert or that of extra usage says it all.
  if (!event.limited && !reading.extra) {
    turn.notices.push({ type: "near-limit", account: event.account, window, gauge });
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
