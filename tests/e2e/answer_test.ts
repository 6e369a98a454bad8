import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";

const OPTIONS = ["--tasks", "TODO.md", "--then", "echo then"];
/** Asks about each task that starts with "drop", until it has been answered. */
const AGENT = `case $CLAUDE_GUARD_TASK in
  drop*asked*) echo "$CLAUDE_GUARD_TASK" ;;
  drop*) claude-quota-guard ask "Is it safe?" > /dev/null; echo asked ;;
  *) echo "$CLAUDE_GUARD_TASK" ;;
esac`;
const fire = (box, code = AGENT) => box.job("j", code, OPTIONS);
const edit = (box, change) => box.write("ASK.md", change(box.read("ASK.md")));

e2e("a task that asks waits, and runs again with the question and the reply", async (box) => {
  box.write("TODO.md", "- [ ] drop it\n- [ ] other\n");
  assert.equal((await fire(box)).stdout, "asked\nother\n");
  const { code, stdout } = await fire(box);
  assert.deepEqual([code, stdout, box.titles], [0, "", ["QUESTION from job j"]]);
  assert.equal(box.read("TODO.md"), "- [ ] drop it\n- [x] other\n");
  assertHas(box.alerts[0], 'claude-quota-guard answer 1 "your reply"', "drop it");

  assertHas((await box.run(["answer"], { cwd: "/" })).stdout, "1. (j) Is it safe?");
  const reply = "-- Yes, $& 是\n- [ ] dump first";
  assert.equal((await box.run(["answer", "1", reply], { cwd: "/" })).code, 0);
  assert.match(box.read("ASK.md"), /^- \[x\] .*Is it safe\?\n.*\n {2}Answer: -- Yes/m);
  assert.equal((await box.run(["answer"])).stdout, "No question is open.\n");
  assertHas((await fire(box)).stdout, "drop it\n", "Is it safe?", `${reply}\nthen\n`);
  assert.equal(box.read("TODO.md"), "- [x] drop it\n- [x] other\n");
});

for (
  const [what, change, told] of [
    ["indented under it", (text) => `${text}  Go on\n`, "replied: Go on"],
    ["at the margin after a blank line", (text) => `${text}\nGo on`, "replied: Go on"],
    ["as a quotation", (text) => text.replace("safe?\n", "safe?\n  > Go on\n"), "Go on"],
    ["with CRLF", (text) => `\ufeff${text}  Go on\n`.replaceAll("\n", "\r\n"), "replied: Go on\n"],
    ["on its ticked line", (text) => text.replace(/\[ \](.*)/, "[X]$1 Go on"), "safe? Go on"],
  ]
) {
  e2e(`a reply typed ${what} counts`, async (box) => {
    box.write("TODO.md", "- [ ] drop it\n");
    await fire(box);
    edit(box, change);
    assertHas((await fire(box)).stdout, told);
    assert.equal(box.read("TODO.md"), "- [x] drop it\n");
  });
}

e2e("deleting the question lets the task run afresh", async (box) => {
  box.write("TODO.md", "- [ ] drop it\n");
  await fire(box);
  Deno.removeSync(box.path("ASK.md"));
  assert.equal((await fire(box)).stdout, "asked\n");
});

e2e("tasks that ask the same share one entry and one alert, and all wait", async (box) => {
  box.write("TODO.md", "- [ ] drop a\n- [ ] drop b\n");
  await fire(box);
  assert.deepEqual([(await fire(box)).stdout, box.alerts.length], ["", 1]);
  await box.run(["answer", "1", "Yes"]);
  assert.equal((await fire(box)).stdout.match(/replied: Yes/g).length, 2);
});

e2e("a question holds its own item, though that gains a note, and not a namesake", async (box) => {
  box.write("TODO.md", "- [ ] fix\n  a\n- [ ] fix\n  b\n");
  const code = `case $CLAUDE_GUARD_TASK in *a*) claude-quota-guard ask Why? ;; esac`;
  await fire(box, code);
  box.write("TODO.md", box.read("TODO.md").replace("  a\n", "  a\n  note\n"));
  assert.equal((await fire(box, code)).stdout, "");
  assert.equal(box.read("TODO.md"), "- [ ] fix\n  a\n  note\n- [x] fix\n  b\n");
});

e2e("a task that is answered before it ends is not ticked", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  await fire(
    box,
    "claude-quota-guard ask Why? --ask-file other.md; claude-quota-guard answer 1 So",
  );
  assert.equal(box.read("TODO.md"), "- [ ] one\n");
  assertHas((await fire(box)).stdout, "replied: So");
});

e2e("questions of all files are numbered oldest first, and bad input changes none", async (box) => {
  for (const [question, file] of [["One?", "b.md"], ["Two?", "a.md"], ["Three?", "b.md"]]) {
    box.now += 60;
    await box.run(["ask", question, "--ask-file", file]);
  }
  for (const args of [["4", "x"], ["0", "x"], ["yes"], ["1"], ["1", " "], ["--all"]]) {
    assert.equal((await box.run(["answer", ...args])).code, 2, args.join());
  }
  assertHas((await box.run(["answer"])).stdout, "1. One?", "2. Two?", "3. Three?");
  const before = box.read("b.md");
  await box.run(["answer", "1", "No"]);
  assert.equal(box.read("b.md"), before.replace(/\[ \](.*\n)/, "[x]$1  Answer: No\n"));
});

e2e("answering a hold releases the job", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  assertHas((await box.run(["answer", "1", "Mended"])).stdout, "j is no longer held");
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");
});

e2e("a hold shows in status until its entry is ticked, which releases the job", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  assertHas((await box.run(["status"])).stdout, "1 open question", "1. (j) The job is held");
  assertHas((await box.run(["statusline"])).stdout, "1 question");
  edit(box, (text) => text.replace("[ ]", "[x]"));
  for (const view of ["status", "jobs", "health"]) {
    assert.doesNotMatch((await box.run([view])).stdout, /HELD|is held| held +\d/, view);
  }
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");
});
