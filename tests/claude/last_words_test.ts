import assert from "node:assert/strict";
import { inWords } from "../../lib/claude/last_words.ts";

const assistant = (...content) => ({ type: "assistant", message: { content }, session_id: "s" });
const STEP = assistant({ type: "text", text: "Reading it." }, {
  type: "tool_use",
  name: "Read",
  input: { file_path: "private" },
});
const RETURNED = {
  type: "user",
  message: { content: [{ type: "tool_result", content: "private {" }] },
  session_id: "s",
  tool_use_result: { stdout: "private { ".repeat(500) },
};
const FAILED = { type: "result", subtype: "success", is_error: true, result: "API Error: 500" };
const EVENTS = [{ type: "system", subtype: "init" }, STEP, RETURNED, FAILED];
const lines = (events) => events.map((event) => JSON.stringify(event)).join("\n");

Deno.test("each form of JSON output comes down to Claude's error", () => {
  for (
    const output of [
      lines(EVENTS),
      lines(EVENTS).replaceAll("\n", "\r\n"),
      lines(EVENTS).replace(/^/gm, "12:00:01 "),
      JSON.stringify(FAILED),
      JSON.stringify(EVENTS),
      JSON.stringify(EVENTS).slice(-3000),
      lines(EVENTS).slice(-3000),
      JSON.stringify(EVENTS, null, 2),
      EVENTS.map((event) => JSON.stringify(event, null, 2)).join("\n"),
    ]
  ) assert.equal(inWords(output), "API Error: 500", output);
});

Deno.test("a call with no answer gives its last words and its last tool", () => {
  const words = "Reading it.\n(Claude's last tool was Read.)";
  assert.equal(inWords(lines([STEP, RETURNED]).slice(0, -100)), words);
  const capped = { type: "result", subtype: "error_max_turns", errors: ["Reached 2 turns"] };
  assert.equal(inWords(lines([STEP, RETURNED, capped])), `${words}\nReached 2 turns`);
});

Deno.test("a script's own lines stay, around each call's words", () => {
  const own = '{"type":"report","rows":3}';
  const output = ["start", lines(EVENTS), own, lines([{ ...FAILED, result: "Done." }]), "end"];
  assert.equal(inWords(output.join("\n")), `start\nAPI Error: 500\n${own}\nDone.\nend`);
});

Deno.test("a spread-out value whose start is lost quotes no tool result", () => {
  const output = `${JSON.stringify(EVENTS, null, 2)}\nend`;
  const words = inWords(output.slice(output.indexOf('"content"')));
  assert.deepEqual([words.includes("private"), words.endsWith("end")], [false, true]);
});
