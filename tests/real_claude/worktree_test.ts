// The real claude in a job's worktree, through a limit, a restart and a task list.

import assert from "node:assert/strict";
import { untilState } from "../support/agent.ts";
import { jobTitles } from "../support/limit.ts";
import {
  changedAt,
  keptBranches,
  landed,
  makeRepository,
  ownState,
  sh,
  startOwnWork,
  worktreePath,
} from "../support/repository.ts";
import { assertHas } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter, useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

const JOB = ["--job", "deps", "--worktree", "--land", "--catch-up"];
const TOOLS = ["--allowedTools", "Bash", "--permission-mode", "default"];

const fiveHour = () => limit("five_hour", hoursFromNow(2));

async function restartInLimit(box, args) {
  const first = box.start(args);
  await untilState(box, "waiting");
  first.kill("SIGKILL");
  await first.done;
  await box.run(["--reset"]);
}

withClaude("claude writes in the worktree, and its work lands", async (box, api) => {
  await makeRepository(box);
  await startOwnWork(box);
  const before = await ownState(box);
  const file_path = `${worktreePath(box)}/new`;
  api.answer = useTools({ write: ["Write", { file_path, content: "written\n" }] });
  const claude = ["claude", "-p", "Work", "--permission-mode", "acceptEdits"];
  const { code, stderr } = await box.run([...JOB, "--check", "test -f new", "--", ...claude]);
  assert.equal(code, 0, stderr);
  assert.deepEqual([await landed(box), await ownState(box)], [{ new: "written" }, before]);
});

withClaude(
  "a run goes on after a limit, though the person has worked meanwhile",
  async (box, api) => {
    await makeRepository(box);
    api.answer = agent(3, onceAfter([2], fiveHour()));
    const job = box.start([...JOB, "--", "claude", "-p", "Work", ...TOOLS]);
    await untilState(box, "waiting");
    await startOwnWork(box);
    await box.run(["--reset"]);
    assert.equal((await job.done).code, 0);
    assert.deepEqual([await landed(box), jobTitles(box)], [{ "steps.txt": "1,2,3" }, []]);
  },
);

withClaude("a task that a restart cut off is continued where its work lies", async (box, api) => {
  await makeRepository(box);
  box.write("TODO.md", "- [ ] First\n- [ ] Second\n");
  api.answer = agent(2, onceAfter([1], fiveHour()));
  const task = `claude -p "$CLAUDE_GUARD_TASK" ${TOOLS.join(" ")}`;
  const args = [...JOB, "--tasks", "TODO.md", "--", "sh", "-c", task];
  await restartInLimit(box, args);
  await sh(box, "git checkout -qb mine; git commit -q --allow-empty -m mine");
  assertHas((await box.run(["review", "deps"])).stdout, "has no work");

  const { code, stderr } = await box.run(args);
  assert.equal(code, 0, stderr);
  assert.deepEqual(await landed(box), { "steps.txt": "1,2,1,2" });
  assert.deepEqual([await keptBranches(box), jobTitles(box)], [[], []]);
  assert.equal(box.read("TODO.md"), "- [x] First\n- [x] Second\n");
});

withClaude("another call after a restart starts afresh, and the half is kept", async (box, api) => {
  await makeRepository(box);
  api.answer = agent(2, onceAfter([1], fiveHour()));
  await restartInLimit(box, [...JOB, "--", "claude", "-p", "Work", ...TOOLS]);
  const { code, stderr } = await box.run([...JOB, "--", "claude", "-p", "Other work", ...TOOLS]);
  assert.equal(code, 0, stderr);
  const [kept] = await keptBranches(box);
  assert.deepEqual(await landed(box), { "steps.txt": "1,2" });
  assert.deepEqual(await changedAt(box, kept), { "steps.txt": "1" });
  assertHas(box.alerts.join("\n"), kept);
});
