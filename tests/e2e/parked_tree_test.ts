// A run loses its process while it waits, and its work tree is changed before `tick` restarts it.

import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, jobsOf, untilState } from "../support/agent.ts";
import { conversations, endLimit, fireLine, meetLimit } from "../support/limit.ts";
import { landed, makeRepository, sh, worktreePath } from "../support/repository.ts";
import { e2e, until } from "../support/sandbox.ts";

const CALL = ["claude", "-p", "hi"];

async function fireAndKill(box, flags, command) {
  const crontab = fakeCrontab(box);
  await schedule(box, "cron", { label: "deps", flags: ["--every", "1d", ...flags], command });
  const job = fireLine(box, crontab.text());
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await job.done;
  await untilState(box, "parked");
}

/** Has `tick` restart the run, and waits until that has ended. */
async function resume(box) {
  await box.run(["resume", "deps"]);
  await box.run(["tick"]);
  await until(async () => !["parked", "waiting", "running"].includes((await jobsOf(box))[0].state));
}

const hasFoundChange = (box) => box.titles.includes("job deps: its work tree has CHANGED");

e2e("a list that waited between two tasks does not go on in a changed tree", async (box) => {
  await makeRepository(box);
  box.claude(AGENT);
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const check = '[ "$CLAUDE_GUARD_TASK" = two ] || claude --open 3600 stop';
  await fireAndKill(box, ["--tasks", "TODO.md", "--check", check], CALL);
  await box.run(["tick"]);
  await sh(box, "git checkout -qb mine");
  await box.run(["--reset"]);
  assert.ok(hasFoundChange(box));
  await resume(box);
  assert.equal(box.read("TODO.md"), "- [x] one\n- [x] two\n");
});

e2e("after resume, a conversation goes on in the changed tree", async (box) => {
  await makeRepository(box);
  meetLimit(box);
  await fireAndKill(box, [], CALL);
  box.write("draft", "");
  await endLimit(box);
  assert.ok(hasFoundChange(box));
  await resume(box);
  assert.equal(conversations(box), "aa");
});

e2e("after resume, no conversation goes on in a worktree that has lost its work", async (box) => {
  await makeRepository(box);
  meetLimit(box, AGENT.replace("[ -f limit ]", `[ -f ${box.path("limit")} ]`));
  await fireAndKill(box, ["--worktree", "--land"], CALL);
  box.write(`${worktreePath(box)}/draft`, "");
  await endLimit(box);
  assert.ok(hasFoundChange(box));
  Deno.removeSync(worktreePath(box), { recursive: true });
  await resume(box);
  assert.deepEqual([box.calls.length, await landed(box)], [1, {}]);
});
