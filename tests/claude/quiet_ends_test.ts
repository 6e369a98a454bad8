// How a call that exits 0 is judged by the notes and goals in its transcript.

import assert from "node:assert/strict";
import { startOf } from "../../lib/claude/transcript.ts";
import { factsSince } from "../../lib/claude/transcript_facts.ts";
import { judge, judgeTranscript } from "../../lib/claude/verdict.ts";
import { jsonLines, resultEvent } from "../../scripts/bench/events.ts";

const PROMPT = { type: "user", message: { content: "Work" } };
const NEWS = { ...PROMPT, origin: { kind: "task-notification" } };
const ANSWER = { type: "assistant", message: { content: [{ type: "text", text: "Done" }] } };
const note = (usageLimitNote) => ({ ...PROMPT, isMeta: true, usageLimitNote });
const attached = (attachment) => ({ type: "attachment", attachment });
const goal = (fields) => attached({ type: "goal_status", met: false, ...fields });
const SET = goal({ sentinel: true });
const CLEARED = goal({ sentinel: true, met: true });
const checkFailed = (error) =>
  attached({
    type: "hook_non_blocking_error",
    hookEvent: "Stop",
    stderr: `Hook evaluator API error: claude-opus-5-6: ${error}`,
  });
const LIMIT = "You've hit your 5-hour limit · resets 3pm (UTC)";

const TRANSCRIPTS = [
  ["a note to wrap up", [PROMPT, note("wrap_up"), ANSWER], "quota"],
  ["a lifted note", [PROMPT, note("wrap_up"), note("release"), ANSWER], "ok"],
  ["a note after a lifted one", [PROMPT, note("release"), note("wrap_up"), ANSWER], "quota"],
  ["a note, then news of a task", [PROMPT, note("wrap_up"), ANSWER, NEWS, ANSWER], "quota"],
  ["a note about an earlier prompt", [PROMPT, note("wrap_up"), ANSWER, PROMPT, ANSWER], "ok"],
  ["another note to stop", [PROMPT, note("near_limit"), ANSWER], "unfinished"],
  ["a met goal", [SET, PROMPT, ANSWER, goal(), ANSWER, goal({ met: true })], "ok"],
  ["a goal that is not met yet", [SET, PROMPT, ANSWER, goal()], "unfinished"],
  ["a goal that an error has cleared", [SET, PROMPT, ANSWER, CLEARED], "unfinished"],
  ["a goal that its user has cleared", [SET, PROMPT, ANSWER, CLEARED, PROMPT, ANSWER], "ok"],
  ["a goal's check at a limit", [SET, PROMPT, ANSWER, checkFailed(LIMIT)], "quota"],
  [
    "a goal's check at a fault",
    [SET, PROMPT, ANSWER, checkFailed("API Error: 500 Oops")],
    "server",
  ],
  ["the user's own hook at a limit", [PROMPT, ANSWER, checkFailed(LIMIT)], "ok"],
];

for (const [what, rows, kind] of TRANSCRIPTS) {
  Deno.test(`a transcript with ${what} is judged ${kind}`, () => {
    const path = Deno.makeTempFileSync({ suffix: ".jsonl" });
    Deno.writeTextFileSync(path, jsonLines(rows));
    const facts = factsSince(startOf(path));
    Deno.removeSync(path);
    assert.equal(judgeTranscript(facts, 0).kind, kind);
  });
}

const ALLOWANCE = { status: "allowed", rateLimitGraceActive: true, resetsAt: 5000 };

const STREAMS = [
  ["several turns on the allowance", ALLOWANCE, { num_turns: 3 }, "quota"],
  ["one turn on the allowance", ALLOWANCE, { num_turns: 1 }, "ok"],
  ["extra usage behind it", { ...ALLOWANCE, overageStatus: "allowed" }, { num_turns: 3 }, "ok"],
  ["a stop at a set share", {}, { terminal_reason: "five_hour_line_reached" }, "unfinished"],
  ["an ended conversation", {}, { terminal_reason: "conversation_ended" }, "unfinished"],
];

for (const [what, rate_limit_info, fields, kind] of STREAMS) {
  Deno.test(`with no transcript, a stream that shows ${what} is judged ${kind}`, () => {
    const events = [{ type: "rate_limit_event", rate_limit_info }, resultEvent("Done", fields)];
    const args = ["-p", "--output-format", "stream-json"];
    const call = { args, code: 0, signal: null, stdout: jsonLines(events), stderr: "", now: 0 };
    assert.equal(judge(call).kind, kind);
  });
}
