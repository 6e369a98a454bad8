import type { Settings } from "../config/settings.ts";
import { Stored } from "./database.ts";

/** Spans of time, as [from, to], in which the machine was asleep or off. */
export type Asleep = [number, number][];

/** What the watchdog remembers from one tick to the next. */
export interface Watch {
  first_tick_at: number;
  ticked_at: number;
  pruned_at: number;
  /** The last tick that found a circuit open, which explains a lack of successes. */
  circuit_open_at: number;
  asleep: Asleep;
  /** Why the last ping did not count, if it did not. */
  ping_failure?: { why: string; wrong_url: boolean };
}

export function watchStore(settings: Settings): Stored<Watch> {
  const never = { first_tick_at: 0, ticked_at: 0, pruned_at: 0, circuit_open_at: 0 };
  return new Stored<Watch>(settings, "watchdog", () => ({ ...never, asleep: [] }));
}
