import { alertFor } from "../alert/circuit_alerts.ts";
import { raise } from "../alert/outbox.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Event, type Notice, step } from "../circuit/machine.ts";
import { type Circuit, incidentOf, type State } from "../circuit/state.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { appendHistory } from "../history/append.ts";
import { readHistory } from "../history/read.ts";

/** Events, or how to find them from the state as it is under its lock. */
type News = Event[] | ((state: State, now: number) => Event[]);

/**
 * Puts events through the state machine, and stores the new state and its alerts. The alerts go
 * first: a crash between the two then tells something twice, and never leaves it untold.
 */
export async function record(settings: Settings, news: News): Promise<State> {
  return (await tryRecord(settings, news)).result;
}

/** Like `record`, and says whether the state was saved. */
export function tryRecord(
  settings: Settings,
  news: News,
): Promise<{ result: State; saved: boolean }> {
  return circuitStore(settings).tryUpdate(async (stored, canSave) => {
    const at = now();
    const events = typeof news === "function" ? news(stored, at) : news;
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
