import * as is from "../store/shape.ts";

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

const time = is.or(is.number, 0);

/** A conversation that an outage stopped part of the way. */
const cutShortShape = is.object({
  job: is.optional(is.string),
  steps: is.number,
  /** What continues it by hand. Empty if there is no transcript. */
  command: is.string,
  /** Whether it continues by itself. */
  continues: is.boolean,
  /** Whether, failing that, its job's next firing takes it up. */
  kept: is.optional(is.boolean),
  /** Until it has gone on or given up: its process, and whether a later firing would take it up. */
  waiter: is.optional(is.object({ pid: is.number, owed: is.boolean })),
});

/**
 * One incident. It is open until `open_until`, and is kept after that until Claude is seen to
 * work, so that a limit that is still there is not told twice, and its end is told once.
 */
export const circuitShape = is.object({
  account: is.string,
  /** A limit's family, or for another fault the one name that met it. Null for all models. */
  model: is.nullable(is.string),
  reason: is.string,
  opened_at: is.number,
  open_until: is.number,
  /** The reset that Claude stated, if it did. */
  resets_at: is.nullable(is.number),
  /** Claude's own line, redacted. */
  detail: is.or(is.string, ""),
  /** From `--open`: never probed, never closed early. */
  manual: is.or(is.boolean, false),
  /** Other names that were seen to lead to the limited model, such as `default`. */
  aliases: is.array(is.string),
  probe_model: is.nullable(is.string),
  probed_at: time,
  failed_probes: is.or(is.number, 0),
  /** The end that the person was last told. */
  told_until: time,
  cut_short: is.array(cutShortShape),
  /** How many more there were than the list has room for. */
  cut_short_unlisted: is.or(is.number, 0),
});

const gaugeShape = is.object({
  utilization: is.number,
  resets_at: is.nullable(is.number),
  read_at: is.number,
  /** The end of the last window that was warned of. */
  warned_until: time,
});

export const accountShape = is.object({
  name: is.string,
  config_dir: is.optional(is.string),
  seen_at: time,
  /** When the recent failures that count towards the threshold happened. */
  failures: is.array(is.number),
  /** Failed calls outside any job since the last good one. */
  failed_in_a_row: is.or(is.number, 0),
  told_failing: is.or(is.boolean, false),
  usage: is.record(gaugeShape),
  /** The jobs for which the login has failed, and has not worked since. */
  login_failed_for: is.array(is.object({ job: is.string, worked_since: is.boolean })),
});

export type Circuit = ReturnType<typeof circuitShape>;
export type CutShort = ReturnType<typeof cutShortShape>;
export type Gauge = ReturnType<typeof gaugeShape>;
export type AccountState = ReturnType<typeof accountShape>;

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
  return accountShape({ name });
}

export function newCircuit(
  fields: Pick<Circuit, "account" | "model" | "reason" | "opened_at" | "open_until">,
): Circuit {
  const { opened_at, open_until } = fields;
  return circuitShape({ ...fields, probed_at: opened_at, told_until: open_until });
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
