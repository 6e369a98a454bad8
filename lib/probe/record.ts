import { atClosing } from "../circuit/cut_short.ts";
import { circuitStore } from "../circuit/file.ts";
import type { Event } from "../circuit/events.ts";
import { step } from "../circuit/machine.ts";
import type { State } from "../circuit/state.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { tellNotice } from "./notices.ts";
import { isAlive } from "../process/reaper.ts";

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
      if (notice.type === "closed") {
        notice.circuit.cut_short = atClosing(notice.circuit.cut_short, isAlive);
      }
      await tellNotice(settings, notice, { state, at, saved: canSave });
    }
    return Object.assign(stored, state);
  });
}
