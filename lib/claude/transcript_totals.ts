// What a call has spent, by the running totals in its transcript.

import { statOf } from "../base/files.ts";
import { type CliEvent, numberOf, objectOf } from "./events.ts";
import { transcriptRows } from "./transcript.ts";

/** The totals are the last row that a call writes. */
const TOTALS_BYTES = 64 * 1024;
const TOKEN_COUNTS = [
  "inputTokens",
  "outputTokens",
  "cacheReadInputTokens",
  "cacheCreationInputTokens",
];

/** Where a call starts in its transcript. Claude's totals run on over resumes. */
export interface Mark {
  transcript: string;
  offset: number;
  cost: number;
  tokens: number;
  /** By the real clock, in milliseconds. */
  at: number;
}

export interface Spend {
  cost?: number;
  tokens?: number;
}

/** A sum or difference of costs, without the error that floating point adds. */
export function exactCost(dollars: number): number {
  return Number(dollars.toFixed(9));
}

export function sumOf(usage: CliEvent, names: string[]): number {
  return names.reduce((sum, name) => sum + (numberOf(usage[name]) ?? 0), 0);
}

function totalsIn(path: string, from: number, to: number): Required<Spend> | undefined {
  const span = { from: Math.max(from, to - TOTALS_BYTES), to };
  const row = [...transcriptRows(path, span, ['"cost-state"'])]
    .findLast(({ type }) => type === "cost-state");
  const cost = numberOf(row?.totalCostUSD);
  if (cost === null) return undefined;
  const counts = Object.values(objectOf(row?.modelUsage))
    .map((usage) => sumOf(objectOf(usage), TOKEN_COUNTS));
  return { cost, tokens: counts.reduce((sum, count) => sum + count, 0) };
}

export function startOf(transcript: string): Mark {
  return { transcript, offset: 0, cost: 0, tokens: 0, at: 0 };
}

/** The transcript's end as it is now. */
export function markEnd(transcript: string): Mark {
  const offset = statOf(transcript)?.size ?? 0;
  return { ...startOf(transcript), ...totalsIn(transcript, 0, offset), offset, at: Date.now() };
}

/** What was spent from `mark` on, or up to the offset `to`. */
export function spendSince(mark: Mark, to = statOf(mark.transcript)?.size ?? 0): Spend {
  const totals = totalsIn(mark.transcript, mark.offset, to);
  if (!totals) return {};
  // Totals that have gone down were started afresh.
  if (totals.cost < mark.cost) return totals;
  const cost = exactCost(totals.cost - mark.cost);
  return { cost, tokens: Math.max(0, totals.tokens - mark.tokens) };
}
