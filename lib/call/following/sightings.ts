// The claudes that went around the shim, and what a run has spent in all.

import { spendSince } from "../../claude/transcript.ts";
import { entriesOf, type Entry, type Sighting } from "../ledger.ts";

export interface Stray extends Sighting {
  pid: number;
  /** Where the next call in the same conversation starts, and when. */
  next?: { offset: number; at: number };
}

/** One for each process and conversation that no guarded call accounts for. Pure. */
export function straysIn(entries: Entry[]): Stray[] {
  const guarded = new Set(
    entriesOf(entries, "ended").map(({ call, report }) => `${call} ${report.transcript}`),
  );
  const strays: Stray[] = [];
  const latest = new Map<string, Stray>();
  for (const { call, pid, sighting } of entriesOf(entries, "sighted")) {
    const { transcript } = sighting.mark;
    const earlier = latest.get(transcript);
    if (earlier?.pid === pid) continue;
    if (earlier) earlier.next = sighting.mark;
    const stray = { ...sighting, pid };
    latest.set(transcript, stray);
    if (!guarded.has(`${call} ${transcript}`)) strays.push(stray);
  }
  return strays;
}

/** The dollars that the calls which have ended have cost. */
export function spentIn(entries: Entry[]): number {
  return [
    ...entriesOf(entries, "ended").map(({ report }) => report),
    ...straysIn(entries).map(({ mark, next }) => spendSince(mark, next?.offset)),
  ].reduce((sum, { cost = 0 }) => sum + cost, 0);
}
