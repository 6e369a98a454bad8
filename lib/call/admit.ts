// Whether a call may go ahead, by the stored state alone.

import { accountName, circuitStore } from "../circuit/file.ts";
import { isProbeDue, worthProbing } from "../circuit/probe_timing.ts";
import {
  blocking,
  type Circuit,
  EVERY_ACCOUNT,
  keyOf,
  type State,
  usableFallback,
} from "../circuit/state.ts";
import { type Account, currentAccount, storedLogin } from "../claude/account.ts";
import type { Invocation } from "../claude/arguments.ts";
import { now } from "../base/clock.ts";
import { printError } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import { appendHistory, type CallRecord } from "../history/append.ts";
import { JOB, OWN_CALL, RUN } from "../config/markers.ts";

export const REFUSED = 75;

/** A guarded call: whose it is, and the model that it names. */
export interface Request {
  args: string[];
  account: Account;
  model: string | null;
}

/** Whether a call is one that we admit and judge. The others only pass through. */
export function isGuarded({ print, needsQuota }: Invocation): boolean {
  // Without -p, claude is interactive on a terminal and prints anywhere else.
  return needsQuota && (print || !Deno.stdout.isTerminal()) && !Deno.env.get(OWN_CALL);
}

export async function readRequest(args: string[], invocation: Invocation): Promise<Request> {
  const account = await currentAccount(invocation.settings);
  const model = invocation.model || account.env.ANTHROPIC_MODEL ||
    Deno.env.get("ANTHROPIC_MODEL") || account.model;
  return { args, account, model: model || null };
}

export function circuitsAgainst(state: State, { account, model }: Request): Circuit[] {
  return blocking(state, { account: account.id, model }, now());
}

/** The circuit to refuse for, if these circuits stand and none of them wants a probe first. */
export function standing(circuits: Circuit[], { probeSeconds }: Settings): Circuit | undefined {
  const due = worthProbing(circuits).some((circuit) => isProbeDue(circuit, now(), probeSeconds));
  return due ? undefined : circuits[0];
}

/** The account to probe a circuit with, if this process has its credential. */
export function credentialFor(state: State, circuit: Circuit, own: Account): Account | undefined {
  const { account: id } = circuit;
  if (id === own.id || id === EVERY_ACCOUNT) return own;
  return storedLogin(id, accountName(state, id), state.accounts[id]?.config_dir);
}

/** What the stored state makes of a call. It is `unsettled` if a probe or a fallback may let it by. */
export function admitAtOnce(
  settings: Settings,
  request: Request,
): "clear" | "refused" | "unsettled" {
  const state = circuitStore(settings).read();
  const circuits = circuitsAgainst(state, request);
  if (circuits.length === 0) return "clear";
  const circuit = standing(circuits, settings);
  const fallback = { account: request.account.id, model: settings.fallbackModel };
  if (!circuit || usableFallback(state, fallback, now())) return "unsettled";
  refuse(settings, request, circuit);
  return "refused";
}

export function refuse(settings: Settings, request: Request, circuit: Circuit): void {
  const fields = refusalFields(circuit.reason, circuit.open_until, circuit.model);
  printError(`CLAUDE_QUOTA_CIRCUIT_OPEN ${fields}`);
  noteCall(settings, request, { kind: "refused", circuit: keyOf(circuit) });
}

/** The fields that both kinds of refusal line share. */
export function refusalFields(reason: string, until: number, model?: string | null): string {
  const remaining = Math.max(0, Math.ceil(until - now()));
  const fields = `reason=${reason} remaining=${remaining}s${model ? ` model=${model}` : ""}`;
  return fields.replaceAll("\n", " ");
}

export function noteCall(
  settings: Settings,
  { account, model }: Request,
  facts: Pick<CallRecord, "kind"> & Partial<CallRecord>,
): void {
  const [job, run] = [Deno.env.get(JOB), Deno.env.get(RUN)];
  const whose = { account: account.id, model: model ?? undefined, job, run };
  appendHistory(settings, { type: "call", at: now(), ...whose, ...facts });
}
