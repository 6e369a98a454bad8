import { judge } from "../../lib/claude/verdict.ts";

export function readCorpus(path) {
  return Deno.readTextFileSync(path).trim().split("\n").map((line) => JSON.parse(line));
}

export function verdictOf(row) {
  return judge({ ...row, code: row.exit_code, zone: row.tz });
}

/** Whether a verdict has a row's true reset. Printed times drop the seconds. */
export function hasRightReset(row, { resetsAt }) {
  const truth = row.expect.resets_at;
  return truth === null || resetsAt === null
    ? truth === resetsAt
    : truth - resetsAt >= 0 && truth - resetsAt < 60;
}
