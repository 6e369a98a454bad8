// Recorded runs of Claude Code, each with what really happened.

import { judge, type Verdict } from "../../lib/claude/verdict.ts";
import type { Kind } from "../../lib/claude/wordings.ts";
import { ROOT } from "../run.ts";

export const CAPTURES = `${ROOT}/tests/fixtures/captures.jsonl`;

export interface Row {
  args: string[];
  tz: string;
  now: number;
  exit_code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
  /** The model and the reset are given only where the output states them. */
  expect: { kind: Kind; model: string | null; resets_at: number | null };
}

export function readCorpus(path: string = CAPTURES): Row[] {
  return Deno.readTextFileSync(path).trim().split("\n").map((line) => JSON.parse(line));
}

export function verdictOf(row: Row): Verdict {
  return judge({ ...row, code: row.exit_code, zone: row.tz });
}

/** Whether a verdict has a row's true reset. Printed times drop the seconds. */
export function hasRightReset(row: Row, { resetsAt }: Pick<Verdict, "resetsAt">): boolean {
  const truth = row.expect.resets_at;
  return truth === null || resetsAt === null
    ? truth === resetsAt
    : truth - resetsAt >= 0 && truth - resetsAt < 60;
}
