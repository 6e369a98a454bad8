// The fixtures are what released builds stored. They must never be rewritten to suit a later release.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { tryLock } from "../../lib/base/lock.ts";
import { totalsSince } from "../../lib/db/totals.ts";
import { AGENT, jobsOf, viewOf } from "../support/agent.ts";
import { inProcess } from "../support/in_process.ts";
import { DAY, HOUR, MAX_TURNS, NOW, OK, WEEKLY_RESET } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { jobsHere, runHere, viewHere } from "../support/subcommands.ts";

e2e("state in format 1 opens whole", async (box) => {
  const env = { FIXTURE: `${import.meta.dirname}/../fixtures/format_1` };
  await box.shell('mkdir ~/.claude && cp -R "$FIXTURE" ~/.claude/state', { env });

  const status = await box.run(["status", "--json"]);
  const { open_until, quota, jobs } = JSON.parse(status.stdout);
  assert.deepEqual([status.stderr, open_until, quota[0].utilization], [
    "",
    WEEKLY_RESET + 60,
    0.42,
  ]);
  assert.deepEqual(jobs.map(({ label, state, cost_usd }) => [label, state, cost_usd]), [
    ["deploy", "held", null],
    ["digest", "idle", 0.25],
  ]);
  assert.equal(JSON.parse((await box.run(["history", "--json"])).stdout).totals.runs, 2);

  box.claude(OK);
  box.now += 900;
  assert.equal((await box.run(["tick"])).stderr, "");
  assert.deepEqual(box.titles.map((title) => title.split(" (")[0]), [
    "circuit OPEN",
    "circuit CLOSED",
  ]);
  assert.match(box.alerts[0], /^circuit OPEN .*\nGuarded calls and jobs are stopped/);
  assertHas(box.alerts[1], "digest: 1 time");
});

/** Both repositories have changes on top of their one commit, as their jobs left them. */
const REPOSITORIES = `for name in site wiki; do
  git init -q -b main $name; cd $name; echo one > page; git add page
  GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' \\
    git -c user.name=t -c user.email=t@example.com commit -qm one
  echo two > page; cd ..
done`;

/** Moves a fixture in, and gives what its own build printed for it. `first` is b0d3725's. */
async function restore(box, build) {
  const env = { FIXTURE: `${import.meta.dirname}/../fixtures/format_1_${build}`, ROOT: box.root };
  await box.shell(
    `cp -R "$FIXTURE"/. "$ROOT"; mv ~/claude ~/.claude; ${REPOSITORIES}
    find ~ "$ROOT/views.json" -type f -exec perl -pi -e 's,/sandbox,$ENV{ROOT},g' {} +`,
    { env },
  );
  return JSON.parse(box.read(`${box.root}/views.json`));
}

/** `ours` with only the fields that `theirs` has, since JSON may gain fields. */
function fieldsOf(theirs, ours) {
  if (Array.isArray(ours)) return ours.map((item, index) => fieldsOf(theirs?.[index], item));
  if (Object(theirs) !== theirs || Object(ours) !== ours) return ours;
  return Object.fromEntries(
    Object.keys(theirs).map((key) => [key, fieldsOf(theirs[key], ours[key])]),
  );
}

function assertSame(ours, theirs) {
  assert.deepEqual(fieldsOf(theirs, ours), theirs);
}

/** Within one second, or at one cost, there is no order. */
function sorted(items) {
  const key = (it) =>
    JSON.stringify([
      it.at,
      it.type,
      it.label,
      it.job,
      it.kind,
      it.event,
      it.seconds,
      it.conversation?.id,
    ]);
  return items.toSorted((a, b) => key(a).localeCompare(key(b)));
}

async function assertSameHistory(box, views) {
  const theirs = views["history --json --since 30d"];
  const ours = await viewHere(box, "history", "--since", "30d");
  assertSame(sorted(ours.records), sorted(theirs.records).map(({ v: _, ...record }) => record));
  assertSame(ours.totals, theirs.totals);
}

function changed(jobs, changes) {
  return jobs.map((job) => ({ ...job, ...changes[job.label] }));
}

const VANISHED = { edit: { last_reason: "it vanished" } };

e2e("the views of the first release's state are as they were", async (box) => {
  const views = await restore(box, "first");
  const { jobs, quota: _, ...circuits } = views["status --json"];
  // It counted a run that was cut short as skipped.
  Object.assign(jobs.find(({ label }) => label === "cut").days.at(-1), {
    skipped: 0,
    cut_short: 1,
  });
  const status = await viewOf(box, "status");
  assertSame(status, { ...circuits, jobs: changed(jobs, VANISHED) });
  assert.equal(status.quota.at(-1).utilization, 0.3);
  await assertSameHistory(box, views);
});

e2e(
  "the views of the last state in format 1 are as they were, and show parked runs",
  async (box) => {
    const views = await restore(box, "last");
    for (const command of ["status", "jobs"]) {
      const [theirs, ours] = [views[`${command} --json`], await viewHere(box, command)];
      const parked = ours.jobs.filter(({ state }) => state === "parked");
      assert.deepEqual(parked.map(({ label }) => label), ["left", "owed", "queued"]);
      const news = parked.map((
        { label, state, waiting_for, until },
      ) => [label, { state, waiting_for, until }]);
      assertSame(ours, {
        ...theirs,
        jobs: changed(theirs.jobs, { ...VANISHED, ...Object.fromEntries(news) }),
      });
    }
    await assertSameHistory(box, views);
    const [theirs, ours] = [views["usage --json"], await viewHere(box, "usage")];
    assertSame({ ...ours, jobs: sorted(ours.jobs) }, { ...theirs, jobs: sorted(theirs.jobs) });
    for (const args of [["digest"], ["Two calls/day"], ["flaky", "--failed"], ["cut"]]) {
      assert.equal((await runHere(box, ["logs", ...args])).stdout, views[`logs ${args.join(" ")}`]);
    }
    assertHas((await runHere(box, ["answer"])).stdout, "(deploy) The job is held", "Which region?");
    assert.deepEqual(namesIn(box.dataDir), ["holds.json", "logs", "state.db", "state.db-journal"]);
  },
);

e2e("work that format 1 had stopped, held or owed is taken up where it was", async (box) => {
  await restore(box, "last");
  box.now += 4 * HOUR;
  await box.call();
  assert.deepEqual(box.titles.map((title) => title.split(" (")[0]), [
    "circuit OPEN",
    "circuit CLOSED",
  ]);
  assertHas(box.alerts[1], "digest", "--resume a82840ea");

  box.claude(AGENT, OK);
  await box.run(["--job", "owed", "--catch-up", "--", "claude", "-p", "review"]);
  await box.run(["--job", "left", "--catch-up=30m", "--", "claude", "-p", "write"]);
  assert.match(box.read("steps"), /^7c73329c-.*\nbdcef0ce-.*\n$/);

  const wiki = { cwd: box.path("wiki") };
  assertHas((await box.job("edit", "echo ran", ["--repo", "."], wiki)).stderr, "reason=held");
  assertHas((await box.job("deploy", "echo ran")).stderr, "reason=held");
  assertHas((await box.job("resting", "echo ran")).stderr, "reason=paused");
  await box.job("flaky", "false");
  assert.equal((await jobsHere(box)).find(({ label }) => label === "flaky").streak, 3);
});

e2e("days that a cut history no longer covers keep their tallies", async (box) => {
  const views = await restore(box, "last");
  const path = `${box.dataDir}/history/000001.jsonl`;
  // The cut falls between the two skips of one day.
  box.write(path, box.read(path).replace(/^[^]*?"result":"skipped".*\n/, ""));
  const days = (jobs) => jobs.map(({ label, last_result, days }) => [label, last_result, days]);
  assertSame(days(await jobsHere(box)), days(views["status --json"].jobs));
  await box.job("digest", "claude -p hi");
  assert.deepEqual((await jobsHere(box)).flatMap((job) => job.days).filter(({ idle }) => idle), []);
});

/** Adds this many calls to the old history. */
function lengthen(box, calls, more = {}) {
  const call = { v: 1, type: "call", at: NOW - DAY, kind: "ok", account: "default", ...more };
  box.write(`${box.dataDir}/history/000002.jsonl`, `${JSON.stringify(call)}\n`.repeat(calls));
}

async function assertWhole(box, views, moreCalls) {
  assert.equal((await jobsOf(box)).length, views["status --json"].jobs.length);
  const period = { since: NOW - 30 * DAY, current: [] };
  const totals = await inProcess(box, (settings) => totalsSince(settings, period));
  const theirs = views["history --json --since 30d"].totals;
  assert.deepEqual([totals.calls, totals.runs], [theirs.calls + moreCalls, theirs.runs]);
}

e2e(
  "kill -9 during the import keeps the old files, and the next start imports them",
  async (box) => {
    const views = await restore(box, "last");
    // More than SQLite's cache of 2 MB holds, so that some of it is in the file by then.
    lengthen(box, 4000, { model: "m".repeat(900) });
    // The import stands still when it opens this, with all the history in its transaction.
    const pipe = `${box.dataDir}/jobs/zz.json`;
    await box.shell(`mkfifo ${pipe}`);
    const first = box.start(["status"]);
    using _writer = await Deno.open(pipe, { write: true });
    first.kill("SIGKILL");
    await first.done;
    Deno.removeSync(pipe);
    assert.equal(namesIn(`${box.dataDir}/history`).length, 2);
    await assertWhole(box, views, 4000);
  },
);

e2e("several first starts at once import everything once", async (box) => {
  const views = await restore(box, "last");
  lengthen(box, 20_000);
  const starts = [["status"], ["jobs"], ["usage"], ["history", "digest"]].map((args) =>
    box.run(args)
  );
  for (const { code, stderr } of await Promise.all(starts)) {
    assert.deepEqual([code, stderr], [0, ""]);
  }
  await assertWhole(box, views, 20_000);
});

e2e("a job's file that goes during the import makes no job", async (box) => {
  box.write(`${box.dataDir}/jobs/kept.json`, '{"streak": 2}');
  Deno.symlinkSync("nowhere", `${box.dataDir}/jobs/gone.json`);
  assert.deepEqual((await jobsHere(box)).map(({ label, streak }) => [label, streak]), [[
    "kept",
    2,
  ]]);
});

e2e("a run of format 1 that still waits keeps its place, and is counted once", async (box) => {
  await restore(box, "last");
  const queued = async () => (await jobsOf(box)).find(({ label }) => label === "queued");
  const path = `${box.dataDir}/jobs/queued.json`;
  const { running: _, owed: _owed, ...job } = JSON.parse(box.read(path));
  {
    using _itsLock = tryLock(box.paths.lock("job-queued"));
    assert.equal((await queued()).state, "waiting");
    assertHas((await box.job("queued", "echo twice")).stderr, "reason=already-running");
    // It writes its job's file, and then the history.
    const run = { at: NOW, result: "ok", seconds: 1 };
    box.write(path, JSON.stringify({ ...job, runs: [run] }));
    await queued();
    box.write(
      `${box.dataDir}/history/000001.jsonl`,
      JSON.stringify({ type: "run", job: "queued", ...run }),
    );
  }
  const { state, last_result, days } = await queued();
  assert.deepEqual([state, last_result, days.at(-1).ran, box.read(path)], [
    "idle",
    "ok",
    1,
    undefined,
  ]);
});

e2e("a run of format 1 is signalled when a call below it fails", async (box) => {
  const script = `trap 'echo signalled' URG
    CLAUDE_GUARD_TERMS='{"pid":'$$',"ledger":"/gone"}' CLAUDE_GUARD_RUN=old "$GUARD" -p hi; :`;
  assert.equal((await box.shell(script)).stdout, "OK\n");
  box.claude(MAX_TURNS);
  assertHas((await box.shell(script)).stdout, "signalled");
});

e2e("a question's number stands when a process of format 1 writes its file anew", async (box) => {
  await runHere(box, ["ask", "Which region?"]);
  box.write(`${box.dataDir}/ask-files.json`, '{"paths": [], "version": 1}');
  assert.equal((await runHere(box, ["answer", "1", "North"])).code, 0);
});

e2e("the classic guard's circuit file opens beside the files of format 1", async (box) => {
  await restore(box, "last");
  const classic = {
    consecutive_failures: [],
    open_until: NOW + HOUR,
    opened_at: NOW,
    reason: "quota-message",
  };
  box.write(box.stateFile, JSON.stringify(classic));
  assert.equal((await box.status()).open_until, NOW + HOUR);
  assert.equal((await viewHere(box, "history")).totals.runs_deferred, 2);
});
