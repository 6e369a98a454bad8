import assert from "node:assert/strict";
import { shellWord } from "../../lib/base/text.ts";
import { viewOf } from "../support/agent.ts";
import { streamed, WEEKLY_LIMIT } from "../support/replies.ts";
import { makeRepository, sh } from "../support/repository.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { jobsHere, needsHere } from "../support/subcommands.ts";

const TASKS = ["--tasks", "TODO.md", "--then", "touch then"];
const CALL = 'claude -p "$CLAUDE_GUARD_TASK"';
const WORDS = "I could not reach the registry with password=hunter2hunter2.";
const answers = (result) => streamed({ result, total_cost_usd: 0.01 });
const needs = async (box) => (await needsHere(box)).map(({ text }) => text);

/** An agent whose one tool fails or not, and that then says `WORDS`. */
function agent({ toolFails }) {
  const rows = [
    { type: "user", message: { content: "Update the dependencies" } },
    { type: "assistant", message: { content: [{ type: "tool_use", id: "t", name: "Bash" }] } },
    {
      type: "user",
      message: { content: [{ type: "tool_result", tool_use_id: "t", is_error: toolFails }] },
    },
    { type: "assistant", message: { content: [{ type: "text", text: WORDS }] } },
  ];
  return `for word; do [ "$before" = --session-id ] && id=$word; before=$word; done
    mkdir -p ~/.claude/projects/work
    printf '%s\\n' ${rows.map((row) => shellWord(JSON.stringify(row))).join(" ")} \\
      > ~/.claude/projects/work/$id.jsonl
    echo Said`;
}

e2e("NOT DONE makes a task a question, and an answer runs it again", async (box) => {
  box.write("TODO.md", "- [ ] Update\n");
  box.claude(agent({ toolFails: false }));
  box.lastWordsModel(answers("NOT DONE"));
  await repeat(2, async () => assert.equal((await box.job("j", CALL, TASKS)).code, 0));
  assert.deepEqual([box.read("TODO.md"), box.read("then"), box.calls.length], [
    "- [ ] Update\n",
    undefined,
    1,
  ]);
  assert.deepEqual([box.titles, (await jobsHere(box))[0].streak], [["QUESTION from job j"], 0]);
  for (const text of [box.alerts[0], box.read("ASK.md"), ...await needs(box)]) {
    assertHas(text, "Update", "I could not reach the registry");
  }
  assert.doesNotMatch(
    box.alerts[0] + box.read("ASK.md") + box.everythingIn(box.dataDir),
    /hunter2/,
  );

  await box.run(["answer", "1", "Use the mirror"]);
  box.lastWordsModel(answers("DONE"));
  await box.job("j", CALL, TASKS);
  assertHas(box.calls[1].args.join(" "), "could not reach", "replied: Use the mirror");
  assert.deepEqual([box.read("TODO.md"), box.read("then")], ["- [x] Update\n", ""]);
  assertHas((await box.run(["history"])).stdout, "last-words j ok");
  assert.equal((await viewOf(box, "usage")).jobs[0].cost_usd, 0.02);
});

e2e("with no transcript, the last words are what the command printed", async (box) => {
  box.write("TODO.md", "- [ ] Update\n");
  box.claude("echo I gave up");
  box.lastWordsModel(`cat > ${box.work}/asked; echo '{"type":"result","result":"NOT DONE"}'`);
  await box.job("j", `${CALL}; echo '- [x] Update' > TODO.md`, TASKS);
  assertHas(box.read("asked"), "<task>\nUpdate\n", "I gave up");
  assert.equal(box.read("TODO.md"), "- [ ] Update\n");
});

e2e("a limit that the reading meets changes nothing, and opens no circuit", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  box.lastWordsModel(WEEKLY_LIMIT);
  await box.job("j", CALL, TASKS);
  assert.deepEqual([box.read("TODO.md"), box.alerts], ["- [x] one\n- [x] two\n", []]);
  assertHas((await box.run(["logs", "j"])).stdout, "last words were not read");
});

e2e(
  "no model is asked if that is off, or of a task that failed, asked or had no agent",
  async (box) => {
    const fire = (code, options) => {
      box.write("TODO.md", `- [ ] ${code}\n`);
      return box.job("j", code, TASKS, options);
    };
    await fire("echo no agent");
    await fire("claude -p hi; false");
    await fire("claude -p hi; claude-quota-guard ask Why?");
    await fire("claude -p hi", { env: { CLAUDE_GUARD_LAST_WORDS_MODEL: "" } });
    box.write(box.configFile, 'last_words_model = ""\n', 0o600);
    await fire("claude -p hi");
    assert.deepEqual(box.readingsOfLastWords, []);
    await fire("claude -p hi", { env: { CLAUDE_GUARD_LAST_WORDS_MODEL: "sonnet" } });
    assertHas(box.readingsOfLastWords[0].args.join(" "), "--model sonnet");
  },
);

e2e("a job that says NOT DONE is ok, told once, and needs you until a clean run", async (box) => {
  const fire = () => box.job("j", "claude -p hi", ["--then", "echo then"]);
  box.claude(agent({ toolFails: true }));
  box.lastWordsModel(answers("NOT DONE"));
  await fire();
  const { code, stdout } = await fire();
  assert.deepEqual([code, stdout, (await jobsHere(box))[0].last_result], [
    0,
    "Said\nthen\n",
    "ok",
  ]);
  assert.deepEqual(box.titles, ["job j: its agent says that the work is NOT DONE"]);
  assertHas(box.alerts[0], "I could not reach the registry");

  box.lastWordsModel(answers("Perhaps"));
  await fire();
  assertHas((await needs(box))[0], "the work is not done");
  box.claude(agent({ toolFails: false }));
  await fire();
  assert.deepEqual([await needs(box), box.readingsOfLastWords.length], [[], 3]);
});

e2e("in a worktree, work that is NOT DONE is set aside, and does not land", async (box) => {
  await makeRepository(box);
  box.write("TODO.md", "- [ ] Update\n");
  box.claude(`echo half > a; ${agent({ toolFails: true })}`);
  box.lastWordsModel(answers("NOT DONE"));
  const plain = await box.job("plain", "claude -p hi", [
    "--worktree",
    "--land",
    "--then",
    "echo deployed",
  ]);
  assert.doesNotMatch(plain.stdout, /deployed/);
  await box.job("list", CALL, ["--worktree", "--land", "--tasks", "TODO.md"]);
  assert.equal(await sh(box, "git -C ../remote show main:a"), "one");
  assert.equal(box.alerts.length, 2);
  for (const alert of box.alerts) {
    const [, branch] = /set aside on the branch (\S+)/.exec(alert);
    assert.equal(await sh(box, `git show ${branch}:a`), "half");
  }
});
