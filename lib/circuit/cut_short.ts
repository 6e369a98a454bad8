// The conversations that an incident stopped part of the way, which its two alerts tell of.

import type { Circuit, CutShort } from "./state.ts";

/** As many as an alert has room for. */
const MOST_KEPT = 12;

/** Adds one, in place of any earlier word on the same conversation. */
export function keepCutShort(circuit: Circuit, item: CutShort, givesUp = false): void {
  const kept = circuit.cut_short;
  const earlier = kept.find(({ job, command }) => command === item.command && job === item.job) ??
    kept.find(({ job, continues }) => givesUp && continues && job === item.job);
  // One that never got going has nothing to continue by hand.
  const worthTelling = item.steps > 0 || item.continues || !item.command;
  const all = [...kept.filter((other) => other !== earlier), ...worthTelling ? [item] : []];
  if (all.length > MOST_KEPT) {
    // Those that continue by themselves need nobody, so they give way first.
    all.splice(Math.max(0, all.findIndex(({ continues }) => continues)), 1);
    circuit.cut_short_unlisted++;
  }
  circuit.cut_short = all;
}

/** Notes that a conversation has gone on, though the circuit that stopped it is still there. */
export function noteGoneOn({ cut_short }: Circuit, id: string): void {
  const item = cut_short.find(({ command }) => command.includes(id));
  if (item) Object.assign(item, { continues: true, waiter: undefined });
}

/** What is true of them as a circuit closes. A waiter may have died, or have outlasted it after all. */
export function atClosing(items: CutShort[], lives: (pid: number) => boolean): CutShort[] {
  return items.map(({ waiter, ...item }) => {
    if (!waiter) return item;
    const continues = lives(waiter.pid) || (waiter.owed && item.continues);
    return { ...item, continues, kept: false };
  });
}
