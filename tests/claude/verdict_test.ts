import assert from "node:assert/strict";
import * as fc from "fast-check";
import { judge, suspectedLimitIn } from "../../lib/claude/verdict.ts";
import { hasRightReset, readCorpus, verdictOf } from "../../scripts/bench/corpus.ts";
import { madeOf, property } from "../support/property.ts";
import { NOW, STREAM_JSON, streamed, WEEKLY_LIMIT, WEEKLY_RESET } from "../support/replies.ts";

const LIMIT = WEEKLY_LIMIT.stdout.trim();

function verdict({ stdout = "", stderr = "", exit = 0, prompt = "hi", ...more }, args = []) {
  const facts = { code: exit, signal: null, stdout, stderr, now: NOW, ...more };
  return judge({ args: ["-p", prompt, ...args], ...facts });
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
  assert.deepEqual([verdict({ stdout }).kind, verdict({ stdout }).needsProbe], ["ok", false]);
});

Deno.test("a limit in the midst of a failed call's text needs a probe", () => {
  const { kind, needsProbe } = verdict({ stdout: `The log:\n${LIMIT}\nand so on`, exit: 1 });
  assert.deepEqual([kind, needsProbe], ["quota", true]);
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
  assert.deepEqual([structured.kind, structured.needsProbe], ["ok", false]);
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

Deno.test("exit 0 is a failure if a slash command was unknown or the answer was empty", () => {
  const UNKNOWN = "Unknown command: /audit\n";
  for (
    const [reply, kind, args] of [
      [{ prompt: "/audit all", stdout: UNKNOWN }, "unknown-command"],
      [{ prompt: "/audit", stdout: "Unknown skill: audit\n" }, "unknown-command"],
      [{ prompt: "/audit", ...streamed({ result: UNKNOWN }) }, "unknown-command", STREAM_JSON],
      [
        { stdout: "It did not run", transcript: { unknownCommand: "audit" }, toolsUsed: 0 },
        "unknown-command",
      ],
      [{ stdout: "Audited", transcript: { unknownCommand: "audit" }, toolsUsed: 3 }, "ok"],
      [{ prompt: "What does it print?", stdout: UNKNOWN }, "ok"],
      [{ prompt: "/audit", stdout: `${UNKNOWN}is what the log says` }, "ok"],
      [{ stdout: "\n", toolsUsed: 0 }, "empty-answer"],
      [{ stdout: "\n", toolsUsed: 1 }, "ok"],
      [{ stdout: "\n" }, "ok"],
      [{ prompt: "/compact", toolsUsed: 0 }, "ok"],
      [streamed({ result: "", num_turns: 1 }), "empty-answer", STREAM_JSON],
      [streamed({ result: "", num_turns: 4 }), "ok", STREAM_JSON],
      [streamed({ result: "", num_turns: 1, structured_output: {} }), "ok", STREAM_JSON],
    ]
  ) assert.equal(verdict(reply, args).kind, kind, JSON.stringify(reply));
});

Deno.test("a refusal is unplaced unless its words are known", () => {
  for (
    const [line, unplaced] of [
      ["API Error: 400 残高が不足しています", true],
      ['API Error: 429 {"error":{"type":"rate_limit_error","message":"Лимит исчерпан"}}', true],
      ["API Error: Server is temporarily limiting requests (not your usage limit) · Agotado", true],
      ["API Error: Request rejected (429) · Rate limit exceeded: free-models-per-day", true],
      ["API Error: Gateway policy forbids this", true],
      ["API Error: Request rejected (429) · Rate limited", false],
      ["API Error: 400 Invalid model name passed in model=opuss", false],
      ["API Error: 503 今日额度已用完. This is a server-side issue, usually temporary", true],
      ["API Error: 500 Internal server error. This is a server-side issue", false],
      ["Prompt is too long", false],
      ["boom", false],
    ]
  ) assert.equal(verdict({ stdout: line, exit: 1 }).unplaced, unplaced, line);
});

Deno.test("an API error that we cannot place is probed wherever it shows", () => {
  const line = "API Error: Gateway policy forbids this";
  const failed = (fields) =>
    streamed({ is_error: true, result: line, ...fields }, {
      type: "assistant",
      error: "server_error",
    });
  assert.ok(verdict({ stderr: line, exit: 1 }).unplaced);
  assert.ok(verdict(failed({}), STREAM_JSON).unplaced);
  assert.ok(verdict(failed({ api_error_status: 503 }), STREAM_JSON).unplaced);
  assert.ok(verdict({ stdout: line }).needsProbe);
});

Deno.test("with no transcript, the output alone shows unfinished work", () => {
  const init = {
    type: "system",
    subtype: "init",
    mcp_servers: [{ name: "a.b", status: "failed" }],
  };
  for (
    const [reply, kind, args = []] of [
      [{ stdout: "UserPromptSubmit operation blocked by hook:\nno" }, "unfinished"],
      [{ stdout: 'Shell command failed for pattern "!`x`"' }, "unfinished"],
      [
        { stdout: "Done", stderr: 'Background tasks still running 1s after (subagent "a")' },
        "unfinished",
      ],
      [{ stdout: "Done", stderr: 'Background tasks still running 1s after (shell "a")' }, "ok"],
      [streamed({ result: "Operation stopped by hook: it says", num_turns: 2 }), "ok", STREAM_JSON],
      [streamed({ terminal_reason: "tool_deferred" }), "unfinished", STREAM_JSON],
      [streamed({ terminal_reason: "stop_hook_prevented" }), "ok", STREAM_JSON],
      [streamed({}), "unfinished", [...STREAM_JSON, "--json-schema", "{}"]],
      [streamed({}, init), "unfinished", [...STREAM_JSON, "--allowedTools", "Read,mcp__a_b__x"]],
      [streamed({}, init), "unfinished", [...STREAM_JSON, "--mcp-config", "/dev/fd/63"]],
      [streamed({}, init), "ok", [...STREAM_JSON, "--allowedTools", "mcp__a_bc"]],
      [streamed({}, init), "ok", [...STREAM_JSON, "--mcp-config", '{"mcpServers":{"c":{}}}']],
    ]
  ) assert.equal(verdict(reply, args).kind, kind, JSON.stringify([reply, args]));
});

Deno.test("input that claude gave up waiting for is warned of", () => {
  const stderr = "Warning: no stdin data received in 3s, proceeding without it.";
  assert.match(verdict({ stdout: "Done", stderr }).warnings[0].text, /without its stdin/);
});

Deno.test("a limit can be on Mythos, or on a model that now needs credits", () => {
  const modelOf = (stdout) => verdict({ stdout, exit: 1 }).model;
  assert.equal(modelOf("You've hit your Mythos limit · resets 8am (UTC)"), "mythos");
  assert.equal(modelOf("Fable 5 now uses usage credits"), "fable");
});

Deno.test("a result's tokens, denied tools and turns are read", () => {
  const { tokens, denied, turns } = verdict(
    streamed({
      usage: { input_tokens: 1 },
      modelUsage: { a: { inputTokens: 10, maxOutputTokens: 9 }, b: { cacheReadInputTokens: 5 } },
      permission_denials: [{ tool_name: "Write" }, { tool_name: "Write" }],
      num_turns: 3,
    }),
    STREAM_JSON,
  );
  assert.deepEqual([tokens, denied, turns], [15, ["Write"], 3]);
});

Deno.test("the line of a failure holds no part of a secret", () => {
  const body = Array(26).fill("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj");
  const stderr = ["-----BEGIN PRIVATE KEY-----", ...body].join("\n");
  assert.doesNotMatch(verdict({ stderr, exit: 1 }).line, /MIIE/);
});

Deno.test("a script's output is suspect if it passes on a limit message", () => {
  for (const output of [`${LIMIT}\nfailed`, `summary: ${LIMIT}`, JSON.stringify({ text: LIMIT })]) {
    assert.equal(suspectedLimitIn(output).line, LIMIT);
  }
  assert.equal(suspectedLimitIn("GitHub: API rate limit exceeded"), undefined);
});
