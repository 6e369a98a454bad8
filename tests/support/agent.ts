// A scripted claude that keeps a transcript, and so can be continued.

import { shellWord } from "../../lib/base/text.ts";
import { SESSION_LIMIT } from "./replies.ts";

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
