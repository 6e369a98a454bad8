// What an invocation cost that was cut off, as by a power cut, before it could write its totals.

import { type CliEvent, numberOf, objectOf } from "./events.ts";
import { exactCost, markEnd, subagentTranscripts, transcriptRows } from "./transcript.ts";

/** Dollars for a million tokens, at the highest prices that Claude Code 2.1.358 knows. */
const HIGHEST_PRICES = {
  input_tokens: 15,
  output_tokens: 75,
  cache_creation_input_tokens: 30,
  cache_read_input_tokens: 1.5,
};

export interface CutOffCost {
  dollars: number;
  /** False if it is only the most that can have been spent. */
  isExact: boolean;
}

interface Reply {
  /** In milliseconds. */
  at: number;
  /** The most that it can have cost. */
  dollars: number;
}

function timeOf(row: CliEvent): number {
  return Date.parse(String(row.timestamp));
}

function highestPriceOf(usage: CliEvent): number {
  return Object.entries(HIGHEST_PRICES)
    .reduce((sum, [name, price]) => sum + (numberOf(usage[name]) ?? 0) * price / 1e6, 0);
}

/** One reply is several rows, of which the last has its whole usage. */
function noteReply(replies: Map<unknown, Reply>, row: CliEvent): void {
  const { id, usage } = objectOf(row.message);
  const dollars = highestPriceOf(objectOf(usage));
  if (row.type === "assistant" && dollars > 0) replies.set(id, { at: timeOf(row), dollars });
}

/** The rows from an invocation's first request on, up to the prompt of any that continues it. */
function* ownRows(transcript: string, offset: number): Generator<CliEvent> {
  let hasAsked = false;
  for (const row of transcriptRows(transcript, { from: offset })) {
    const isNews = objectOf(row.origin).kind === "task-notification";
    if (hasAsked && row.promptSource && !isNews) return;
    hasAsked ||= row.type === "api-request";
    if (hasAsked) yield row;
  }
}

/**
 * A claude with a cap notes before each request what it has used. The replies since the last note
 * are priced by their tokens, and one more request is allowed for, as large as the largest.
 * Undefined if the transcript shows no reply from `offset` on.
 */
export function cutOffCost(transcript: string, offset: number): CutOffCost | undefined {
  const replies = new Map<unknown, Reply>();
  let noted = { dollars: 0, at: 0 };
  let beganAt = Infinity;
  for (const row of ownRows(transcript, offset)) {
    const total = row.type === "cost-state" ? numberOf(row.totalCostUSD) : null;
    if (total !== null) {
      const before = markEnd(transcript, offset).cost;
      return { dollars: exactCost(total >= before ? total - before : total), isExact: true };
    }
    const { type, used } = objectOf(row.attachment);
    if (type === "budget_usd") noted = { dollars: numberOf(used) ?? 0, at: timeOf(row) };
    beganAt = Math.min(beganAt, timeOf(row) || Infinity);
    noteReply(replies, row);
  }
  for (const subagent of subagentTranscripts(transcript)) {
    for (const row of transcriptRows(subagent, {}, ['"usage"'])) {
      if (timeOf(row) >= beganAt) noteReply(replies, row);
    }
  }
  if (replies.size === 0) return undefined;
  const all = [...replies.values()];
  const since = all.filter(({ at }) => !(at < noted.at));
  const unnoted = since.reduce((sum, { dollars }) => sum + dollars, 0);
  const oneMore = Math.max(...all.map(({ dollars }) => dollars));
  return { dollars: exactCost(noted.dollars + unnoted + oneMore), isExact: false };
}
