// Probes: the one way to ask Claude whether it works, and to record the answer.

import { now } from "../base/clock.ts";
import { tryLockOrDoWithout, waitForLock } from "../base/lock.ts";
import { type Account, storedLogin } from "../claude/account.ts";
import { probeForms } from "../claude/own_calls.ts";
import { familyOf } from "../claude/usage.ts";
import type { Verdict } from "../claude/verdict.ts";
import { describeKind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import type { CutConversation } from "../db/cut_conversations.ts";
import { accountName, circuitStore } from "./file.ts";
import { callForOurselves, detailOf, emptyFolder, observations, outageIn } from "./own_call.ts";
import { record } from "./record.ts";
import {
  type Circuit,
  type CircuitEvent,
  DEFAULT_MODEL,
  EVERY_ACCOUNT,
  isProbeDue,
  keyOf,
  type Outage,
  QUOTA,
  type State,
} from "./state.ts";

export const PROBE_SECONDS = 30;

export interface Probe {
  /** `failed` is a fault of the service. `unusable` means that we could not ask, and is no evidence. */
  result: "answered" | "failed" | "unusable" | Outage;
  /** What happened, for a person. */
  detail: string;
  /** To be recorded, whatever the result. */
  observed: CircuitEvent[];
  model: string | null;
  startedAt: number;
  /** Absent if claude could not be run. */
  verdict?: Verdict;
}

/** Asks Claude whether it works, with one tiny call from an empty folder. */
async function probe(
  settings: Settings,
  account: Account,
  { model, seconds }: { model: string | null; seconds: number },
): Promise<Probe> {
  const asked = { model, startedAt: now(), observed: [] };
  using folder = emptyFolder(settings);
  const cwd = folder?.path;
  if (!cwd) return { ...asked, result: "unusable", detail: "there is nowhere to run a probe" };
  let verdict: Verdict | undefined;
  for (const args of probeForms(account, model)) {
    const call = { type: "probe", account, args, cwd, timeoutSeconds: seconds } as const;
    verdict = (await callForOurselves(settings, call))?.verdict;
    if (verdict?.kind !== "usage-error") break;
  }
  if (!verdict) return { ...asked, result: "unusable", detail: "claude cannot be run" };
  return {
    ...asked,
    verdict,
    result: resultOf(verdict),
    detail: detailOf(verdict) || `claude ${describeKind(verdict.kind)}`,
    observed: observations(account, verdict),
  };
}

function resultOf(verdict: Verdict): Probe["result"] {
  const outage = outageIn(verdict);
  if (outage) return outage;
  if (["ok", "max-turns", "empty-answer"].includes(verdict.kind)) return "answered";
  return ["usage-error", "bad-request", "killed"].includes(verdict.kind) ? "unusable" : "failed";
}

/** The lock that one prober holds. A kill releases it. */
export function probeLockPath({ paths }: Settings, key: string): string {
  return paths.lock(`probe-${key.replace(/\W/g, "-").slice(0, 100)}`);
}

/** What a probe shows that was made for some other end: an outage, or proof that Claude works. */
export function newsOf(account: Account, { result, model, startedAt }: Probe): CircuitEvent[] {
  const caller = { account: account.id, model };
  if (typeof result === "object") return [{ type: "outage", caller, startedAt, outage: result }];
  if (result !== "answered") return [];
  return [{ type: "answered", caller, startedAt, ours: true, inJob: true }];
}

export interface ProbeRequest {
  /** One process at a time asks about a topic. */
  topic: string;
  account: Account;
  /** Whether to wait for another process that is asking. Otherwise nothing is asked. */
  wait: boolean;
  /** How long a probe may take, if that is less than usual. */
  seconds?: number;
  /**
   * The models to ask in turn, given the latest state; none if there is no longer a question. With
   * `waited`, another process has just asked.
   */
  models(state: State, waited: boolean): (string | null)[];
  /** Whether to go on to the next model. By default, only if this one could not be asked. */
  asksNext?(found: Probe): boolean;
  /** What to record, besides the probes' own observations. */
  eventsFor(last: Probe, all: Probe[]): CircuitEvent[];
  /** The conversation whose failure has led to this. */
  cut?: CutConversation;
}

export interface Probed {
  state: State;
  /** Absent if nothing was asked: someone else was at it, or had just been. */
  probe?: Probe;
}

/** Locks, reads the state again, probes and records. */
export async function runProbe(settings: Settings, request: ProbeRequest): Promise<Probed> {
  const { account, seconds = PROBE_SECONDS, asksNext = isUnusable } = request;
  const path = probeLockPath(settings, request.topic);
  using first = tryLockOrDoWithout(path);
  // A holder that outlasts its probe is stuck, and must not keep the question from being asked.
  using turn = first || !request.wait
    ? undefined
    : await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined);
  const state = circuitStore(settings).read();
  if (!first && !request.wait) return { state };

  const all: Probe[] = [];
  for (const model of request.models(state, turn !== undefined)) {
    all.push(await probe(settings, account, { model, seconds }));
    if (!asksNext(all.at(-1)!)) break;
  }
  const last = all.at(-1);
  if (!last) return { state };
  const events = [...all.flatMap(({ observed }) => observed), ...request.eventsFor(last, all)];
  return { state: await record(settings, events, request.cut), probe: last };
}

function isUnusable({ result }: Probe): boolean {
  return result === "unusable";
}

/** The account to probe a circuit with, if this process has its credential. */
export function credentialFor(state: State, circuit: Circuit, own: Account): Account | undefined {
  const { account: id } = circuit;
  if (id === own.id || id === EVERY_ACCOUNT) return own;
  return storedLogin(id, accountName(state, id), state.accounts[id]?.config_dir);
}

/** The models that can show whether a circuit should close, the best first. */
function modelsFor({ model, probe_model, reason }: Circuit): (string | null)[] {
  // An answer from another family would prove nothing.
  if (model && reason === QUOTA) return [familyOf(probe_model) === model ? probe_model : model];
  // The call that opened it may have named a model that does not exist.
  return model === null && probe_model !== null ? [probe_model, null] : [probe_model];
}

/** A call that named no model may have met this limit in a subagent, so that is checked once. */
function suspectsDefault({ reason, aliases, failed_probes }: Circuit): boolean {
  return reason === QUOTA && aliases.includes(DEFAULT_MODEL) && failed_probes === 0;
}

interface CircuitProbe {
  key: string;
  account: Account;
  /** Whether to ask though no probe is due, and whether to wait for another process that asks. */
  force?: boolean;
  wait?: boolean;
}

/** Probes one circuit and records the result. */
export function probeCircuit(
  settings: Settings,
  { key, account, force = false, wait = force }: CircuitProbe,
): Promise<Probed> {
  let checksDefault = false;
  return runProbe(settings, {
    topic: key,
    account,
    wait,
    models({ circuits }) {
      const circuit = circuits.find((circuit) => keyOf(circuit) === key);
      if (!circuit || !(force || isProbeDue(circuit, now(), settings.probeSeconds))) return [];
      checksDefault = suspectsDefault(circuit);
      return [...modelsFor(circuit), ...checksDefault ? [null] : []];
    },
    asksNext: ({ result }) => checksDefault ? typeof result === "object" : result === "unusable",
    eventsFor(last, [first]) {
      const { result, model } = checksDefault ? first : last;
      const caller = { account: account.id, model };
      const found = result === "failed" || result === "unusable" ? "unclear" : result;
      const events: CircuitEvent[] = [{ type: "probed", caller, key, result: found }];
      if (checksDefault && last.result === "answered") {
        events.push({ type: "freed", key, alias: DEFAULT_MODEL });
      }
      return events;
    },
  });
}

/** Runs the probes that are due among the circuits that `select` picks from the latest state. */
export async function runDueProbes(
  settings: Settings,
  own: Account,
  select: (state: State) => Circuit[],
): Promise<State> {
  let state = circuitStore(settings).read();
  const tried = new Set<string>();
  while (true) {
    const due = select(state).find((circuit) =>
      !tried.has(keyOf(circuit)) && isProbeDue(circuit, now(), settings.probeSeconds)
    );
    if (!due) return state;
    const [key, account] = [keyOf(due), credentialFor(state, due, own)];
    tried.add(key);
    if (account) ({ state } = await probeCircuit(settings, { key, account }));
  }
}
