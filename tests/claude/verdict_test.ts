import assert from "node:assert/strict";
import * as fc from "fast-check";
import { judge } from "../../lib/claude/verdict.ts";
import { hasRightReset, readCorpus, verdictOf } from "../../scripts/bench/corpus.ts";
import { madeOf, property } from "../support/property.ts";
import { NOW, STREAM_JSON, streamed, WEEKLY_LIMIT, WEEKLY_RESET } from "../support/replies.ts";

const LIMIT = WEEKLY_LIMIT.stdout.trim();

function verdict({ stdout = "", stderr = "", exit = 0 }, args = []) {
  return judge({ args: ["-p", "hi", ...args], code: exit, signal: null, stdout, stderr, now: NOW });
}

Deno.test("every recorded output gets its kind, model and reset", () => {
  const rows = readCorpus(`${import.meta.dirname}/../fixtures/captures.jsonl`);
  assert.ok(rows.length > 100);
  for (const row of rows) {
    const found = verdictOf(row);
    assert.deepEqual([found.kind, found.model], [row.expect.kind, row.expect.model], row.id);
    assert.ok(hasRightReset(row, found), row.id);
  }
});

Deno.test("structured fields come before wording", () => {
  const kindOf = (fields) => verdict(streamed({ is_error: true, ...fields }), STREAM_JSON).kind;
  assert.equal(kindOf({ api_error: "usage_limit_reached", result: "A new wording" }), "quota");
  assert.equal(kindOf({ api_error_status: 529, result: LIMIT }), "overloaded");
  assert.equal(kindOf({ api_error_status: 429, result: "" }), "rate-limited");
  assert.equal(
    kindOf({ is_error: false, subtype: "error_during_execution", result: "" }),
    "unknown",
  );
});

Deno.test("what a tool returned is no evidence, even when the call dies without a result", () => {
  const stdout = `${JSON.stringify({ type: "user", content: `${LIMIT}\nrate limit` })}\n`;
  assert.equal(verdict({ stdout, exit: 1 }, STREAM_JSON).kind, "unknown");
});

Deno.test("an answer in the form of a result is only text unless JSON was asked for", () => {
  const { stdout } = streamed({ is_error: true, api_error: "usage_limit_reached" });
  assert.deepEqual([verdict({ stdout }).kind, verdict({ stdout }).doubtful], ["ok", false]);
});

Deno.test("a limit in the midst of a failed call's text is doubtful", () => {
  const { kind, doubtful } = verdict({ stdout: `The log:\n${LIMIT}\nand so on`, exit: 1 });
  assert.deepEqual([kind, doubtful], ["quota", true]);
});

property("a verbose array is judged the same wherever its start was cut", [
  madeOf('"', "\\", "{", "}", "},{", '"type":"result"'),
  fc.nat(),
], (content, cut) => {
  const start = `[${JSON.stringify({ type: "user", content })}`;
  const info = { status: "rejected", rateLimitType: "seven_day_opus", resetsAt: WEEKLY_RESET };
  const end = [
    { type: "rate_limit_event", rate_limit_info: info },
    { type: "result", is_error: true, api_error_status: 429, total_cost_usd: 2, note: content },
  ].map((event) => `,${JSON.stringify(event)}`).join("");
  const stdout = `${start.slice(cut % start.length)}${end}]\n`;
  const found = verdict({ stdout, exit: 1 }, ["--output-format", "json", "--verbose"]);
  assert.deepEqual([found.kind, found.model, found.resetsAt, found.costUsd], [
    "quota",
    "opus",
    WEEKLY_RESET,
    2,
  ]);
});

const TALK = madeOf(
  LIMIT,
  "\n",
  "API Error: ",
  "401 ",
  "Not logged in",
  "rate limit",
  "resets ",
  "Credit balance is too low",
);

property("no successful answer is an outage, whatever its text", [TALK], (text) => {
  assert.equal(verdict({ stdout: text }).kind, "ok");
  const structured = verdict(streamed({ result: text }), STREAM_JSON);
  assert.deepEqual([structured.kind, structured.doubtful], ["ok", false]);
}, 1000);

property("fields of any type never crash it", [
  fc.dictionary(
    fc.constantFrom(
      "result",
      "errors",
      "subtype",
      "api_error",
      "api_error_status",
      "total_cost_usd",
    ),
    fc.jsonValue(),
  ),
  fc.jsonValue(),
  TALK,
], (fields, rate_limit_info, stderr) => {
  const reply = streamed({ ...fields, is_error: true }, {
    type: "rate_limit_event",
    rate_limit_info,
  });
  assert.notEqual(verdict({ ...reply, stderr }, STREAM_JSON).kind, "ok");
}, 500);

// A pattern that matched slowly would keep this from ever finishing.
Deno.test("a full tail that nearly matches is judged as unknown", () => {
  for (const unit of ["resets ", "You've hit your ", " ", "\\", '"result"}]', "\x1b[", "{", "\n"]) {
    const text = unit.repeat(1_000_000 / unit.length);
    for (const args of [[], STREAM_JSON]) {
      assert.equal(verdict({ stdout: text, stderr: text, exit: 1 }, args).kind, "unknown", unit);
    }
  }
});
