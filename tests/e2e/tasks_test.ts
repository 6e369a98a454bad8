import assert from "node:assert/strict";
import { closeCircuit } from "../circuit/here.ts";
import { repeatLastRun } from "../support/in_process.ts";
import { OK, OVERLOADED, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";

const TASKS = ["--tasks", "TODO.md"];
/** Whatever is blamed for one failure is then handed to a person. */
const STRICT = [...TASKS, "--degrade-after", "1"];
const ECHO = `printf '<%s>' "$CLAUDE_GUARD_TASK"`;
const FAIL_BAD = `${ECHO}; case $CLAUDE_GUARD_TASK in bad*) echo ' it broke'; exit 3; esac`;

e2e("each open item runs once and is ticked, and no other byte changes", async (box) => {
  const list = (mark) =>
    `\ufeff- [${mark}] one $(x) "q"\r\n\r\nProse.\r\n\`\`\`\r\n- [ ] code\r\n\`\`\`\r\n` +
    `  * [${mark}] 二\r\n    more\r\n- [X] done\r\n1. [${mark}] three`;
  box.write("real.md", list(" "), 0o664);
  await box.shell("chmod 664 real.md; ln -s real.md TODO.md");
  const following = "In the list, this follows it:\nProse.\n```\n- [ ] code\n```";
  assert.equal(
    (await box.job("j", ECHO, TASKS)).stdout,
    `<one $(x) "q"\n\n${following}><二\nmore><three>`,
  );
  assert.equal(
    new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(box.path("real.md"))),
    list("x"),
  );
  assert.equal(Deno.statSync(box.path("real.md")).mode & 0o777, 0o664);
  assert.equal((await box.job("j", ECHO, TASKS)).stdout, "");
});

e2e("edits made while the job runs are kept and heeded", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] dropped\n");
  const edit = `${ECHO}; printf '# New\\n- [ ] added\\n- [ ] one\\n' > TODO.md`;
  assert.equal((await box.job("j", edit, TASKS)).stdout, "<one>");
  assert.equal(box.read("TODO.md"), "# New\n- [ ] added\n- [x] one\n");
});

e2e("when two or more run and all fail, the job is blamed and no item", async (box) => {
  const list = "- [ ] bad one\n- [ ] bad two\n";
  box.write("TODO.md", list);
  await repeat(2, () => box.job("j", FAIL_BAD, STRICT));
  assert.deepEqual([box.read("TODO.md"), box.read("ASK.md")], [list, undefined]);
  assert.equal(box.titles.at(-1), "job j DEGRADED");
});

for (const [what, reply] of [["a limit", WEEKLY_LIMIT], ["an overload", OVERLOADED]]) {
  e2e(`${what} blames neither the item nor the job`, async (box) => {
    box.write("TODO.md", "- [ ] one\n- [ ] two\n");
    box.claude(reply, OK);
    await box.job("j", "claude -p hi", STRICT);
    await closeCircuit(box);
    await box.job("j", "claude -p hi", STRICT);
    assert.equal(box.calls.length, reply === WEEKLY_LIMIT ? 2 : 4);
    assert.equal(box.read("TODO.md"), "- [ ] one\n- [ ] two\n");
    assert.deepEqual(box.titles.filter((title) => title.startsWith("job")), []);
  });
}

for (
  const [what, content, message] of [
    ["too large", "- [ ] x\n".repeat(200_000), "limit of 1 MiB"],
    ["UTF-16", new Uint8Array([0xff, 0xfe, 0x2d, 0, 0x20, 0]), "save it as UTF-8"],
  ]
) {
  e2e(`a list that is ${what} is refused, and nothing runs`, async (box) => {
    box.write("TODO.md", content);
    const { code, stdout, stderr } = await box.job("j", ECHO, TASKS);
    assert.deepEqual([code, stdout], [2, ""]);
    assertHas(stderr, message);
  });
}

for (
  const [what, list, edited] of [
    ["gains a note", "- [ ] post\n", "- [ ] post\n  Not on Friday.\n"],
    ["loses a note", "- [ ] post\n  as a draft\n", "- [ ] post\n"],
    ["has a parent that gains a note", "- [ ] A\n  - [ ] b\n", "- [ ] A\n  Not prod.\n  - [ ] b\n"],
  ]
) {
  e2e(`an item that ${what} while it runs stays open, and runs again`, async (box) => {
    box.write("TODO.md", list);
    box.write("edited.md", edited);
    const fire = () => box.job("j", "cp edited.md TODO.md", [...TASKS, "--then", "echo then"]);
    assert.deepEqual([(await fire()).stdout, box.read("TODO.md")], ["", edited]);
    assert.equal((await fire()).stdout, "then\n");
    assert.deepEqual(box.titles, ["job j: a task changed while it ran"]);
    assert.equal(box.read("TODO.md"), edited.replaceAll("[ ]", "[x]"));
  });
}

for (const mark of [" ", ""]) {
  e2e(`ticking [${mark}] loses no line that another program appends meanwhile`, async (box) => {
    const tasks = Array.from({ length: 12 }, (_, index) => `- [${mark}] task ${index}\n`).join("");
    // Many bytes make a write slow, and few items keep each new parse cheap.
    const done = `${`- [x]${" finished long ago".repeat(100)}\n`.repeat(100)}\n# Log\n`;
    using file = Deno.openSync(box.write("TODO.md", tasks + done), { append: true });
    let appended = "";
    const appender = setInterval(() => {
      const line = `${appended.length}\n`;
      file.writeSync(new TextEncoder().encode(line));
      appended += line;
    }, 1);
    await box.job("j", "true", TASKS).finally(() => clearInterval(appender));
    assert.ok(box.read("TODO.md") === tasks.replaceAll(`[${mark}]`, "[x]") + done + appended);
  });
}

e2e("thousands of finished parents are ticked, but for one that waits", async (box) => {
  box.write("TODO.md", "- [ ] waits\n");
  await box.job("j", "claude-quota-guard ask Why?", TASKS);
  const parents = Array.from({ length: 3000 }, (_, n) => `- [ ] ${n}\n  - [x] step\n`).join("");
  box.write("TODO.md", `- [ ] waits\n  - [x] good\n${parents}`);
  await box.job("j", ECHO, TASKS);
  assert.deepEqual(box.read("TODO.md").match(/.*\[ \].*/g), ["- [ ] waits"]);
});

e2e("an item that ticks itself does not have its twin ticked", async (box) => {
  box.write("TODO.md", "- [ ] same\n- [ ] same\n");
  const ticksItself = `${ECHO}; printf '%s\\n' '- [x] same' '- [ ] same' > TODO.md`;
  assert.equal((await box.job("j", ticksItself, TASKS)).stdout, "<same><same>");
});

e2e("a code block that never ends is warned of", async (box) => {
  box.write("TODO.md", "- [ ] good\n  ~~~\n# Notes\n");
  assertHas((await box.job("j", "true", TASKS)).stderr, "TODO.md:2 never ends");
});

e2e("an item that is never to wait is told of once", async (box) => {
  box.write("TODO.md", "- [ ] bad\n");
  await repeat(2, () => box.job("j", FAIL_BAD, [...TASKS, "--degrade-after", "0"]));
  assert.deepEqual([box.titles, box.read("TODO.md")], [["job j: a task needs you"], "- [ ] bad\n"]);
});

for (
  const [what, edited, expected] of [
    [
      "added above it",
      "- [ ] fix\n  lexer\n- [ ] fix\n  parser\n",
      "- [ ] fix\n  lexer\n- [x] fix\n  parser\n",
    ],
    [
      "left as its follow-up",
      "- [x] fix\n  parser\n- [ ] fix\n  lexer\n",
      "- [x] fix\n  parser\n- [ ] fix\n  lexer\n",
    ],
  ]
) {
  e2e(`an item with the same title that was ${what} is not ticked`, async (box) => {
    box.write("TODO.md", "- [ ] fix\n  parser\n");
    box.write("edited.md", edited);
    await box.job("j", "cp edited.md TODO.md", TASKS);
    assert.equal(box.read("TODO.md"), expected);
  });
}

e2e("a task that only ever meets a passing fault is told by the watchdog", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  box.claude(OVERLOADED, OK);
  await repeat(2, () => (box.now += 3600, box.job("j", "claude -p hi", TASKS)));
  await repeatLastRun(box, "j", 3);
  box.now += 3 * 3600;
  await box.run(["tick"]);
  assertHas(box.alerts.join(), "job j has been deferred 5 times");
});

e2e("a failing job whose list is finished by hand recovers", async (box) => {
  box.write("TODO.md", "- [ ] bad one\n- [ ] bad two\n");
  await box.job("j", FAIL_BAD, TASKS);
  box.write("TODO.md", "- [x] bad one\n- [x] bad two\n");
  await box.job("j", FAIL_BAD, TASKS);
  assert.deepEqual(box.titles, ["job j FAILED", "job j RECOVERED"]);
});

e2e("a task that is killed part of the way is told of before it starts anew", async (box) => {
  box.write("TODO.md", "- [ ] first\n- [ ] doomed\n");
  const code = "[ $CLAUDE_GUARD_TASK = first ] || kill -9 $$";
  await repeat(2, () => box.job("j", code, TASKS));
  assert.deepEqual(box.titles, ["job j: a task was NOT DONE: killed by SIGKILL"]);
});
