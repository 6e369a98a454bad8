import assert from "node:assert/strict";
import * as said from "../support/replies.ts";
import { tick } from "../../lib/tick/watchdog.ts";
import { inProcess } from "../support/in_process.ts";
import { NEEDS_NTFY, startNtfy } from "../support/ntfy.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

for (
  const [reply, headline, needsYou] of [
    [said.WEEKLY_LIMIT, "Weekly limit: work resumes Wed 05:01", false],
    [said.SESSION_LIMIT, "5-hour limit: work resumes Fri 15:01", false],
    [said.OPUS_LIMIT, "Opus limit: work on opus resumes Wed 05:01", false],
    [said.LOGGED_OUT, "Claude is logged out: work waits until someone logs in", true],
    [said.NO_CREDIT, "Claude has no credit: work waits until someone adds credit", true],
  ]
) {
  e2e(`an alert begins "${headline}", and ends with the documented line`, async (box) => {
    box.claude(reply);
    await box.call();
    const { text, title, ...rest } = JSON.parse(box.webhook.accepted[0].body);
    const same = { source: "claude-quota-guard", level: "warning" };
    assert.deepEqual(rest, { ...same, headline, needs_you: needsYou });
    assert.match(title, /^circuit OPEN \(reason=/);
    assert.ok(text.startsWith(`${needsYou ? "🔴 " : ""}${headline}\n`), text);
    assert.ok(text.endsWith(`\nclaude-quota-guard ${title}\nHost: ${Deno.hostname()}`), text);
    assert.equal(/Work resumes when/.test(text), needsYou);
    assert.doesNotMatch(text, /in 6h/);
  });
}

e2e("a question is its headline, and is quoted only if it is too long for that", async (box) => {
  await box.job("db", "claude-quota-guard ask 'Drop the old orders table?'");
  assert.deepEqual(box.headlines, ["db asks: Drop the old orders table?"]);
  assert.doesNotMatch(box.alerts[0], /^>/m);
  await box.job("db", `claude-quota-guard ask '${"Some background. ".repeat(20)}Go on?'`);
  assert.match(box.alerts[1], /^> Some background.*Go on\?$/m);
});

e2e("a nightly git push that stays broken is told twice, and its silence never", async (box) => {
  await box.shell("git init -q && git remote add origin /nowhere");
  async function night(code) {
    await box.job("notes", `claude -p hi && ${code}`, ["--expect-every", "1d"]);
    await repeat(4, () => (box.now += 6 * said.HOUR, inProcess(box, tick)));
  }
  await night("true");
  await repeat(5, () => night("git push origin HEAD"));
  await runHere(box, ["resume", "notes"]);
  await runHere(box, ["tick"]);
  await night("true");
  assert.deepEqual(box.headlines, ["notes failed: exit 1", "notes keeps failing: exit 1"]);
  assert.deepEqual(box.titles.slice(1), [
    "job notes FAILED 3 times in a row",
    "job notes DEGRADED",
  ]);
});

e2e("the silence of a held job is not told, neither then nor once it is resumed", async (box) => {
  const fire = () => box.job("j", "claude -p hi; false", ["--on-streak=hold", "--degrade-after=1"]);
  await repeat(3, async () => {
    await fire();
    box.now += 20 * said.HOUR;
    await inProcess(box, tick);
  });
  await runHere(box, ["resume", "j"]);
  await runHere(box, ["tick"]);
  assert.deepEqual(box.titles, ["job j HELD"]);
});

e2e("what else a failed run shows is told in the same alert", async (box) => {
  box.claude(said.streamed({ permission_denials: [{ tool_name: "Bash" }] }));
  await box.job("j", `claude -p hi ${said.STREAM_JSON.join(" ")}; exit 3`);
  assert.deepEqual(box.headlines, ["j failed: exit 3"]);
  assertHas(
    box.alerts[0],
    "Also: j was not allowed to use Bash",
    "--allowedTools 'Bash(COMMAND:*)'",
  );
  assert.deepEqual(box.titles, ["job j was DENIED 1 tool: Bash", "job j FAILED"]);
});

for (const guarded of [false, true]) {
  const server = guarded ? "a protected ntfy" : "ntfy";
  e2e(`${server} shows the headline as the title, and what needs a person first`, async (box) => {
    const ntfy = await startNtfy(box, { guarded });
    await box.job("日報", `yes '日本語 😀' | head -n 2000; exit 3`);
    await box.job("日報", "true");
    await runHere(box, ["ask", "Is =?UTF-8?B?YQ==?= text?"]);
    box.claude(said.WEEKLY_LIMIT);
    await box.call();
    const messages = await ntfy.messages();
    assert.deepEqual(messages.map(({ title, priority, tags }) => [title, priority, ...tags]), [
      ["日報 failed: exit 3", 4, "red_circle"],
      ["日報 works again", 3, "white_check_mark"],
      ["Someone asks: Is =?UTF-8?B?YQ==?= text?", 4, "red_circle"],
      ["Weekly limit: work resumes Wed 05:01", 3, "information_source"],
    ]);
    assertHas(messages[0].message, "日本語 😀", "claude-quota-guard job 日報 FAILED");
  }, NEEDS_NTFY);
}
