import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";

const TASKS = ["--tasks", "TODO.md"];
const TITLE = `title=$(echo "$CLAUDE_GUARD_TASK" | head -1); printf '<%s>' "$title"`;

e2e("children run with their parents' text, and the parents are ticked after", async (box) => {
  const list = "- [ ] 1. Build\n  Not on prod.\n  - [ ] 1.1 a\n    - [ ] 1.1.1 b\n  - [ ] 1.2 c\n";
  box.write("TODO.md", list);
  const code = `${TITLE}; echo "$CLAUDE_GUARD_TASK" > "$title"; grep -c 'x]' TODO.md; true`;
  assert.equal((await box.job("j", code, TASKS)).stdout, "<1.1.1 b>0\n<1.2 c>2\n");
  assertHas(box.read("1.1.1 b"), "1. Build\nNot on prod.\n1.1 a");
  assert.doesNotMatch(box.read("1.2 c"), /1\.1/);
  assert.equal(box.read("TODO.md"), list.replaceAll("[ ]", "[x]"));
});

e2e("a step that recurs under two parents is two tasks", async (box) => {
  box.write("TODO.md", "- [ ] API\n  - [ ] test\n- [ ] UI\n  - [ ] test\n");
  await box.job("j", `echo "$CLAUDE_GUARD_TASK" | grep -q UI`, TASKS);
  assert.equal(box.read("TODO.md"), "- [ ] API\n  - [ ] test\n- [x] UI\n  - [x] test\n");
});

e2e("a parent whose child waits after failing is neither run nor ticked", async (box) => {
  box.write("TODO.md", "- [ ] A\n  - [ ] good\n  - [ ] bad\n- [ ] B\n  - [ ] bad too\n");
  const fire = () =>
    box.job("j", `${TITLE}; [ "$title" = good ]`, [...TASKS, "--degrade-after", "1"]);
  await fire();
  assert.equal((await fire()).stdout, "");
  assert.deepEqual(box.read("TODO.md").match(/\[x\].*/g), ["[x] good"]);
});

e2e("a parent whose children were ticked by hand is ticked, and not run", async (box) => {
  box.write("TODO.md", "- [ ] A\n  - [x] a\n");
  assert.equal((await box.job("j", TITLE, TASKS)).stdout, "");
  assert.equal(box.read("TODO.md"), "- [x] A\n  - [x] a\n");
});

e2e("a pause leaves the rest of the list open, blames nobody and runs no --then", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const options = [...TASKS, "--then", "echo then"];
  const { code, stdout } = await box.job("j", "claude-quota-guard pause j >&2", options);
  assert.deepEqual([code, stdout, box.alerts], [0, "", []]);
  assert.equal(box.read("TODO.md"), "- [x] one\n- [ ] two\n");
  assertHas((await box.run(["resume", "j"])).stdout, "j was paused.");
});

e2e(
  "a private key that a failing task printed reaches neither ASK.md nor an alert",
  async (box) => {
    const body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC".repeat(2);
    const label = "PRIVATE KEY-----\n";
    box.write("key", `-----BEGIN ${label}${`${body}\n`.repeat(24)}-----END ${label}`);
    box.write("TODO.md", "- [ ] leak\n");
    await box.job("j", "cat key; exit 1", [...TASKS, "--degrade-after", "1"]);
    assertHas(box.read("ASK.md"), "leak", "[redacted]");
    assert.ok(![box.read("ASK.md"), ...box.alerts].join().includes(body.slice(0, 16)));
  },
);
