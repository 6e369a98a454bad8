import assert from "node:assert/strict";
import { NEEDS_NTFY, startNtfy } from "../support/ntfy.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { answering } from "../support/speaking.ts";

const NOTIFY = ["--notify"];

e2e(
  "--notify sends a good run's answer in its lines, redacted, and mentions nobody",
  async (box) => {
    box.claude(answering("Two mails:\n- @bob asks <@1>\n- password=hush1234"));
    await box.job("digest", "claude -p hi > /dev/null; echo noise", NOTIFY);
    assert.deepEqual(box.titles, ["job digest RESULT"]);
    const { text, level, needs_you } = JSON.parse(box.webhook.accepted[0].body);
    assert.deepEqual([level, needs_you], ["info", false]);
    assertHas(
      text.replaceAll("\u200b", ""),
      "digest has run\n> Two mails:\n> - @bob asks <@1>\n> - password=[redacted]\nclaude-quota",
    );
    assert.doesNotMatch(text, /@bob|<@|noise/);
  },
);

e2e("a run with no conversation, or one that fails, sends no result", async (box) => {
  box.claude(answering("Fine"));
  await box.job("poll", "echo nothing new", NOTIFY);
  await box.job("poll", "claude -p hi; exit 1", NOTIFY);
  assert.deepEqual(box.titles, ["job poll FAILED"]);
});

e2e("the result is the command's answer, and not that of its check", async (box) => {
  box.write("reviewer", answering("PASS"));
  box.claude(`case $* in *review*) . ./reviewer; exit;; esac\n${answering("The digest")}`);
  await box.job("j", "claude -p hi", [...NOTIFY, "--check", "claude -p review"]);
  assertHas(box.alerts[0], "> The digest");
  assert.doesNotMatch(box.alerts[0], /PASS/);
});

e2e("with no transcript, the result is what the job printed", async (box) => {
  await box.job("j", "claude -p hi", NOTIFY);
  assertHas(box.alerts[0], "j has run\n> OK\n");
});

e2e("a long answer reaches ntfy by its start, and says how to read the rest", async (box) => {
  const ntfy = await startNtfy(box);
  box.claude(answering(`First line\n${"More of the digest\n".repeat(400)}Last line`));
  await box.job("digest", "claude -p hi", NOTIFY);
  const [{ title, priority, message }] = await ntfy.messages();
  assert.deepEqual([title, priority], ["digest has run", 3]);
  assert.ok(message.startsWith("> First line\n> More") && message.length < 1500, message);
  assertHas(message, "…\nFor the rest, run: claude-quota-guard logs digest\n", "claude --resume");
  assertHas((await box.run(["logs", "digest"])).stdout, "Last line");
}, NEEDS_NTFY);
