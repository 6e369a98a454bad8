// The order in which runs go on after a wait, and how often a waiter tries.

import assert from "node:assert/strict";
import { closeCircuit, liftLimit, openCircuit } from "../circuit/here.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  fireLine,
  jobTitles,
  linesOf,
  meetLimit,
  useClock,
} from "../support/limit.ts";
import { HOUR, OK, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, repeat, until, untilCommandRuns } from "../support/sandbox.ts";
import { untilBehind, untilRunsEnd } from "../support/stored_runs.ts";
import { jobsHere } from "../support/subcommands.ts";

function fire(box, label, code, options = [], more) {
  return box.start(["--job", label, ...options, "--", "sh", "-c", code], more);
}

/** `build` meets a limit, `review` fires an hour later, and the limit ends. */
async function fireLate(box, options, catchUp = "--catch-up", then = "echo build >> order") {
  const clock = useClock(box);
  meetLimit(box);
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  const build = fire(box, "build", `claude -p hi; ${PAUSE}; ${then}`, ["--catch-up"]);
  await untilState(box, "waiting", "build");
  clock.advance(HOUR);
  const review = fire(box, "review", `echo review >> ${box.work}/order`, [catchUp], options);
  await untilState(box, "waiting", "review");
  await clock.pass(0, () => review.pid);
  await liftLimit(box);
  return { clock, build, review };
}

async function untilBehindBuild(box) {
  await until(() => box.read("started"));
  await untilBehind(box, "review", "build");
}

e2e("a late run lets an earlier one in its repository finish first", async (box) => {
  await box.shell("git init -q . && mkdir docs && echo limit > .gitignore");
  const { clock, review } = await fireLate(box, { cwd: box.path("docs") });
  await clock.during(untilBehindBuild(box));
  box.write("go", "");
  await clock.during(review.done);
  assert.deepEqual([linesOf(box, "order"), jobTitles(box)], [["build", "review"], []]);
});

e2e("it does so for no longer than the gap between their firings", async (box) => {
  const { clock, review } = await fireLate(box);
  await clock.during(untilBehindBuild(box));
  await clock.pass(HOUR / 2, () => review.pid);
  assert.deepEqual(linesOf(box, "order"), []);
  clock.advance(HOUR / 2);
  await clock.during(review.done);
  assert.deepEqual(linesOf(box, "order"), ["review"]);
});

/** Shell code that notes its start, and then goes on for as long as the sandbox. */
const begins = (name) =>
  `echo ${name} >> order; until [ -f ${name}.go ] || [ ! -f order ]; do sleep 0.05; done`;

e2e("in a chain, the gap counts from when the earlier run's turn has come", async (box) => {
  const clock = useClock(box);
  await openCircuit(box, 86400);
  const runs = {};
  for (const [label, gap] of [["build", 2 * HOUR], ["review", HOUR / 2], ["deploy", 0]]) {
    runs[label] = fire(box, label, begins(label), ["--catch-up"]);
    await untilState(box, "waiting", label);
    clock.advance(gap);
  }
  await closeCircuit(box);
  await clock.during(untilBehind(box, "review", "build"));
  await clock.during(untilBehind(box, "deploy", "review"));
  await clock.pass(HOUR, () => runs.deploy.pid);
  box.write("build.go", "");
  await clock.during(until(() => linesOf(box, "order").length > 1));
  await clock.pass(60, () => runs.deploy.pid);
  assert.deepEqual(linesOf(box, "order"), ["build", "review"]);
});

e2e("a second outage does not use up the gap", async (box) => {
  const callsAgain = `rm go; claude -p again; ${PAUSE}`;
  const { clock, review } = await fireLate(box, undefined, undefined, callsAgain);
  await clock.during(untilBehindBuild(box));
  await openCircuit(box, 86400);
  box.write("go", "");
  await untilState(box, "waiting", "build");
  await clock.pass(60, () => review.pid);
  await clock.pass(2 * HOUR, () => review.pid);
  await closeCircuit(box);
  await clock.during(untilBehindBuild(box));
  assert.deepEqual(linesOf(box, "order"), []);
});

e2e("a run that is in line past its --catch-up is not lost to a short outage", async (box) => {
  const { clock, review } = await fireLate(box, undefined, "--catch-up=10m");
  await clock.during(untilBehindBuild(box));
  await clock.pass(HOUR / 2, () => review.pid);
  await openCircuit(box, 120);
  await clock.pass(10, () => review.pid);
  await closeCircuit(box);
  box.write("go", "");
  await clock.during(review.done);
  assert.deepEqual(linesOf(box, "order"), ["build", "review"]);
});

e2e("a script that changes folder keeps its place in the one where it works", async (box) => {
  const clock = useClock(box);
  meetLimit(box);
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  fire(box, "build", `cd ${box.work}; claude -p hi; ${PAUSE}`, ["--catch-up"], { cwd: box.home });
  await untilState(box, "waiting", "build");
  clock.advance(HOUR);
  fire(box, "review", "echo review >> order", ["--catch-up"]);
  await untilState(box, "waiting", "review");
  await liftLimit(box);
  await clock.during(untilBehindBuild(box));
  assert.deepEqual(linesOf(box, "order"), []);
});

for (
  const [kind, code] of [["call", "claude -p hi >> order"], [
    "script",
    "claude -p hi > out; sleep 1; cat out >> order",
  ]]
) {
  e2e(`a firing that will continue a parked ${kind} has that run's place`, async (box) => {
    const clock = useClock(box);
    meetLimit(box);
    box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
    const build = () => fire(box, "build", code, ["--catch-up"]);
    const first = build();
    await untilState(box, "waiting", "build");
    first.kill("SIGKILL");
    await untilState(box, "parked", "build");
    // Until this is on record, the next firing's lock would make the first run seem to wait again.
    await box.run(["tick"]);
    clock.advance(HOUR);
    const review = fire(box, "review", "echo review >> order", ["--catch-up"]);
    await untilState(box, "waiting", "review");
    clock.advance(HOUR);
    build();
    await untilState(box, "waiting", "build");
    await liftLimit(box);
    await clock.during(review.done);
    assert.deepEqual([conversations(box), linesOf(box, "order")], ["aa", ["Done", "review"]]);
  });
}

e2e("a late run in another folder waits for nobody", async (box) => {
  const { clock, review } = await fireLate(box, { cwd: box.home });
  await clock.during(review.done);
  assert.deepEqual(linesOf(box, "order"), ["review"]);
});

e2e("late runs that tick restarts keep their order, and follow the clock's file", async (box) => {
  const [clock, crontab] = [useClock(box), fakeCrontab(box)];
  meetLimit(box, `${AGENT}${PAUSE}; echo build >> order`);
  const jobs = { build: ["claude", "-p", "hi"], review: ["sh", "-c", "echo review >> order"] };
  for (const [label, command] of Object.entries(jobs)) {
    await schedule(box, "cron", { label, flags: ["--cron", "0 3 * * *"], command });
    const { kill, done } = fireLine(box, crontab.text(), { label });
    await untilState(box, "waiting", label);
    kill("SIGKILL");
    await done;
    await untilState(box, "parked", label);
    clock.advance(600);
  }
  await liftLimit(box);
  await box.run(["tick"]);
  await until(() => box.read("started"));
  await untilBehind(box, "review", "build");
  // The gap counts from when `review` first sees the restarted run, which may be at its next look.
  await until(() => {
    clock.advance(60);
    return box.read("order");
  });
  box.write("go", "");
  await untilRunsEnd(box);
  assert.deepEqual((await jobsHere(box)).map(({ last_result }) => last_result), ["ok", "ok"]);
  assert.equal(conversations(box), "aa");
});

for (const [sharing, options] of [["folder", []], ["--repo", ["--repo", "."]]]) {
  e2e(`a parked run that tick will restart keeps its place in a ${sharing}`, async (box) => {
    const [clock, crontab] = [useClock(box), fakeCrontab(box)];
    await box.shell("git init -q .");
    meetLimit(box, `${AGENT}echo build >> order`);
    box.write(".gitignore", "limit\n");
    const flags = ["--cron", "0 3 * * *", ...options];
    await schedule(box, "cron", { label: "build", flags, command: ["claude", "-p", "hi"] });
    const build = fireLine(box, crontab.text());
    await untilState(box, "waiting");
    build.kill("SIGKILL");
    await build.done;
    clock.advance(600);
    const review = fire(box, "review", "echo review >> order", ["--catch-up", ...options]);
    await untilState(box, "waiting", "review");
    await endLimit(box);
    await clock.during(untilBehind(box, "review", "build"));
    await box.run(["tick"]);
    await clock.during(review.done);
    assert.deepEqual([conversations(box), linesOf(box, "order")], ["aa", ["build", "review"]]);
  });
}

e2e("two runs with the same --repo never overlap", async (box) => {
  await box.shell("git init -q repo && mkdir repo/docs && ln -s repo link");
  fire(box, "build", `${PAUSE}; echo build >> order`, ["--repo", "repo"]);
  await until(() => box.read("started"));
  const review = fire(box, "review", "echo review >> order", ["--repo", "link/docs"]);
  await untilBehind(box, "review", "build");
  const hasty = await fire(box, "hasty", "true", ["--repo", "repo", "--catch-up=0"]).done;
  assertHas(hasty.stderr, "SKIPPED job=hasty reason=repo-busy");
  box.write("go", "");
  await review.done;
  assert.deepEqual([linesOf(box, "order"), box.alerts], [["build", "review"], []]);
});

e2e("a run waits for the command of a killed one in its --repo to end", async (box) => {
  await box.shell("git init -q repo");
  const lastWords = "trap 'sleep 2.2; echo build >> order; exit 1' TERM; exec > /dev/null 2>&1";
  const build = fire(box, "build", `${lastWords}; ${PAUSE}`, ["--repo", "repo"]);
  await untilCommandRuns(box);
  const review = fire(box, "review", "echo review >> order", ["--repo", "repo"]);
  await untilBehind(box, "review", "build");
  build.kill("SIGKILL");
  await review.done;
  assert.deepEqual(linesOf(box, "order"), ["build", "review"]);
});

e2e("a run that has waited for days is not hung, overdue or timed out", async (box) => {
  const clock = useClock(box);
  meetLimit(box, `${AGENT}${PAUSE}`);
  const options = ["--catch-up=2h", "--expect-every", "3h", "--timeout", "1h"];
  const job = fire(box, "j", "claude -p hi", options);
  await untilState(box, "waiting");
  Deno.removeSync(box.path("limit"));
  clock.advance(72 * HOUR);
  await clock.during(until(() => box.read("started")));
  await box.run(["tick"]);
  assert.deepEqual([(await jobsHere(box))[0].state, jobTitles(box)], ["running", []]);
  box.write("go", "");
  assert.equal((await job.done).code, 0);
  await box.run(["tick"]);
  assert.deepEqual(jobTitles(box), []);
});

e2e("a waiter that cannot save its probes still spaces them", async (box) => {
  const clock = useClock(box);
  box.claude(WEEKLY_LIMIT);
  await box.call();
  const job = fire(box, "j", "claude -p hi", ["--catch-up"]);
  await untilState(box, "waiting");
  box.write(`${box.stateFile}.next/in-the-way`, "");
  await clock.pass(16 * 60, () => job.pid);
  await repeat(10, () => clock.pass(2, () => job.pid));
  assert.deepEqual([box.probes.length, box.alerts.length], [1, 1]);
  box.claude(OK);
  clock.advance(16 * 60);
  assert.equal((await clock.during(job.done)).stdout, "OK\n");
});

e2e("a late run does not wait for the parked run of a job that is paused", async (box) => {
  const clock = useClock(box);
  meetLimit(box);
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  const build = fire(box, "build", "claude -p hi", ["--catch-up"]);
  await untilState(box, "waiting", "build");
  build.kill("SIGKILL");
  await build.done;
  await box.run(["pause", "build"]);
  clock.advance(HOUR);
  const review = fire(box, "review", "echo review", ["--catch-up"]);
  await untilState(box, "waiting", "review");
  await clock.pass(0, () => review.pid);
  await liftLimit(box);
  clock.advance(60);
  assert.equal((await review.done).stdout, "review\n");
});
