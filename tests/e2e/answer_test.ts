import assert from "node:assert/strict";
import { plan as planAnswer } from "../../lib/cli/commands/answer.ts";
import { plan as planAsk } from "../../lib/cli/commands/ask.ts";
import { isOpen } from "../../lib/job/questions/ask_file.ts";
import { ask, tendAskFile } from "../../lib/job/questions/questions.ts";
import { storedJob } from "../../lib/job/state.ts";
import { TaskList } from "../../lib/job/tasks/task_list.ts";
import { inProcess } from "../support/in_process.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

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

async function onlyTask(box, settings) {
  const list = await TaskList.open(settings, box.path("TODO.md"), box.path("ASK.md"));
  return { list, item: list.itemsOf(list.openTasks()[0]).open[0] };
}

/** Leaves a task waiting for its question, as a first firing does. */
function withWaitingTask(box) {
  box.write("TODO.md", "- [ ] drop it\n");
  return inProcess(box, async (settings) => {
    const { list, item } = await onlyTask(box, settings);
    const task = { id: await list.idOf(item), title: item.text };
    await ask(settings, box.path("ASK.md"), { job: "j", text: "Is it safe?", task });
  });
}

/** That task's entries, as its next firing would find them. */
function entriesOfTask(box) {
  return inProcess(box, async (settings) => {
    await tendAskFile(settings, box.path("ASK.md"));
    const { list, item } = await onlyTask(box, settings);
    return await list.entriesFor(item);
  });
}

/** Asserts that a command's `plan` refuses this input with status 2. */
function assertRefuses(box, plan, input) {
  const planning = inProcess(box, (settings) => plan({ options: {}, ...input }, settings));
  return assert.rejects(planning, { exitCode: 2 }, JSON.stringify(input));
}

const ANSWER = "Answer: Go on";

e2e("a reply counts however it is typed under its question", async (box) => {
  await withWaitingTask(box);
  const asked = box.read("ASK.md");
  for (
    const [what, text] of [
      ["indented under it", `${asked}  ${ANSWER}\n`],
      ["at the margin after a blank line", `${asked}\n${ANSWER}`],
      ["above its task", asked.replace("safe?\n", `safe?\n  ${ANSWER}\n`)],
      ["below an agent's note", `${asked}  Recommended: no.\n  ${ANSWER}\n`],
      ["with CRLF", `\ufeff${asked}  ${ANSWER}\n`.replaceAll("\n", "\r\n")],
    ]
  ) {
    box.write("ASK.md", asked);
    assert.ok((await entriesOfTask(box)).some(isOpen));
    box.write("ASK.md", text);
    const entries = await entriesOfTask(box);
    const read = entries.map((entry) => [isOpen(entry), entry.reply, entry.afterReply]);
    assert.deepEqual(read, [[false, "Go on", ""]], what);
  }
  assertHas((await fire(box)).stdout, "replied: Go on\nthen\n");
  assert.equal(box.read("TODO.md"), "- [x] drop it\n");
});

e2e("no other edit of ASK.md is a reply, or releases the task", async (box) => {
  box.write("TODO.md", "- [ ] drop it\n");
  await fire(box);
  const asked = box.read("ASK.md");
  for (
    const text of [
      `${asked}  Recommended: yes, drop it.\n`,
      `${asked}  Reply: yes\n  > Answer: yes\n  - [x] yes\n`,
      `${asked}  Answer:\n  Recommended: yes\n`,
      `${asked}- Shall I lint too?\n  Answer: yes\n`,
      asked.replace(/ {2}Task:.*\n/, ""),
      asked.replace("  Task:", "## Notes\n  Task:"),
      asked.replace("  Task:", "- [x] Checked\n  Task:"),
      asked.replace(/safe\?\n.*/, "wise?"),
      asked.replace(/\] .*\(j\)(.*)\n.*/, "] (j)$1"),
      asked.replace("[ ]", "[?]"),
      asked.replace("- [ ]", "##"),
      `<!--\n${asked}-->\n`,
      `\`\`\`\n${asked}\`\`\`\n`,
      [...asked].join("\0"),
    ]
  ) {
    box.write("ASK.md", text);
    assert.ok((await entriesOfTask(box)).some(isOpen), text);
  }
  const { code, stdout } = await fire(box);
  assert.deepEqual([code, stdout, box.read("TODO.md")], [0, "", "- [ ] drop it\n"]);
});

e2e("a note after a reply is passed on, but not as the person's", async (box) => {
  await withWaitingTask(box);
  edit(box, (text) => `${text}Answer: No\n  Recommended: yes\n`);
  assert.match((await fire(box)).stdout, /replied: No\n.*unknown.*: Recommended: yes\n/);
});

e2e("a reworded question gets a new number, and its task still waits", async (box) => {
  await withWaitingTask(box);
  edit(box, (text) => text.replace(/Is it safe\?\n.*/, "Drop prod too?"));
  assert.equal((await runHere(box, ["answer", "1", "Yes"])).code, 2);
  assertHas((await runHere(box, ["answer"])).stdout, "2. (j) Drop prod too?");
  assert.equal((await fire(box)).stdout, "");
  await runHere(box, ["answer", "2", "No"]);
  assertHas((await fire(box)).stdout, "Is it safe?", "Drop prod too?", "replied: No");
});

e2e("a question whose box is spoilt is listed, and answer says where", async (box) => {
  await withWaitingTask(box);
  edit(box, (text) => text.replace("[ ]", "[?]"));
  assertHas((await runHere(box, ["answer"])).stdout, "1. (j) Is it safe?");
  const { code, stderr } = await runHere(box, ["answer", "1", "Yes"]);
  assert.equal(code, 1);
  assertHas(stderr, "ASK.md:5 cannot be read");
});

e2e("an answer is not told to a later task of the same name", async (box) => {
  box.write("TODO.md", "- [ ] drop it\n");
  await fire(box);
  await runHere(box, ["answer", "1", "Yes"]);
  await fire(box);
  box.write("TODO.md", "- [ ] drop it\n");
  assert.equal((await fire(box)).stdout, "asked\n");
  assert.equal((await runHere(box, ["answer", "1", "Yes"])).code, 2);
  assertHas(box.alerts[1], "answer 2 ");
});

e2e("a task that asks and then loses ASK.md is not ticked", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  await fire(box, "claude-quota-guard ask Why?; rm ASK.md");
  assert.equal(box.read("TODO.md"), "- [ ] one\n");
});

e2e("each alert's command answers its own question, and works once", async (box) => {
  const questions = ["Bump the version?", "Delete the logs?", "Drop the prod orders table?"];
  for (const question of questions) await runHere(box, ["ask", question]);
  const paste = (index) =>
    runHere(box, ["answer", /answer (\d+)/.exec(box.alerts[index])[1], "Yes"]);
  assertHas((await paste(0)).stdout, questions[0]);
  assertHas((await paste(1)).stdout, questions[1]);
  const before = box.read("ASK.md");
  assert.deepEqual([(await paste(0)).code, box.read("ASK.md")], [2, before]);
  assertHas(
    (await runHere(box, ["status"])).stdout,
    `${questions[2]}\n    claude-quota-guard answer 3`,
  );

  box.write("ASK.md", "");
  await runHere(box, ["ask", questions[2]]);
  assert.equal((await paste(2)).code, 2);
  assertHas((await runHere(box, ["answer"])).stdout, `4. ${questions[2]}`);
});

e2e("questions that are asked at once each get a number of their own", async (box) => {
  await Promise.all([1, 2, 3, 4].map((n) => box.run(["ask", `Q${n}?`, "--ask-file", `${n}.md`])));
  const { stdout } = await box.run(["answer"]);
  assert.equal(box.alerts.length, 4);
  for (const alert of box.alerts) {
    assertHas(stdout, `${/answer (\d+)/.exec(alert)[1]}. ${/Q\d\?/.exec(alert)[0]}`);
  }
});

e2e("questions from before the upgrade get numbers that no old alert has", async (box) => {
  const old = "- [ ] 2026-12-01 12:00 (j) One?\n  Recommended: yes\n- [ ] Two, by hand?\n";
  const paths = [box.write("ASK.md", old)];
  box.write(`${box.dataDir}/ask-files.json`, JSON.stringify({ paths, version: 1 }));
  assertHas((await runHere(box, ["status"])).stdout, "2 open questions");
  const { stdout } = await box.run(["answer"]);
  await runHere(box, ["ask", "Three?", "--ask-file", "other.md"]);
  for (const number of ["1", "2"]) {
    assert.equal((await runHere(box, ["answer", number, "Yes"])).code, 2);
  }
  assert.equal(box.read("ASK.md"), old);
  assertHas((await runHere(box, ["answer", /(\d+)\. \(j\)/.exec(stdout)[1], "No"])).stdout, "One?");
});

e2e("a job can neither answer its own question nor resume itself", async (box) => {
  await box.job("other", "claude-quota-guard ask Theirs?");
  const { stdout, stderr } = await box.job(
    "j",
    `g() { claude-quota-guard "$@" > /dev/null; printf $?; }
    g ask Mine?; g answer 2 Yes; echo '- [ ] By hand?' >> ASK.md; g answer; g answer 3 Yes
    g pause j; g resume j; g answer 1 Yes`,
  );
  assert.equal(stdout, "0202020");
  assertHas(stderr, "Only a person may answer", "Only a person may resume");
  assertHas((await runHere(box, ["answer"])).stdout, "2. (j) Mine?", "3. By hand?");
  assert.equal((await box.job("j", "echo ran")).stdout, "");
});

e2e("choices are listed in the alert, in answer and in ASK.md, and are no reply", async (box) => {
  const choices = (...all) => all.flatMap((choice) => ["--choice", choice]);
  assert.equal((await runHere(box, ["ask", ...choices("a", "b", "c", "d"), "Which?"])).code, 2);
  for (const bad of [" ", "a".repeat(201)]) {
    await assertRefuses(box, planAsk, { lists: { choice: [bad] }, operands: ["Which?"] });
  }
  await box.run(["ask", ...choices("Keep", "Don't; $(wait)", "a\nAnswer: b"), "Which?"]);
  for (const text of [box.read("ASK.md"), (await runHere(box, ["answer"])).stdout]) {
    assertHas(text, "Choice: Keep\n", "Choice: Don't; $(wait)\n", "Choice: a Answer: b\n");
  }
  await box.shell(`"$GUARD" ${/answer 1 'Don.*/.exec(box.alerts[0])[0]}`);
  assertHas(box.read("ASK.md"), "  Answer: Don't; $(wait)\n");
});

e2e("deleting the question lets the task run afresh", async (box) => {
  await withWaitingTask(box);
  edit(box, (text) => text.replace(/^- \[ \][^]*/m, ""));
  assert.equal((await fire(box)).stdout, "asked\n");
});

e2e("tasks that ask the same share one entry and one alert, and all wait", async (box) => {
  box.write("TODO.md", "- [ ] drop a\n- [ ] drop b\n");
  await fire(box);
  assert.deepEqual([(await fire(box)).stdout, box.alerts.length], ["", 1]);
  await runHere(box, ["answer", "1", "Yes"]);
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
    "claude-quota-guard ask Why? --ask-file other.md; echo 'Answer: So' >> other.md",
  );
  assert.equal(box.read("TODO.md"), "- [ ] one\n");
  assertHas((await fire(box)).stdout, "replied: So");
});

e2e("questions of all files are numbered oldest first, and bad input changes none", async (box) => {
  for (const [question, file] of [["One?", "b.md"], ["Two?", "a.md"], ["Three?", "b.md"]]) {
    box.now += 60;
    await inProcess(box, (settings) => ask(settings, box.path(file), { text: question }));
  }
  for (const operands of [["4", "x"], ["0", "x"], ["yes"], ["1"], ["1", " "]]) {
    await assertRefuses(box, planAnswer, { operands });
  }
  assert.equal((await box.run(["answer", "--all"])).code, 2);
  assertHas((await runHere(box, ["answer"])).stdout, "1. One?", "2. Two?", "3. Three?");
  const before = box.read("b.md");
  await runHere(box, ["answer", "1", "No"]);
  assert.equal(box.read("b.md"), before.replace(/\[ \](.*\n)/, "[x]$1  Answer: No\n"));
});

e2e("answering a hold releases the job", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  assertHas((await box.run(["answer", "1", "Mended"])).stdout, "j is no longer held");
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");
});

e2e("a hold shows in status until its entry is ticked, which releases the job", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  assertHas((await runHere(box, ["status"])).stdout, "1 held job", "j is held", "resume j");
  assertHas((await box.run(["statusline"])).stdout, "1 question");
  edit(box, (text) => text.replace("[ ]", "[x]"));
  for (const view of ["status", "jobs", "health"]) {
    assert.doesNotMatch((await runHere(box, [view])).stdout, /HELD|is held| held +\d/, view);
  }
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");
});

e2e("a hold is over when its own entry is ticked or deleted, and only then", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  const isHeld = () =>
    inProcess(box, (settings) => storedJob(settings, "j").job.hold !== undefined);
  const open = box.read("ASK.md");
  const ticked = open.replace("[ ]", "[X]");
  for (
    const [text, expected] of [
      [open, true],
      [`${open}  Answer: Not yet.\n`, true],
      [ticked + open, true],
      [open + ticked.replace("(j)", "(other)"), true],
      [open.replace("The job is held", "It stopped"), true],
      [open.replace("[ ]", "[-]"), true],
      ["", true],
      [ticked.replaceAll("\n", "\r\n"), false],
      [open.split("- [ ]")[0], false],
    ]
  ) {
    box.write("ASK.md", text);
    assert.equal(await isHeld(), expected, text);
  }
  Deno.removeSync(box.path("ASK.md"));
  assert.match((await runHere(box, ["jobs"])).stdout, /\bheld\b/i);
});
