// A job's command or check is started a second time: by --retry, by `tick`, or in its worktree.

import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, jobsOf, untilState, viewOf } from "../support/agent.ts";
import { endLimit, fireLine, meetLimit } from "../support/limit.ts";
import { SESSION_LIMIT } from "../support/replies.ts";
import { landed, makeRepository } from "../support/repository.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

const JOB = ["--job", "deps", "--worktree", "--land", "--catch-up"];

/** `first` is shell code that claude begins with, in which $ROOT is the person's folder. */
async function limitedRepository(box, first = "") {
  await makeRepository(box);
  const agent = AGENT.replace("[ -f limit ]", () => '[ -f "$ROOT/limit" ]');
  meetLimit(box, `ROOT=${box.work}\n${first}\n${agent}`);
}

async function killInLimit(box, job) {
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await job.done;
  await untilState(box, "parked");
  await endLimit(box);
}

e2e("a call that --retry repeats gets its input again", async (box) => {
  meetLimit(box, `cat >> inputs; ${AGENT}`);
  const call = ["claude", "-p", "hi", "--no-session-persistence"];
  const job = box.start(["--job", "j", "--retry", "--catch-up", "--", ...call], { input: "Mon." });
  await untilState(box, "waiting");
  await endLimit(box);
  assert.deepEqual([(await job.done).code, box.read("inputs")], [0, "Mon.Mon."]);
});

e2e("new input reaches claude, though a parked run's work lay in the worktree", async (box) => {
  await limitedRepository(box, 'cat >> "$ROOT/inputs"');
  const line = [...JOB, "--", "claude", "-p", "hi"];
  await killInLimit(box, box.start(line, { input: "Mon." }));
  const { code } = await box.run(line, { input: "Tue." });
  assert.deepEqual([code, box.read("inputs")], [0, "Mon.Tue."]);
});

e2e("a limit in the check before a landing is no pass, though that check exits 0", async (box) => {
  await makeRepository(box, { local: true });
  box.claude(SESSION_LIMIT);
  const check = "[ ! -f theirs ] || ! claude -p 'Is it broken?' | grep -q YES";
  const code = `echo new > a; cd ${box.work}; touch theirs; git add theirs; git commit -qm theirs`;
  await box.job("deps", code, ["--worktree", "--land", "--check", check]);
  assert.equal(box.read("a"), "one\n");
  assertHas(box.alerts.join("\n"), "CANNOT LAND", "in its --check");
});

e2e("a task from before a restart lands and is reported, though the next fails", async (box) => {
  await limitedRepository(box, '[ "$2" = one ] && { echo done > one; exit; }');
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const flags = ["--tasks", "TODO.md", "--check", "[ ! -f steps ]"];
  const line = [...JOB, ...flags, "--", "sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
  await killInLimit(box, box.start(line));
  await box.run(line);
  assert.deepEqual(await landed(box), { one: "done" });
  const [{ commits }] = (await viewOf(box, "report")).jobs;
  assert.deepEqual(commits.map(({ subject }) => subject), ["one"]);
});

e2e("a restart under --retry takes no setting aside for a person's change", async (box) => {
  const crontab = fakeCrontab(box);
  await limitedRepository(box);
  const flags = ["--every", "1d", "--worktree", "--retry"];
  const command = ["claude", "-p", "hi", "--no-session-persistence"];
  await schedule(box, "cron", { label: "deps", flags, command });
  await killInLimit(box, fireLine(box, crontab.text()));
  await box.run(["tick"]);
  const lastResult = async () => (await jobsOf(box))[0].last_result;
  await until(lastResult);
  assert.equal(await lastResult(), "ok");
});

e2e("a script that cannot continue a parked run does not publish that run's work", async (box) => {
  await limitedRepository(box);
  const script = (prompt) => `claude -p ${prompt}; cat steps >> ${box.work}/published`;
  await killInLimit(box, box.start([...JOB, "--", "sh", "-c", script("Monday")]));
  const { code } = await box.run([...JOB, "--", "sh", "-c", script("Tuesday")]);
  assert.deepEqual([code, box.read("published")], [0, `${(await landed(box)).steps}\n`]);
});
