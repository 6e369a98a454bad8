import assert from "node:assert/strict";
import { viewOf } from "../support/agent.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { needsHere } from "../support/subcommands.ts";

const OPTIONS = ["--tasks", "TODO.md", "--then", "echo then"];
/** Fails each task that starts with "bad", until the person has replied. */
const AGENT = `printf '<%s>' "$CLAUDE_GUARD_TASK"
case $CLAUDE_GUARD_TASK in *replied*) ;; bad*) echo ' it broke'; exit 3 ;; esac`;
const fire = (box, ...more) => box.job("j", AGENT, [...OPTIONS, ...more]);

e2e("a task waits in its list after its third failure, and an answer runs it", async (box) => {
  const waiting = "- [ ] bad one\n  its detail\n- [x] good\n";
  box.write("TODO.md", waiting.replace("[x]", "[ ]"));
  await repeat(2, () => fire(box));
  assert.deepEqual([box.read("TODO.md"), box.alerts], [waiting, []]);
  assert.equal((await fire(box)).code, 3);
  assert.equal((await fire(box)).stdout, "");
  assert.deepEqual([box.read("TODO.md"), box.titles], [waiting, ["job j: a task needs you"]]);
  assertHas(box.alerts[0], "bad one", "it broke", "answer 1");
  const [need, ...others] = (await viewOf(box, "report")).needs_you;
  assert.deepEqual(others, []);
  assertHas(need.text, '"bad one" has failed 3 times (exit 3)');

  await box.run(["answer", "1", "Use the mirror"]);
  assertHas((await fire(box)).stdout, "<bad one\nits detail\n", "it broke", "Use the mirror>then");
  assert.doesNotMatch(box.read("TODO.md"), /\[ \]/);
});

e2e("ticking a task that waits closes its question, and lets --then run", async (box) => {
  box.write("TODO.md", "- [ ] good\n- [ ] bad\n");
  await fire(box, "--degrade-after", "1");
  box.write("TODO.md", "- [x] good\n- [x] bad\n");
  assert.equal((await fire(box)).stdout, "then\n");
  assert.deepEqual(await needsHere(box), []);
  box.write("TODO.md", "- [ ] bad\n");
  assert.equal((await fire(box)).stdout, "<bad> it broke\n");
});

e2e("a task that ticks its own box, and then fails its check, is open again", async (box) => {
  box.write("TODO.md", "- [x] same\n- [ ] same\n");
  const ticks = "printf '%s\\n' '- [x] same' '- [x] same' > TODO.md";
  await box.job("j", ticks, [...OPTIONS, "--check", "false"]);
  assert.equal(box.read("TODO.md"), "- [x] same\n- [ ] same\n");
});

const moved = (mark, ...notes) =>
  `- [${mark}] 2026-12-01 12:00 (j) This task failed 3 times (exit 3):\r\n` +
  notes.map((note) => `  ${note}\r\n`).join("");

e2e("tasks that an earlier release moved to ASK.md come back, once", async (box) => {
  // The id of the parent, as that release wrote it.
  box.write("TODO.md", "- [ ] Parent\n");
  const [id] = (await box.job("j", 'echo "$CLAUDE_GUARD_ASKING_TASK"', ["--tasks", "TODO.md"]))
    .stdout.split(" ");
  box.write("TODO.md", "- [ ] Parent\r\n  - [x] good\r\n- [x] last");
  box.write(
    "ASK.md",
    moved(" ", `Task: Parent (id ${id})`, "> bad child") +
      moved(" ", "> bad one", "> its detail", "> ", "> it broke") +
      moved("x", "> bad but answered", "Answer: Use the mirror") +
      moved("x", "> bad and dealt with"),
  );
  const list = "- [ ] Parent\r\n  - [x] good\r\n  - [ ] bad child\r\n- [x] last\r\n" +
    "- [ ] bad one\r\n  its detail\r\n- [x] bad but answered\r\n";
  assert.match((await fire(box)).stdout, /^<bad but answered\n[^<]*replied: Use the mirror>$/);
  assert.deepEqual([(await fire(box)).stdout, box.read("TODO.md")], ["", list]);

  const [, number] = /(\d+)\. .*"bad one" has failed 3/.exec((await box.run(["answer"])).stdout);
  await box.run(["answer", number, "Go on"]);
  assertHas((await fire(box)).stdout, "<bad one\nits detail\n", "> it broke", "replied: Go on");
});
