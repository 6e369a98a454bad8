// A scripted claude that keeps a transcript, and so can be continued.

import { shellWord } from "../../lib/base/text.ts";
import { SESSION_LIMIT } from "./replies.ts";
import { until } from "./sandbox.ts";
import { mayBeWaiting } from "./stored_runs.ts";

const row = (fields) => shellWord(JSON.stringify(fields));

/**
 * Shell code for `box.claude`. Each start takes one step, which adds a line to `steps`, and costs
 * $COST. It then fails while a file `limit` is there, and otherwise says "Done".
 */
export const AGENT = `
for word; do case $before in --session-id | --resume) id=$word ;; esac; before=$word; done
mkdir -p "$HOME/.claude/projects/work"; transcript=$HOME/.claude/projects/work/$id.jsonl
echo "$id" >> steps
echo ${row({ type: "user", message: { content: "hi" } })} >> "$transcript"
echo ${
  row({ type: "assistant", message: { content: [{ type: "tool_use", id: "t", name: "Edit" }] } })
} >> "$transcript"
echo ${row({ type: "user", message: { content: [{ tool_use_id: "t" }] } })} >> "$transcript"
echo '{"type":"cost-state","totalCostUSD":'$(($(grep -c Edit "$transcript") * \${COST:-1}))'}' >> "$transcript"
[ -f limit ] && { printf %s ${shellWord(SESSION_LIMIT.stdout)}; exit 1; }
echo Done
`;

export async function jobsOf(box) {
  return JSON.parse((await box.run(["status", "--json"])).stdout).jobs;
}

/** What a view prints with --json. */
export async function viewOf(box, ...command) {
  return JSON.parse((await box.run([...command, "--json"])).stdout);
}

export async function callsIn(box) {
  return (await viewOf(box, "history")).records.filter(({ type }) => type === "call");
}

export async function untilState(box, state, label) {
  await until(async () => {
    if (state === "waiting" && !mayBeWaiting(box, label)) return false;
    const jobs = await jobsOf(box);
    return jobs.some((job) => job.state === state && (label ?? job.label) === job.label);
  });
}

/** How many calls and runs `status` lists as waiting. */
export async function waitingCount(box) {
  if (!mayBeWaiting(box)) return 0;
  const lines = (await box.run(["status"])).stdout.match(/^ {2}(a call|job) .*waits .*/gm) ?? [];
  return lines.reduce((sum, line) => sum + Number(/\((\d+) calls\)/.exec(line)?.[1] ?? 1), 0);
}
