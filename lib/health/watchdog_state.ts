// What the watchdog remembers from one tick to the next.

import type { Settings } from "../config/settings.ts";
import * as is from "../store/shape.ts";
import { Store } from "../store/store.ts";
import { TICK_SECONDS } from "../schedule/entry.ts";
import type { Asleep } from "../job/lateness.ts";

/** Longer than this between two ticks, and the machine was asleep or off. */
export const LONGEST_TICK_GAP = 3 * TICK_SECONDS;
const NAPS_KEPT = 200;

const time = is.or(is.number, 0);

const watchShape = is.object({
  first_tick_at: time,
  ticked_at: time,
  pruned_at: time,
  /** The last tick that found a circuit open, which explains a lack of successes. */
  circuit_open_at: time,
  asleep: is.array(is.tuple(is.number, is.number)),
  /** When each problem that still lasts was last announced. */
  told: is.record(is.number),
  /** Why the last ping did not count, if it did not. */
  ping_failure: is.optional(is.object({ why: is.string, wrong_url: is.boolean })),
});

export type Watch = ReturnType<typeof watchShape>;

export function watchStore({ paths }: Settings): Store<Watch> {
  return new Store(paths.watchdog, { decode: watchShape });
}

/** What is known after a tick at `now`. Pure. */
export function afterTick(watch: Watch, now: number): Watch {
  const slept = watch.ticked_at > 0 && now - watch.ticked_at > LONGEST_TICK_GAP;
  const nap: Asleep = slept ? [[watch.ticked_at + TICK_SECONDS, now]] : [];
  return {
    ...watch,
    first_tick_at: Math.min(watch.first_tick_at || now, now),
    ticked_at: now,
    asleep: [...watch.asleep.filter(([, end]) => end <= now), ...nap].slice(-NAPS_KEPT),
  };
}
