import assert from "node:assert/strict";
import { cutOffCost } from "../../lib/claude/cut_off_cost.ts";

const PROMPT = { type: "user", promptSource: "sdk" };
const REQUEST = { type: "api-request" };
const used = (dollars) => ({
  type: "attachment",
  attachment: { type: "budget_usd", used: dollars },
});
const totals = (dollars) => ({ type: "cost-state", totalCostUSD: dollars });
/** At the highest price, 1,000 tokens of output cost 7.5 cents. */
const reply = (id, thousands = 1) => (
  { type: "assistant", message: { id, usage: { output_tokens: thousands * 1000 } } }
);

function costOf(rows, { before = [], subagent = [] } = {}) {
  const folder = Deno.makeTempDirSync();
  let second = 0;
  const text = (rows) =>
    rows.map((row) => `${JSON.stringify({ timestamp: new Date(++second * 1000), ...row })}\n`)
      .join("");
  const earlier = text(before);
  Deno.writeTextFileSync(`${folder}/id.jsonl`, earlier + text(rows));
  Deno.mkdirSync(`${folder}/id/subagents`, { recursive: true });
  Deno.writeTextFileSync(`${folder}/id/subagents/agent-a.jsonl`, text(subagent));
  const cost = cutOffCost(`${folder}/id.jsonl`, earlier.length);
  Deno.removeSync(folder, { recursive: true });
  return cost && `${cost.isExact ? "" : "up to "}${cost.dollars}`;
}

const FIRST = [PROMPT, used(0), REQUEST, reply("a")];
const EARLIER = { before: [PROMPT, REQUEST, reply("x", 50), totals(4)] };

const CASES = [
  ["no reply shows nothing", [PROMPT, used(0), REQUEST], undefined],
  ["a reply is priced, with one request more", FIRST, "up to 0.15"],
  ["the rows of one reply count once", [...FIRST, reply("a", 2)], "up to 0.3"],
  ["what claude has noted is taken as it is", [...FIRST, used(0.02), REQUEST], "up to 0.095"],
  ["a subagent's replies count", FIRST, "up to 0.225", { subagent: [reply("s")] }],
  ["an earlier invocation does not", FIRST, "up to 0.15", EARLIER],
  ["nor does a later one", [...FIRST, PROMPT, REQUEST, reply("b", 9), totals(7)], "up to 0.15"],
  ["totals are exact", [...FIRST, totals(4.02)], "0.02", EARLIER],
];

for (const [name, rows, expected, around] of CASES) {
  Deno.test(`a call that was cut off: ${name}`, () => assert.equal(costOf(rows, around), expected));
}
