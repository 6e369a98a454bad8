// Tells of a change in the circuits, and writes it into history.

import { alertFor } from "../alert/circuit_alerts.ts";
import { raise } from "../alert/outbox.ts";
import type { Notice } from "../circuit/events.ts";
import { type Circuit, incidentOf, type State } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { appendHistory } from "../history/append.ts";
import { readHistory } from "../history/read.ts";

/** `state` is that after the change. If it could not be `saved`, the alert is sent all the same. */
export async function tellNotice(
  settings: Settings,
  notice: Notice,
  { state, at, saved }: { state: State; at: number; saved: boolean },
): Promise<void> {
  const skipsDuring = (circuit: Circuit): Map<string, number> => countSkips(settings, circuit);
  const alert = alertFor(notice, { state, now: at, settings, skipsDuring });
  await raise(settings, alert, { remembered: saved });
  if (saved) noteIncident(settings, notice, at);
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
