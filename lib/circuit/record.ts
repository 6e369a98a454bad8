// Changes the circuits, and raises the alerts and writes the history that go with that.

import { raise } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { type CutConversation, cutConversations, forgetCuts } from "../db/cut_conversations.ts";
import { database } from "../db/database.ts";
import {
  afterCutOff,
  describePaid,
  isUnderWay,
  paymentsForIncident,
  perJob,
} from "../db/payments.ts";
import { type IncidentRecord, INCIDENTS } from "../db/schema.ts";
import { countSkips } from "../db/totals.ts";
import { alertFor } from "./alerts.ts";
import { circuitStore } from "./file.ts";
import { step } from "./machine.ts";
import {
  type Circuit,
  type CircuitEvent,
  incidentOf,
  keyOf,
  lastsUntilMended,
  type Notice,
  type State,
} from "./state.ts";

/** Events, or how to find them from the state as it is under its lock. */
type CircuitNews = CircuitEvent[] | ((state: State, now: number) => CircuitEvent[]);

/**
 * Puts events through the state machine, and stores the new state and its alerts. The alerts go
 * first: a crash between the two then tells something twice, and never leaves it untold. `cut` is
 * the conversation that has just met the outage, and that is not stored yet.
 */
export async function record(
  settings: Settings,
  news: CircuitNews,
  cut?: CutConversation,
): Promise<State> {
  return (await tryRecord(settings, news, cut)).result;
}

/** Like `record`, and says whether the state was saved. */
export function tryRecord(
  settings: Settings,
  news: CircuitNews,
  cut?: CutConversation,
): Promise<{ result: State; saved: boolean }> {
  let [events, notices]: [CircuitEvent[], Notice[]] = [[], []];
  let state: State;
  return circuitStore(settings).tryUpdate((stored) => {
    events = typeof news === "function" ? news(stored, now()) : news;
    ({ state, notices } = step(stored, events, { now: now(), rules: settings }));
    return Object.assign(stored, state);
  }, (saved) => {
    // A pause or a reset that cannot be saved has not happened. An outage has, and is told anyway.
    if (!saved && events.some(({ type }) => type === "pause" || type === "reset")) return;
    for (const notice of notices) announce(settings, notice, { state, saved, cut });
  });
}

function announce(
  settings: Settings,
  notice: Notice,
  { state, saved, cut }: { state: State; saved: boolean; cut?: CutConversation },
): void {
  const circuit = "circuit" in notice ? notice.circuit : undefined;
  const skips = circuit ? countSkips(settings, incidentOf(circuit)) : [];
  const stored = circuit ? cutConversations(settings, keyOf(circuit), circuit.opened_at) : [];
  const cuts = cut && notice.type === "opened"
    ? [...stored.filter(({ by_hand }) => !by_hand || by_hand !== cut.by_hand), cut]
    : stored;
  const paid = circuit && paidLine(settings, incidentOf(circuit));
  const db = database(settings);
  db.write(() => {
    const alert = alertFor(notice, { state, now: now(), settings, skips, cuts, paid });
    raise(settings, alert, { remembered: saved });
    if (saved && notice.type === "closed") {
      forgetCuts(settings, keyOf(circuit!), circuit!.opened_at);
    }
    if (saved && circuit) INCIDENTS.save(db, incidentRecord(circuit, now(), changeIn(notice)));
  });
}

function paidLine(settings: Settings, incident: string): string | undefined {
  const payments = paymentsForIncident(settings, incident).filter(({ dollars }) => dollars > 0);
  if (payments.length === 0) return undefined;
  const isOver = payments.every((payment) => !isUnderWay(settings, payment));
  // A call that is still on the key leaves it after its step, and its transcript bounds its cost.
  const bounded = payments.map((one) => isUnderWay(settings, one) ? afterCutOff(one) : one);
  const jobs = perJob(bounded);
  const labels = jobs.map(({ label }) => label).join(", ");
  return `Paid on your API key${isOver ? "" : " so far"}: ${describePaid(jobs)}, for ${labels}.`;
}

function changeIn(notice: Notice): IncidentRecord["event"] {
  return notice.type !== "opened" ? "closed" : notice.again ? "changed" : "opened";
}

export function incidentRecord(
  circuit: Circuit,
  at: number,
  event: IncidentRecord["event"] = "opened",
): IncidentRecord {
  const { reason, account, model, opened_at, open_until } = circuit;
  const end = lastsUntilMended(circuit) ? Math.max(at, open_until) : open_until;
  const until = event === "closed" ? Math.min(at, end) : end;
  const incident = incidentOf(circuit);
  return { at, event, incident, reason, account, model: model ?? undefined, opened_at, until };
}
