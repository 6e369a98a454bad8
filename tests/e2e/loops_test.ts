// Runs that call claude over and over, and `stop`.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { sleep } from "../../lib/base/clock.ts";
import { AGENT, untilState, viewOf, waitingCount } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  jobTitles,
  linesOf,
  meetLimit,
  useClock,
} from "../support/limit.ts";
import { MAX_TURNS, OK, SESSION_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, isAlive, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

const LOOP = "until claude -p hi; do echo >> pushes; done";
const ENDLESS = "while :; do claude -p hi; echo >> pushes; done";
const CALL = ["claude", "-p", "hi"];

const pushes = (box) => box.read("pushes")?.length;
const start = (box, options, code) => box.start(["--job", "j", ...options, "--", "sh", "-c", code]);
const lastResult = async (box) => (await jobsHere(box))[0].last_result;

/** Lets a run go on from its PAUSE as if it had met 19 refusals in a row. */
async function after19Refusals(box) {
  await untilCommandRuns(box);
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  db.exec("UPDATE runs SET more = json_set(more, '$.live.refusals', 19)");
  box.write("go", "");
}

e2e("a loop waits after 20 refusals, and goes on at the reset", async (box) => {
  box.claude(SESSION_LIMIT, OK);
  const job = start(box, [], LOOP);
  await until(() => pushes(box) >= 11);
  await untilState(box, "waiting");
  assert.equal(pushes(box), 21);
  box.claude(OK);
  await box.run(["--reset"]);
  assert.deepEqual([(await job.done).code, await lastResult(box)], [0, "ok"]);
});

e2e("calls that are refused side by side do not end a run that could wait", async (box) => {
  const fanOut = `"$CLAUDE" --open 3600 pause; ${PAUSE}
    for i in 1 2 3 4; do claude -p hi & done; wait; claude -p last`;
  const job = start(box, [], fanOut);
  await after19Refusals(box);
  await until(() => box.titles.length > 0);
  let ended = false;
  job.done.then(() => ended = true);
  await until(async () => ended || await waitingCount(box) > 0);
  await box.run(["--reset"]);
  assert.deepEqual([(await job.done).code, jobTitles(box).filter((t) => /CUT/.test(t))], [0, []]);
});

e2e("an agent whose tool is refused again and again is not ended", async (box) => {
  box.claude(`"$CLAUDE" --open 60 pause; ${PAUSE}
    for i in 1 2 3; do claude -p inner; done; echo Done`);
  const job = box.job("j", "claude -p outer", ["--catch-up"]);
  await after19Refusals(box);
  const { code, stdout } = await job;
  assert.deepEqual([code, stdout], [0, "Done\n"]);
});

e2e("with --catch-up=0, a loop is ended as by a timeout, and says why", async (box) => {
  box.claude(SESSION_LIMIT, OK);
  const job = box.job("j", `claude -p hi; ${PAUSE}; ${ENDLESS}`, ["--catch-up=0"]);
  await after19Refusals(box);
  const { code, stderr } = await job;
  assert.deepEqual([code, pushes(box), await lastResult(box)], [124, 1, "deferred"]);
  assertHas(stderr, "20 refusals in a row, since a circuit is open");
  assert.deepEqual(jobTitles(box), ["job j was CUT OFF after 20 refusals in a row"]);
});

e2e("a loop that has spent its budget is ended, and says why", async (box) => {
  box.claude(AGENT);
  const spend = `claude -p hi; claude -p hi; ${PAUSE}`;
  const job = box.job("j", `${spend}; ${ENDLESS}`, ["--catch-up", "--budget", "2"]);
  await after19Refusals(box);
  const { code, stderr } = await job;
  assert.deepEqual([code, conversations(box), box.alerts.length], [124, "ab", 1]);
  for (const text of [stderr, box.alerts[0]]) assertHas(text, "has spent its --budget");
});

e2e(
  "each streak of five failed calls in a long run is alerted, and health says so",
  async (box) => {
    box.claude(`[ "$2" = good ] && exec echo OK; echo "${MAX_TURNS.stdout.trim()}"; exit 1`, OK);
    const fail = (times) => `for i in $(seq ${times}); do claude -p bad; done`;
    const job = start(box, [], `${fail(6)}; ${PAUSE}; claude -p good; ${fail(5)}; claude -p good`);
    await until(() => box.read("started"));
    assert.deepEqual(box.titles, ["job j: calls are FAILING (5 in a row)"]);
    assert.match((await box.run(["health"])).stdout, /RED +jobs.*\bj\b/);
    box.write("go", "");
    await job.done;
    assert.equal(box.titles.filter((title) => title.includes("calls are FAILING")).length, 2);
  },
);

e2e("calls that wait side by side go on within one budget", async (box) => {
  meetLimit(box);
  const clock = useClock(box);
  const job = start(box, ["--catch-up", "--budget", "9"], "claude -p a & claude -p b & wait");
  await until(async () => await waitingCount(box) === 2);
  const spent = conversations(box).length;
  await endLimit(box);
  await clock.during(job.done);
  const caps = box.calls.map(({ args }) => Number(args[args.indexOf("--max-budget-usd") + 1]));
  assert.deepEqual([caps[spent], await lastResult(box)], [(9 - spent) / 2, "ok"]);
});

e2e("stop ends a running job with its whole tree, and is no failure", async (box) => {
  box.claude(AGENT.replace("echo Done", `sh -c '${PAUSE}' & wait`));
  const job = start(box, ["--then", "touch then"], "claude -p hi; touch after");
  await untilCommandRuns(box);
  const { code, stdout } = await box.run(["stop", "j"]);
  assertHas(stdout, "It was running", `--resume ${linesOf(box, "steps")[0]}`, "run j");
  await job.done;
  assert.deepEqual([code, isAlive(box.read("started"))], [0, false]);
  assert.deepEqual([box.read("after"), box.read("then")], [undefined, undefined]);
  box.claude(OK);
  await box.run(["tick"]);
  assert.deepEqual([await lastResult(box), box.alerts], ["stopped", []]);
  assertHas((await box.run(["stop", "j"])).stdout, "No run of j");
});

for (const state of ["waiting", "parked"]) {
  e2e(`stop ends a ${state} run, whose task stays open and starts anew`, async (box) => {
    meetLimit(box);
    box.write("TODO.md", "- [ ] one\n");
    const options = ["--catch-up", "--tasks", "TODO.md"];
    const job = start(box, options, 'claude -p "$CLAUDE_GUARD_TASK"');
    await untilState(box, "waiting");
    if (state === "parked") job.kill("SIGKILL"), await job.done;
    const { stdout } = await box.run(["stop", "j"]);
    assertHas(stdout, `It was ${state}`, "after 1 step", `--resume ${linesOf(box, "steps")[0]}`);
    await job.done;
    await endLimit(box);
    await box.run(["tick"]);
    assert.deepEqual([await lastResult(box), box.read("TODO.md")], ["stopped", "- [ ] one\n"]);
    await start(box, options, 'claude -p "$CLAUDE_GUARD_TASK"').done;
    assert.deepEqual([conversations(box), jobTitles(box)], ["ab", []]);
  });
}

e2e("stop holds a job whose repository it leaves half changed", async (box) => {
  await box.shell("git init -q .");
  const job = start(box, ["--repo", "."], `touch half; ${PAUSE}`);
  await untilCommandRuns(box);
  assertHas((await box.run(["stop", "j"])).stdout, "half changed", "half", "resume j");
  await job.done;
  assert.deepEqual([(await jobsHere(box))[0].state, box.alerts], ["held", []]);
});

e2e("under the name claude, stop is Claude's", async (box) => {
  await box.job("j", "claude stop abc");
  assert.deepEqual(box.calls.map(({ args }) => args), [["stop", "abc"]]);
});

e2e("unschedule stops a run that has not begun", async (box) => {
  await box.run(["--open", "3600", "pause"]);
  const job = box.start(["--job", "j", "--catch-up", "--", ...CALL]);
  await untilState(box, "waiting");
  assert.equal((await box.run(["unschedule", "j", "--yes"])).code, 0);
  await job.done;
  await box.run(["--reset"]);
  await box.run(["tick"]);
  assert.deepEqual([box.calls, await jobsHere(box), jobTitles(box)], [[], [], []]);
  assert.equal((await viewOf(box, "history")).records.find(({ job }) => job).result, "stopped");
});

e2e("a job that calls claude --bg is told once that we cannot follow it", async (box) => {
  for (let i = 0; i < 2; i++) assert.equal((await box.job("j", "claude --bg hi")).code, 0);
  assert.deepEqual(box.titles, ["job j calls claude --bg, which the guard CANNOT FOLLOW"]);
});

e2e("calls that outlive their run still share its budget", async (box) => {
  box.claude(`sleep 1; ${AGENT}`);
  const late = (prompt) => `{ ${PAUSE}; claude -p ${prompt}; } >/dev/null 2>&1 &`;
  await box.job("j", `${late("a")} ${late("b")}`, ["--budget", "9"]);
  box.write("go", "");
  await until(() => box.calls.length === 2);
  const caps = box.calls.map(({ args }) => Number(args[args.indexOf("--max-budget-usd") + 1]));
  assert.deepEqual(caps, [9, 8]);
});

e2e("calls that an agent starts side by side share the budget", async (box) => {
  const inner = `${PAUSE}; ${AGENT}`;
  box.claude(`[ "$2" = outer ] && { claude -p a & claude -p b & wait; exit; }; ${inner}`);
  const job = box.job("j", "claude -p outer", ["--budget", "2"]);
  await until(() => box.read("started"));
  const caps = () =>
    box.calls.map(({ args }) => Number(args[args.indexOf("--max-budget-usd") + 1]));
  const atOnce = await sleep(1).then(caps);
  box.write("go", "");
  await job;
  assert.ok(atOnce.slice(1).reduce((a, b) => a + b) <= 2, `${atOnce}`);
  assert.equal(box.calls.length, 3);
});

e2e("a call that an agent kills does not take the budget with it", async (box) => {
  const kills =
    "claude -p inner > /dev/null 2>&1 & until [ -f started ]; do sleep 0.05; done; kill -9 $!; wait";
  box.claude(`case $2 in outer) ${kills} ;; inner) ${PAUSE} ;; esac; ${AGENT}`);
  const { stdout } = await box.job("j", "claude -p outer; claude -p next", ["--budget", "10"]);
  assert.equal(stdout, "Done\nDone\n");
});

e2e("stop ends a call that its task has left waiting in the background", async (box) => {
  meetLimit(box);
  box.write("TODO.md", "- [ ] one\n");
  const code =
    "claude -p hi > /dev/null 2>&1 & echo $! > call; until [ -f steps ]; do sleep 0.05; done";
  const job = start(box, ["--catch-up", "--tasks", "TODO.md"], code);
  await untilState(box, "waiting");
  await box.run(["stop", "j"]);
  await job.done;
  await until(() => !isAlive(box.read("call")));
  assert.deepEqual([conversations(box), await lastResult(box)], ["a", "stopped"]);
});

e2e("a call that has outlived its run is said to go on by itself", async (box) => {
  meetLimit(box, `${PAUSE}; ${AGENT}`);
  const code = "claude -p hi > out 2> err & until [ -f started ]; do sleep 0.05; done";
  await box.job("j", code, ["--catch-up"]);
  box.write("go", "");
  await until(() => box.alerts.length > 0);
  await endLimit(box);
  assertHas(box.alerts[1], "it is now continued");
  await until(() => box.read("out") === "Done\n");
});
