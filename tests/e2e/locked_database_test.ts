// A lock that passes changes no result. One that lasts hides no failure, and repeats no work.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { shellWord } from "../../lib/base/text.ts";
import { AGENT, jobsOf, waitingCount } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  jobTitles,
  meetLimit,
  useClock,
  useFastClock,
} from "../support/limit.ts";
import { MAX_TURNS, OK, SESSION_LIMIT, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, hasCommand, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";

const READER = "BEGIN; SELECT count(*) FROM runs";
/** On the fast clock, a limit of some hours would end by itself within a minute. */
const WEEKLY_AGENT = AGENT.replace(shellWord(SESSION_LIMIT.stdout), shellWord(WEEKLY_LIMIT.stdout));

/** Holds the database as `sql` does, until it is disposed of. */
function lock(box, sql = READER) {
  const db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  db.exec(sql);
  return db;
}

function startJob(box, code, options = []) {
  return box.start(["--job", "j", ...options, "--", "sh", "-c", code]);
}

async function lastResult(box) {
  return (await jobsOf(box))[0].last_result;
}

for (const [who, sql] of [["reader", READER], ["writer", "BEGIN EXCLUSIVE"]]) {
  e2e(`a ${who} that holds the database as a job starts hides nothing of its run`, async (box) => {
    await box.job("j", "true");
    const clock = useClock(box);
    let job;
    {
      using _lock = lock(box, sql);
      job = startJob(box, `${PAUSE}; false`);
      await clock.pass(0, () => job.pid);
    }
    clock.advance(1);
    await until(() => box.read("started"));
    assert.equal((await jobsOf(box))[0].state, "running");
    box.write("go", "");
    await job.done;
    assert.deepEqual([await lastResult(box), box.titles], ["failed", ["job j FAILED"]]);
  });
}

e2e("a run that began under a lasting lock is found once that is gone", async (box) => {
  await box.job("j", "true");
  using _clock = useFastClock(box);
  let job;
  {
    using _lock = lock(box);
    job = startJob(box, PAUSE);
    await until(() => box.read("started"));
  }
  await until(() => hasCommand(box));
  assert.equal((await jobsOf(box))[0].state, "running");
  assertHas((await box.run(["stop", "j"])).stdout, "Stopped the run of j");
  await job.done;
  assert.deepEqual([await lastResult(box), box.titles], ["stopped", []]);
});

e2e("a call and a run that end during a passing lock are recorded as they ended", async (box) => {
  const clock = useClock(box);
  box.claude(`echo $PPID > call; ${PAUSE}; echo OK`, OK);
  const job = startJob(box, "claude -p hi", ["--then", "touch then"]);
  await untilCommandRuns(box);
  {
    using _lock = lock(box);
    box.write("go", "");
    await clock.pass(0, () => box.read("call").trim());
  }
  await clock.during(job.done);
  await box.run(["tick"]);
  const { records } = JSON.parse((await box.run(["history", "--json"])).stdout);
  const ends = records.filter(({ type }) => type !== "probe").map((it) => it.kind ?? it.result);
  assert.deepEqual(ends, ["ok", "ok"]);
  assert.deepEqual([box.read("then"), box.titles], ["", []]);
});

e2e("a run that fails during a long lock is alerted at once, and recorded later", async (box) => {
  const clock = useClock(box);
  box.claude(MAX_TURNS);
  const job = startJob(box, `${PAUSE}; claude -p hi; true`, ["--then", "touch then"]);
  await untilCommandRuns(box);
  {
    using _lock = lock(box);
    box.write("go", "");
    await until(() => {
      clock.advance(5);
      return box.titles.length > 0;
    });
  }
  const { stdout } = await clock.during(job.done);
  await box.run(["tick"]);
  const [{ last_result, streak }] = await jobsOf(box);
  assert.deepEqual([stdout, box.read("then")], [MAX_TURNS.stdout, undefined]);
  assert.deepEqual([last_result, streak, box.titles], ["failed", 1, ["job j FAILED"]]);
});

e2e("a waiter goes on only once that can be recorded, and says why it waits", async (box) => {
  await box.shell("git init -q .");
  box.write(".gitignore", "limit\n");
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  using _clock = useFastClock(box);
  meetLimit(box, WEEKLY_AGENT);
  const job = box.job("j", "claude -p one && claude -p two", ["--catch-up", "--repo", "."]);
  await until(async () => await waitingCount(box) === 1);
  {
    using _lock = lock(box);
    await endLimit(box);
    await until(() => jobTitles(box).length > 0);
    assert.deepEqual([jobTitles(box), conversations(box)], [["job j waits UNSAVED"], "a"]);
  }
  assert.deepEqual([(await job).stdout, conversations(box)], ["Done\nDone\n", "aab"]);
});

e2e("a call whose good end could not be noted is not taken for killed later", async (box) => {
  using _clock = useFastClock(box);
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  box.claude(`[ "$2" = one ] && { ${PAUSE}; }; touch "$2"; echo OK`);
  const job = box.job("j", 'claude -p "$CLAUDE_GUARD_TASK"', ["--tasks", "TODO.md"]);
  await untilCommandRuns(box);
  {
    using _lock = lock(box);
    box.write("go", "");
    await until(() => box.read("two") !== undefined);
  }
  await job;
  assert.deepEqual([box.read("TODO.md"), await lastResult(box)], ["- [x] one\n- [x] two\n", "ok"]);
});

e2e("a refusal that cannot be counted is slow, so that a loop does not spin", async (box) => {
  const clock = useClock(box);
  const job = box.job("j", `${PAUSE}; claude -p hi & echo $! > call; wait; touch next`);
  await untilCommandRuns(box);
  await box.run(["--open", "3600", "pause"]);
  {
    using _lock = lock(box);
    box.write("go", "");
    await clock.pass(0, () => box.read("call")?.trim());
    assert.equal(box.read("next"), undefined);
    clock.advance(30);
    await until(() => box.read("next") !== undefined);
  }
  assertHas((await clock.during(job)).stderr, "CLAUDE_QUOTA_CIRCUIT_OPEN");
});

e2e("a cut conversation whose wait cannot be saved is named, in case it is ended", async (box) => {
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  using _clock = useFastClock(box);
  meetLimit(box, `${PAUSE}; ${WEEKLY_AGENT}`);
  const job = box.job("j", "claude -p hi", ["--catch-up"]);
  await untilCommandRuns(box);
  {
    using _lock = lock(box);
    box.write("go", "");
    await until(() => box.titles.includes("job j waits UNSAVED"));
    assertHas(box.alerts.at(-1), `--resume ${box.read("steps").trim()}`);
  }
  await endLimit(box);
  assert.equal((await job).stdout, "Done\n");
});

e2e("a run that began to wait under a lock still stops for a person's change", async (box) => {
  await box.shell("git init -q .");
  box.write(".gitignore", "limit\n");
  await box.job("j", "true");
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  using _clock = useFastClock(box);
  meetLimit(box, WEEKLY_AGENT);
  let job;
  {
    using _lock = lock(box);
    job = box.job("j", "claude -p one; touch published", ["--catch-up"]);
    await until(() => box.titles.includes("job j waits UNSAVED"));
  }
  await until(async () => await waitingCount(box) === 1);
  box.write("mine.txt", "An idea");
  await endLimit(box);
  const isTold = () => box.titles.includes("job j: its work tree has CHANGED");
  await until(() => isTold() || box.read("published") !== undefined);
  assert.deepEqual([conversations(box), box.read("published")], ["a", undefined]);
  await box.run(["stop", "j"]);
  await job;
});
