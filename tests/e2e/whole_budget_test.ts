import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState, viewOf } from "../support/agent.ts";
import { endLimit, fireLine, meetLimit, useClock } from "../support/limit.ts";
import { OK } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";

const caps = (box) => box.calls.map(({ args }) => args[args.indexOf("--max-budget-usd") + 1]);

async function runsIn(box) {
  return (await viewOf(box, "history")).records.filter(({ type }) => type === "run");
}

/** This call cannot be continued, so only --retry gets its work done after a limit. */
const ONE_OFF = "claude -p two prompts";
const REPEATING = ["--job", "j", "--budget", "2.5", "--retry", "--catch-up", "--"];

e2e(
  "the repeat after a limit is part of the same run, with the rest of its budget",
  async (box) => {
    meetLimit(box);
    const job = box.start([...REPEATING, "sh", "-c", `true; ${ONE_OFF}`]);
    await untilState(box, "waiting");
    await endLimit(box);
    assertHas((await job.done).stdout, "Done");
    assert.deepEqual(caps(box), ["2.5", "1.5"]);
    assert.deepEqual((await runsIn(box)).map(({ result, cost }) => [result, cost]), [["ok", 2]]);
  },
);

e2e("a task that is repeated after a limit is ticked, and the list goes on", async (box) => {
  meetLimit(box);
  box.write("TODO.md", "- [ ] a\n- [ ] b\n- [ ] c\n");
  const job = box.start([...REPEATING.toSpliced(2, 0, "--tasks", "TODO.md"), "sh", "-c", ONE_OFF]);
  await untilState(box, "waiting");
  await endLimit(box);
  await job.done;
  assert.deepEqual(caps(box), ["2.5", "1.5", "0.5"]);
  assert.equal(box.read("TODO.md"), "- [x] a\n- [x] b\n- [ ] c\n");
});

for (const [what, call] of [["to repeat", ONE_OFF], ["in its second call", "claude -p two"]]) {
  e2e(`a restart has the rest of the budget of a run that waited ${what}`, async (box) => {
    const crontab = fakeCrontab(box);
    const flags = ["--every", "1d", "--budget", "9", "--retry"];
    const script = `claude -p one; [ -f met ] || touch met limit; ${call} && echo >> ends`;
    await schedule(box, "cron", { label: "j", flags, command: ["sh", "-c", script] });
    meetLimit(box);
    Deno.removeSync(box.path("limit"));
    const job = fireLine(box, crontab.text());
    await untilState(box, "waiting");
    job.kill("SIGKILL");
    await untilState(box, "parked");
    await endLimit(box);
    await box.run(["tick"]);
    await until(() => box.read("ends"));
    assert.deepEqual(caps(box), ["9", "8", "7", "6"]);
  });
}

e2e("a task that gets the last of the budget after a restart has not failed", async (box) => {
  box.write("TODO.md", "- [ ] a\n- [ ] b\n");
  const script = `[ "$CLAUDE_GUARD_TASK" = a ] || [ -f met ] || touch met limit; claude -p hi`;
  const job = ["--job", "j", "--budget", "3", "--catch-up", "--tasks", "TODO.md", "--"];
  box.claude(AGENT, OK);
  const first = box.start([...job, "sh", "-c", script]);
  await untilState(box, "waiting");
  first.kill("SIGTERM");
  await first.done;
  await endLimit(box);
  box.claude({ stdout: "Error: Exceeded USD budget (1)\n", exit: 1 }, OK);
  await box.run([...job, "sh", "-c", script]);
  assert.deepEqual(caps(box), ["3", "2", "1"]);
  assert.deepEqual((await runsIn(box)).map(({ result }) => result), ["deferred"]);
  assertHas(box.titles.join(), "has spent its budget");
});

/** Holds the database as `sqlite3 state.db 'select …' | less` does. */
function readerOf(box) {
  const db = new DatabaseSync(box.paths.database);
  db.exec("PRAGMA busy_timeout = 10000; BEGIN; SELECT * FROM runs");
  return db;
}

async function lockedOut(box) {
  box.claude(AGENT);
  const clock = useClock(box);
  const script = `${PAUSE}; for i in 1 2 3; do claude -p hi; done 2> said`;
  const job = box.start(["--job", "j", "--budget", "2", "--", "sh", "-c", script]);
  await until(() => box.read("started"));
  const reader = readerOf(box);
  box.write("go", "");
  await until(() => box.read("said")?.includes("This call is waiting"));
  return { clock, job, reader };
}

e2e("a call with a budget waits until it can be counted", async (box) => {
  const { clock, job, reader } = await lockedOut(box);
  assert.equal(box.calls.length, 0);
  reader.close();
  await clock.during(job.done);
  assert.deepEqual(caps(box), ["2", "1"]);
});

e2e("a call whose cost is unknown counts at all that it was given", async (box) => {
  const script = "for i in 1 2 3; do claude -p hi --max-budget-usd 1.5; done";
  const { stderr } = await box.job("j", script, ["--budget", "2"]);
  assert.deepEqual(caps(box), ["1.5", "0.5"]);
  assertHas(stderr, "--output-format json", "reason=budget");
});

e2e(
  "a call that spends the budget while the database is held is refused once it is free",
  async (box) => {
    meetLimit(box, `${PAUSE}\n${AGENT}`);
    const clock = useClock(box);
    const line = ["--job", "j", "--budget", "1", "--catch-up", "--"];
    const job = box.start([...line, "sh", "-c", "claude -p hi 2> said"]);
    await until(() => box.read("started"));
    const reader = readerOf(box);
    box.write("go", "");
    await until(() => box.read("said")?.includes("This call is waiting after 1 step"));
    assertHas(box.read("said"), "state.db");
    Deno.removeSync(box.path("limit"));
    clock.advance(86400);
    await clock.during(until(() => box.read("said").includes("the run has a --budget")));
    reader.close();
    await clock.during(job.done);
    assert.deepEqual(caps(box), ["1"]);
    assert.deepEqual((await runsIn(box)).map(({ cost }) => cost), [1]);
  },
);
