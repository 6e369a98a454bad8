// The conversations that an incident stopped part of the way, which its two alerts tell of.

import type { Circuit, CutShort } from "./state.ts";

/** As many as an alert has room for. */
const MOST_KEPT = 12;

/** Adds one, in place of any earlier word on the same conversation. */
export function keepCutShort(circuit: Circuit, item: CutShort, givesUp = false): void {
  const kept = circuit.cut_short;
  const earlier = kept.find(({ command }) => command === item.command) ??
    kept.find(({ job, continues }) => givesUp && continues && job === item.job);
  // One that never got going has nothing to continue by hand.
  const worthTelling = item.steps > 0 || item.continues;
  const all = [...kept.filter((other) => other !== earlier), ...worthTelling ? [item] : []];
  if (all.length > MOST_KEPT) {
    // Those that continue by themselves need nobody, so they give way first.
    all.splice(Math.max(0, all.findIndex(({ continues }) => continues)), 1);
    circuit.cut_short_unlisted++;
  }
  circuit.cut_short = all;
}
