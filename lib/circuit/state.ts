import * as v from "valibot";
import { MINUTE } from "../base/clock.ts";
import type { Reading, Window } from "../claude/usage.ts";
import { needsAnAdmin } from "../claude/wordings.ts";

/** The account of a circuit that stops every account: one from `--open` or the classic guard. */
export const EVERY_ACCOUNT = "*";
/** Stands for the model of a call that names none. */
export const DEFAULT_MODEL = "default";

export const QUOTA = "quota-message";
export const REPEATED = "repeated-exit-1";
export const AUTH = "auth";
export const BILLING = "billing";
/** The service refuses every request, in words that we do not know. */
export const API_ERROR = "api-error";

const zero = v.nullish(v.number(), 0);

/**
 * One incident. It is open until `open_until`, and is kept after that until Claude is seen to
 * work, so that a limit that is still there is not told twice, and its end is told once.
 */
export const circuitShape = v.looseObject({
  account: v.string(),
  /** A limit's family, or for another fault the one name that met it. Null for all models. */
  model: v.nullish(v.string(), null),
  reason: v.string(),
  opened_at: v.number(),
  open_until: v.number(),
  /** The reset that Claude stated, if it did. */
  resets_at: v.nullish(v.number(), null),
  /** Claude's own line, redacted. */
  detail: v.nullish(v.string(), ""),
  /** From `--open`: never probed, never closed early. */
  manual: v.nullish(v.boolean(), false),
  /** Other names that were seen to lead to the limited model, such as `default`. */
  aliases: v.optional(v.array(v.string()), () => []),
  probe_model: v.nullish(v.string(), null),
  probed_at: zero,
  failed_probes: zero,
  /** The end that the person was last told. */
  told_until: zero,
  /** How often a call has met it again at once, after a probe had found it over. */
  relapses: zero,
});

const gaugeShape = v.looseObject({
  utilization: v.number(),
  resets_at: v.nullish(v.number(), null),
  read_at: v.number(),
  /** The end of the last window that was warned of. */
  warned_until: zero,
});

export const accountShape = v.looseObject({
  name: v.string(),
  config_dir: v.optional(v.string()),
  seen_at: zero,
  /** When the recent failures that count towards the threshold happened. */
  failures: v.optional(v.array(v.number()), () => []),
  /** Failed calls outside any job since the last good one. */
  failed_in_a_row: zero,
  told_failing: v.nullish(v.boolean(), false),
  usage: v.optional(v.record(v.string(), gaugeShape), () => ({})),
  /** The circuit that a probe last closed, until a call has shown whether it was right. */
  probed_closed: v.optional(v.object({ key: v.string(), at: v.number() })),
  /** The jobs for which the login has failed, and has not worked since. */
  login_failed_for: v.optional(
    v.array(v.looseObject({ job: v.string(), worked_since: v.boolean() })),
    () => [],
  ),
});

export type Circuit = v.InferOutput<typeof circuitShape>;

export type StoredGauge = v.InferOutput<typeof gaugeShape>;
export type AccountState = v.InferOutput<typeof accountShape>;

export interface State {
  last_success: number;
  circuits: Circuit[];
  accounts: Record<string, AccountState>;
  /** Keys that someone else put in the file. */
  unknown: Record<string, unknown>;
}

/** Whose call it is, and the model that it names. */
export interface Caller {
  account: string;
  model: string | null;
}

export function newAccount(name: string): AccountState {
  return v.parse(accountShape, { name });
}

export function newCircuit(
  fields: Pick<Circuit, "account" | "model" | "reason" | "opened_at" | "open_until">,
): Circuit {
  const { opened_at, open_until } = fields;
  return v.parse(circuitShape, { ...fields, probed_at: opened_at, told_until: open_until });
}

/** What a circuit stops. There is one circuit at most for each key. */
export function keyOf({ manual, account, model }: Circuit): string {
  return manual ? "manual" : `${account}/${model ?? "all"}`;
}

/** Tells this incident from earlier ones with the same key. */
export function incidentOf(circuit: Circuit): string {
  return `${keyOf(circuit)}@${circuit.opened_at}`;
}

export function isOpen(circuit: Circuit, now: number): boolean {
  return circuit.open_until > now;
}

/** Whether only a person can end its cause, which therefore lasts after the circuit's time is over. */
export function lastsUntilMended({ manual, reason, detail, resets_at }: Circuit): boolean {
  if (manual || resets_at !== null) return false;
  return reason === AUTH || reason === BILLING || (reason === QUOTA && needsAnAdmin(detail));
}

/** Whether its cause is still there, for all that we know. */
export function isOngoing(circuit: Circuit, now: number): boolean {
  return isOpen(circuit, now) || lastsUntilMended(circuit);
}

export function modelName(model: string | null): string {
  return model?.toLowerCase() ?? DEFAULT_MODEL;
}

export function covers(circuit: Circuit, caller: Caller): boolean {
  if (circuit.account !== EVERY_ACCOUNT && circuit.account !== caller.account) return false;
  const name = modelName(caller.model);
  return circuit.model === null || circuit.aliases.includes(name) ||
    name.split(/[^a-z]+/).includes(circuit.model);
}

/** The open circuits, the one that ends last first. */
export function openCircuits(state: State, now: number): Circuit[] {
  return state.circuits.filter((circuit) => isOpen(circuit, now))
    .sort((a, b) => b.open_until - a.open_until);
}

/** The open circuits that stop this caller, the one that ends last first. */
export function blocking(state: State, caller: Caller, now: number): Circuit[] {
  return openCircuits(state, now).filter((circuit) => covers(circuit, caller));
}

/** The fallback model, if there is one and no circuit stops it. */
export function usableFallback(
  state: State,
  { account, model }: { account: string; model: string | undefined },
  now: number,
): string | undefined {
  return model && blocking(state, { account, model }, now).length === 0 ? model : undefined;
}

// What the state machine is told, and what it has to tell.

/** Something that stops Claude from working, on evidence that is believed. */
export interface Outage {
  reason: string;
  model: string | null;
  resetsAt: number | null;
  detail: string;
}

/** Claude has answered a call, or with `ours` a probe. */
export interface Proof {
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

export type CircuitEvent =
  | ({ type: "answered" } & Proof)
  | { type: "failed"; caller: Caller; counts: boolean; inJob: boolean; detail: string }
  /** A probe has shown that the failure which reached the threshold was no outage. */
  | { type: "excused"; caller: Caller; detail: string }
  | {
    type: "outage";
    caller: Caller;
    startedAt: number;
    job?: string;
    outage: Outage;
    /** The call had been answered before it met this. */
    progressed?: boolean;
  }
  /** The probe of one circuit. `unclear` is a network fault or the like. */
  | { type: "probed"; caller: Caller; key: string; result: "answered" | "unclear" | Outage }
  /** A name that was thought to lead to a limited model has been answered. */
  | { type: "freed"; key: string; alias: string }
  | { type: "usage"; account: string; readings: Reading[]; limited: boolean; readAt?: number }
  | { type: "seen"; account: string; name: string; configDir?: string }
  | { type: "pause"; seconds: number; reason: string }
  /** All that used a failed login or key now works with another. */
  | { type: "replaced"; key: string }
  | { type: "reset" };

export type Ending = "recovered" | "reset" | "narrowed" | "replaced" | "forgotten";

/** What the person must be told. */
export type Notice =
  | { type: "opened"; circuit: Circuit; again: boolean }
  | { type: "closed"; circuit: Circuit; ending: Ending }
  | { type: "failing"; account: string; calls: number; detail: string }
  | { type: "near-limit"; account: string; window: Window; gauge: StoredGauge };

const MOST_DOUBLINGS = 4;

/** When the circuit is next to be probed. Infinity if never. */
export function nextProbe(circuit: Circuit, now: number, probeSeconds: number): number {
  if (circuit.manual || probeSeconds === 0) return Infinity;
  const clockWentBack = now < circuit.probed_at - 5;
  if (clockWentBack) return now;
  const backOff = Math.min(MINUTE * 2 ** circuit.failed_probes, 5 * MINUTE);
  const interval = circuit.reason === QUOTA ? probeSeconds : backOff;
  return circuit.probed_at + interval * 2 ** Math.min(circuit.relapses, MOST_DOUBLINGS);
}

export function isProbeDue(circuit: Circuit, now: number, probeSeconds: number): boolean {
  return nextProbe(circuit, now, probeSeconds) <= now;
}

/**
 * Of the circuits in a caller's way, those worth a probe. A manual pause makes every probe moot,
 * and a circuit on all models makes moot the probe of one.
 */
export function worthProbing(circuits: Circuit[]): Circuit[] {
  if (circuits.some(({ manual }) => manual)) return [];
  const wide = circuits.filter(({ model }) => model === null);
  return wide.length > 0 ? wide : circuits;
}
