import { type CliEvent, numberOf, objectOf } from "./events.ts";

/** What a result object says of the work behind it. */
export interface Accounting {
  costUsd: number | null;
  /** Input, output and cache tokens together. */
  tokens: number | null;
  /** The tools that were denied, each once. */
  denied: string[];
  turns: number | null;
  sessionId: string | null;
}

const TOKEN_COUNT = /^(input|output|cache_?(read|creation)_?input)_?tokens$/i;

function sumTokens(usages: unknown[]): number | null {
  const counts = usages.flatMap((usage) => Object.entries(objectOf(usage)))
    .flatMap(([name, value]) => TOKEN_COUNT.test(name) ? numberOf(value) ?? [] : []);
  return counts.length > 0 ? counts.reduce((sum, count) => sum + count) : null;
}

export function readAccounting(result: CliEvent = {}): Accounting {
  const denied = [result.permission_denials].flat().map((denial) => objectOf(denial).tool_name);
  return {
    costUsd: numberOf(result.total_cost_usd),
    // Only `modelUsage` includes subagents, and old versions lack it.
    tokens: sumTokens(Object.values(objectOf(result.modelUsage))) ?? sumTokens([result.usage]),
    denied: [...new Set(denied.filter((name) => typeof name === "string"))],
    turns: numberOf(result.num_turns),
    sessionId: typeof result.session_id === "string" ? result.session_id : null,
  };
}
