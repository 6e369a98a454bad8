import { alertFor } from "../alert/circuit_alerts.ts";
import { raise } from "../alert/outbox.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Event, type Notice, type Outage, step } from "../circuit/machine.ts";
import { type Circuit, incidentOf, QUOTA, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Verdict } from "../claude/verdict.ts";
import { now } from "../base/clock.ts";
import { redact } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { keepStart } from "../base/text.ts";
import { appendHistory } from "../history/append.ts";
import { readHistory } from "../history/read.ts";

/**
 * Puts events through the state machine, and stores the new state and its alerts. The alerts go
 * first: a crash between the two then tells something twice, and never leaves it untold.
 */
export async function record(settings: Settings, events: Event[]): Promise<State> {
  return (await tryRecord(settings, events)).result;
}

/** Like `record`, and says whether the state was saved. */
export function tryRecord(
  settings: Settings,
  events: Event[],
): Promise<{ result: State; saved: boolean }> {
  return circuitStore(settings).tryUpdate(async (stored, canSave) => {
    const at = now();
    const { state, notices } = step(stored, events, { now: at, rules: settings });
    // A pause or a reset that cannot be saved has not happened. An outage has, and is told anyway.
    const byHand = events.some(({ type }) => type === "pause" || type === "reset");
    for (const notice of canSave || !byHand ? notices : []) {
      const skipsDuring = (circuit: Circuit): Map<string, number> => countSkips(settings, circuit);
      const alert = alertFor(notice, { state, now: at, settings, skipsDuring });
      await raise(settings, alert, { remembered: canSave });
      if (canSave) noteIncident(settings, notice, at);
    }
    return Object.assign(stored, state);
  });
}

function countSkips(settings: Settings, circuit: Circuit): Map<string, number> {
  const skips = new Map<string, number>();
  const anyOf = { incident: incidentOf(circuit) };
  for (const run of [...readHistory(settings, circuit.opened_at, { anyOf })].flat()) {
    if (run.type === "run") skips.set(run.job, (skips.get(run.job) ?? 0) + 1);
  }
  return skips;
}

function noteIncident(settings: Settings, notice: Notice, at: number): void {
  if (notice.type !== "opened" && notice.type !== "closed") return;
  const { reason, account, model, opened_at, open_until } = notice.circuit;
  appendHistory(settings, {
    type: "incident",
    at,
    event: notice.type === "opened" && notice.again ? "changed" : notice.type,
    incident: incidentOf(notice.circuit),
    reason,
    account,
    model: model ?? undefined,
    opened_at,
    until: notice.type === "closed" ? Math.min(at, open_until) : open_until,
  });
}

/** What any call teaches, whatever its verdict: whose it was, and how full the windows are. */
export function observations({ id, name, configDir }: Account, verdict: Verdict): Event[] {
  return [
    { type: "seen", account: id, name, configDir },
    { type: "usage", account: id, readings: verdict.usage, limited: verdict.kind === "quota" },
  ];
}

/** A verdict's line, fit to store. */
export function detailOf({ line }: Verdict): string {
  return line && keepStart(redact(line), 300);
}

/** The outage that a verdict shows or suggests, if any. */
export function outageIn(verdict: Verdict): Outage | undefined {
  const { kind, doubtful, model, resetsAt } = verdict;
  const reason = kind === "quota" || doubtful ? QUOTA : kind;
  if (![QUOTA, "auth", "billing"].includes(reason)) return undefined;
  return { reason, model, resetsAt, detail: detailOf(verdict) };
}
