// Whatever is wrong with the database, work goes on, what was stopped stays so, and no view lies.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { namesIn, statOf, writeAll } from "../../lib/base/files.ts";
import { questionList } from "../../lib/cli/views/questions_view.ts";
import { ask, closeEntry, openEntries } from "../../lib/job/questions/questions.ts";
import { storeGoodRuns, storeJob } from "../db/stored.ts";
import { AGENT, waitingCount } from "../support/agent.ts";
import { inProcess } from "../support/in_process.ts";
import { useFastClock } from "../support/limit.ts";
import { DAY, MAX_TURNS, NOW, OK, SESSION_LIMIT, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

/** Stores a held job with its question 1, a paused job, and one that is well. */
async function storeJobs(box) {
  await box.shell("git init -q repo");
  await box.job("held", "touch half; false", ["--repo", "."], { cwd: box.path("repo") });
  storeJob(box, "paused", { paused: { at: NOW } });
  storeJob(box, "well");
}

/** Files a question, and closes it if there is a reply. */
function storeQuestion(box, text, reply) {
  return inProcess(box, async (settings) => {
    const { number } = await ask(settings, box.path("ASK.md"), { text });
    const entry = openEntries(settings).find((entry) => entry.number === number);
    if (reply) assert.ok(await closeEntry(settings, entry, reply));
  });
}

async function assertStillStopped(box) {
  for (const label of ["held", "paused"]) {
    const { stdout, stderr } = await box.job(label, "echo ran");
    assert.equal(stdout, "");
    assertHas(stderr, `reason=${label}`);
  }
}

/** A job runs, a failure that its script swallows is one, and a limit is told and then refuses. */
async function assertWorkGoesOn(box) {
  box.claude(`[ "$2" = bad ] && { echo "${MAX_TURNS.stdout.trim()}"; exit 1; }; echo OK`);
  await box.job("well", "claude -p good", ["--then", "touch good"]);
  await box.job("well", "claude -p bad; true", ["--then", "touch bad"]);
  assert.deepEqual([box.read("good"), box.read("bad")], ["", undefined]);
  assert.ok(box.titles.includes("job well FAILED"));
  box.claude(WEEKLY_LIMIT);
  assert.deepEqual([(await box.call()).code, (await box.call()).code], [1, 75]);
  assert.equal(box.titles.filter((title) => title.startsWith("circuit OPEN")).length, 1);
}

function query(box, sql) {
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  return db.prepare(sql).all();
}

function overwrite(box, offset, text) {
  using file = Deno.openSync(box.paths.database, { write: true });
  file.seekSync(offset, Deno.SeekMode.Start);
  writeAll(file, text);
}

function bytesOf(box) {
  return Deno.readFileSync(box.paths.database);
}

const PAGE = 4096;
const DAMAGE = {
  "its header overwritten": (box) => overwrite(box, 0, "x".repeat(100)),
  "its middle overwritten": (box) =>
    overwrite(box, PAGE, "x".repeat(bytesOf(box).length - 2 * PAGE)),
  "its rows garbled": (box) => query(box, "UPDATE jobs SET more = 'x' || more"),
  "its end cut off": (box) => Deno.truncateSync(box.paths.database, 3 * PAGE),
  "nothing left": (box) => Deno.truncateSync(box.paths.database),
};

for (const [what, damage] of Object.entries(DAMAGE)) {
  e2e(`a database with ${what} starts anew, which is told once and lifts no hold`, async (box) => {
    await storeJobs(box);
    await storeQuestion(box, "Which region?", "North");
    damage(box);
    await assertStillStopped(box);
    await assertWorkGoesOn(box);
    await box.run(["tick"]);
    assert.equal(box.titles.filter((title) => title.includes("DAMAGED")).length, 1);
    const aside = namesIn(box.dataDir).filter((name) => name.includes(".damaged-"));
    assert.equal(aside.length, what === "nothing left" ? 0 : 1);

    await storeQuestion(box, "Which colour?");
    const listed = await inProcess(box, (settings) => questionList(openEntries(settings)));
    assert.match(listed.join("\n"), /^ +3\. \(held\)[^]* 4\. Which colour/);
    const states = (await jobsHere(box)).map(({ state }) => state);
    assert.deepEqual(states, ["held", "paused", "idle"]);
  });

  e2e(`with ${what} in the middle of a run, a failed call is not taken for ok`, async (box) => {
    storeGoodRuns(box, "j", [1]);
    box.claude(MAX_TURNS);
    const job = box.job("j", `claude -p hi; ${PAUSE}`, ["--then", "touch then"]);
    await untilCommandRuns(box);
    damage(box);
    await box.run(["status"]);
    box.write("go", "");
    await job;
    assert.deepEqual([box.read("then"), (await jobsHere(box))[0].last_result], [
      undefined,
      "failed",
    ]);
    assert.ok(box.titles.includes("job j FAILED"));
  });
}

/** Each lasts until what it gives is disposed of. */
const OUT_OF_USE = {
  locked(box) {
    const db = new DatabaseSync(box.paths.database);
    db.exec("BEGIN EXCLUSIVE");
    return db;
  },
  "of a later format"(box) {
    query(box, "PRAGMA user_version = 3");
    query(box, "PRAGMA journal_mode = WAL");
    const before = bytesOf(box);
    return {
      [Symbol.dispose]() {
        assert.ok(before.toHex() === bytesOf(box).toHex(), "The file has changed");
        query(box, "PRAGMA user_version = 2");
      },
    };
  },
};

for (const [what, arrange] of Object.entries(OUT_OF_USE)) {
  e2e(`while the database is ${what}, work goes on and holds stand`, async (box) => {
    await storeJobs(box);
    using _clock = useFastClock(box);
    const halfDone = ["--repo", "."];
    // The held job keeps every other out of its own repository.
    await box.shell("git init -q other");
    {
      using _fault = arrange(box);
      await Promise.all([
        assertStillStopped(box),
        box.job("new", "touch more; false", halfDone, { cwd: box.path("other") }),
      ]);
      await assertWorkGoesOn(box);
    }
    await box.run(["--reset"]);
    assertHas((await box.job("new", "echo ran")).stderr, "reason=held");
    await box.run(["resume", "new"]);
    assert.equal((await box.job("new", "echo ran")).stdout, "ran\n");
  });

  e2e(`while the database is ${what}, the views say so and no number is given`, async (box) => {
    await storeJobs(box);
    await box.job("well", "claude -p hi");
    using _fault = arrange(box);
    const commands = [
      "status --json",
      "status",
      "health",
      "pause well",
      "history",
      "usage",
      "report",
      "logs well",
      "answer",
    ];
    const [json, status, health, ...failing] = await Promise.all(
      commands.map((line) => box.run(line.split(" "))),
    );
    assert.deepEqual(
      JSON.parse(json.stdout).jobs.map(({ state }) => state),
      Array(3).fill("unreadable"),
    );
    assert.match(status.stdout, /^well +UNREADABLE/m);
    assert.match(status.stdout, /^Needs you: 1 unreadable database/);
    assertHas(status.stderr, what === "locked" ? "database is locked" : "upgrade");
    assertHas(health.stdout, "the database cannot be used");
    for (const { code, stdout } of failing) assert.deepEqual([code, stdout], [1, ""]);
    await box.run(["ask", "Which colour?"]);
    assertHas(box.alerts.at(-1), "Which colour?");
    assert.doesNotMatch(box.alerts.at(-1), /answer \d/);
  });
}

e2e("a run that outlasts an upgrade writes nothing into the later format", async (box) => {
  using _clock = useFastClock(box);
  const job = box.job("j", `${PAUSE}; false`);
  await untilCommandRuns(box);
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  db.exec("PRAGMA user_version = 3");
  const before = bytesOf(box).toHex();
  box.write("go", "");
  assert.equal((await job).code, 1);
  assert.deepEqual([before === bytesOf(box).toHex(), box.titles], [true, ["job j FAILED"]]);
});

e2e("the database and its copies are private, whatever the umask", async (box) => {
  await box.shell('umask 0; "$GUARD" --job j -- true');
  for (const name of ["state.db", "state.db-journal", "holds.json"]) {
    assert.equal(statOf(`${box.dataDir}/${name}`).mode & 0o777, 0o600);
  }
});

e2e("waiting calls that were killed leave nothing behind, even with no tick", async (box) => {
  const clock = box.now = box.write(`${box.home}/.claude/state/now`, `${NOW}`);
  box.env.CLAUDE_GUARD_WAIT_SECONDS = `${DAY}`;
  box.write("limit", "");
  box.claude(AGENT, SESSION_LIMIT);
  for (const prompt of ["cut short", "never begun"]) {
    const waiter = box.start(["-p", prompt]);
    await until(async () => await waitingCount(box) === 1);
    waiter.kill("SIGKILL");
    await waiter.done;
  }
  box.write(clock, `${NOW + 2 * DAY}`);
  box.claude(OK);
  await box.call();
  assert.deepEqual(namesIn(box.paths.locks).filter((name) => /^(call|run)-/.test(name)), []);
  assert.deepEqual(query(box, "SELECT id FROM runs WHERE state = 'parked'"), []);
});
