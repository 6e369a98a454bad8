import * as fc from "fast-check";
import assert from "node:assert/strict";
import { Abridger, EventTap } from "../../lib/claude/events.ts";
import { judge } from "../../lib/claude/verdict.ts";
import { madeOf, property } from "../support/property.ts";
import { NOW, WEEKLY_LIMIT, WEEKLY_RESET } from "../support/replies.ts";

const LIMIT = WEEKLY_LIMIT.stdout.trim();
const LONG = 'a "quoted" \\ é {line},\n'.repeat(70_000);
const REJECTED = {
  type: "rate_limit_event",
  rate_limit_info: { status: "rejected", rateLimitType: "seven_day", resetsAt: WEEKLY_RESET },
};
const TOOL = { type: "user", content: LONG, is_error: true };

const LAYOUTS = {
  "json": (result) => `${JSON.stringify(result)}\n`,
  "json with no newline": (result) => JSON.stringify(result),
  "a verbose array": (result) => `${JSON.stringify([TOOL, REJECTED, result])}\n`,
  "stream-json": (result) =>
    [REJECTED, TOOL, result].map((e) => `${JSON.stringify(e)}\r\n`).join(""),
  "pretty JSON": (result) => JSON.stringify(result, null, 2),
  "a pretty array": (result) => JSON.stringify([TOOL, REJECTED, result], null, 2),
};

function judged(output, code) {
  const [tap, bytes] = [new EventTap(), new TextEncoder().encode(output)];
  for (let at = 0; at < bytes.length; at += 50_001) tap.push(bytes.subarray(at, at + 50_001));
  const facts = { args: ["-p", "--output-format", "json"], code, signal: null, stderr: "" };
  return judge({ ...facts, stdout: output.slice(-1024 * 1024), events: tap.events(), now: NOW });
}

for (const [layout, print] of Object.entries(LAYOUTS)) {
  Deno.test(`a result of over 1 MiB is judged as ${layout}`, () => {
    const result = (fields) => print({ ...fields, type: "result", total_cost_usd: 2 });
    for (
      const fields of [
        { result: `${LONG}${LIMIT}` },
        { result: LIMIT, permission_denials: [{ tool_name: "Write", tool_input: { LONG } }] },
        { structured_output: Array(200_000).fill("small"), result: LIMIT },
      ]
    ) {
      const { kind, resetsAt, costUsd } = judged(result({ is_error: true, ...fields }), 1);
      assert.deepEqual([kind, resetsAt, costUsd], ["quota", WEEKLY_RESET, 2]);
    }
    assert.equal(judged(result({ is_error: true, result: LONG }), 0).kind, "unknown");
    const good = judged(result({ is_error: false, result: `${LONG}${LIMIT}` }), 0);
    assert.deepEqual([good.kind, good.needsProbe, good.costUsd], ["ok", false, 2]);
  });
}

function abridged(text, size) {
  const [abridger, events] = [new Abridger(), []];
  for (let at = 0; at < text.length; at += size) {
    events.push(...abridger.push(text.slice(at, at + size)));
  }
  return events.map((event) => JSON.parse(event));
}

property("short events come through unchanged, however the stream is split", [
  fc.array(fc.dictionary(fc.string(), fc.jsonValue())),
  fc.integer({ min: 1, max: 9 }),
  fc.constantFrom(0, 2),
], (events, size, indent) => {
  const text = JSON.stringify(events, null, indent);
  assert.deepEqual(abridged(text, size), JSON.parse(text));
});

property("a long string is cut between escapes", [
  madeOf("\\", '"', "\n", "\u0001", " ", "x", "é"),
  fc.integer({ min: 1000, max: 9000 }),
], (unit, size) => {
  const long = `${unit}y`.repeat(20_000 / (unit.length + 1));
  const [event] = abridged(JSON.stringify({ long, after: 1 }), size);
  assert.ok(event.after === 1 && event.long.length < 17_000);
});
