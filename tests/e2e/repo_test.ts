import assert from "node:assert/strict";
import { tryLock } from "../../lib/base/lock.ts";
import { OVERLOADED, WEEKLY_LIMIT } from "../support/replies.ts";
import { gitConfig } from "../support/repository.ts";
import { assertHas, e2e, isAlive, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";
import { untilRunsEnd } from "../support/stored_runs.ts";
import { jobsHere } from "../support/subcommands.ts";

const REPO = ["--repo", "."];

/** A pushed repository that already has a change, an untracked file and an unpushed commit. */
async function makeRepo(box) {
  box.write(`${box.home}/.gitconfig`, gitConfig());
  const { code, stderr } = await box.shell(`set -e
    git init -q --template= --bare ../remote; git init -q; git remote add origin ../remote
    echo one > kept.txt; echo one > dirty.txt; echo '- [ ] task' > TODO.md
    git add .; git commit -qm first; git push -q origin HEAD
    git commit -q --allow-empty -m earlier; echo two >> dirty.txt; touch untracked.txt`);
  assert.equal(code, 0, stderr);
}

async function isHeld(box) {
  return (await box.job("j", "true", REPO)).stderr.includes("reason=held");
}

/** Whether the hold is on record already, with no further firing. */
async function hasHold(box) {
  return (await jobsHere(box))[0].state === "held";
}

e2e(
  "a failed run that left work holds the job, and the alert lists only that work",
  async (box) => {
    await makeRepo(box);
    await box.job(
      "j",
      `git commit -q --allow-empty -m halfway; rm kept.txt; touch '新 file'; exit 1`,
      REPO,
    );
    assert.deepEqual([box.titles, await isHeld(box)], [["job j HELD"], true]);
    assertHas(box.alerts[0], "halfway", "D kept.txt", "?? 新 file", "exit 1");
    assert.doesNotMatch(box.alerts[0], /earlier|dirty|untracked/);
    assertHas(box.read("ASK.md"), "kept.txt");
  },
);

for (
  const [what, code, held] of [
    ["a further edit to a file that was dirty", "echo three >> dirty.txt; exit 1", true],
    ["a change that was there before", "touch dirty.txt; exit 1", false],
    ["a commit that was pushed", "git commit -qam done; git push -q origin HEAD; exit 1", false],
    ["a question in ASK.md", "claude-quota-guard ask Why?; exit 1", false],
    ["what a good run leaves", "touch new.txt", false],
  ]
) {
  e2e(`${what} ${held ? "holds" : "does not hold"} the job`, async (box) => {
    await makeRepo(box);
    await box.job("j", code, REPO);
    assert.equal(await (held ? hasHold(box) : isHeld(box)), held);
  });
}

e2e("a deferred run that left work holds the job", async (box) => {
  await makeRepo(box);
  box.claude(WEEKLY_LIMIT);
  await box.job("j", "touch half.txt; claude -p hi", REPO);
  assertHas(box.alerts[1], "HELD", "half.txt");
});

e2e("a vanished run that left work holds the job", async (box) => {
  await makeRepo(box);
  const job = box.start(["--job", "j", ...REPO, "--", "sh", "-c", PAUSE]);
  await untilCommandRuns(box);
  job.kill("SIGKILL");
  await until(() => !isAlive(box.read("started")));
  assert.equal(await isHeld(box), true);
  assertHas(box.alerts[0], "vanished", "?? started");
});

e2e("tick tells of a vanished run, and the next firing holds the job for its work", async (box) => {
  await makeRepo(box);
  const job = box.start(["--job", "j", ...REPO, "--", "sh", "-c", PAUSE]);
  await untilCommandRuns(box);
  job.kill("SIGKILL");
  await until(() => !isAlive(box.read("started")));

  await box.run(["tick"]);
  assert.ok(box.titles.includes("job j VANISHED"));
  assert.equal(await isHeld(box), true);
  assertHas(box.alerts.at(-1), "HELD", "?? started");
});

e2e("half-applied work is never retried", async (box) => {
  await makeRepo(box);
  box.claude(OVERLOADED);
  await box.job("j", "touch half.txt; claude -p hi", [...REPO, "--retry", "--retry-delay", "0"]);
  assert.deepEqual([box.calls.length, await hasHold(box)], [1, true]);
});

e2e("our ticks, and the work of tasks that succeeded, do not count", async (box) => {
  await makeRepo(box);
  box.write("TODO.md", "- [ ] good\n- [ ] bad\n");
  await box.job("j", `[ $CLAUDE_GUARD_TASK = good ] && touch done.txt`, [
    ...REPO,
    "--tasks",
    "TODO.md",
  ]);
  assert.equal(await isHeld(box), false);
});

e2e("a repository with no commit yet can be watched", async (box) => {
  await box.shell("git init -q");
  await box.job("j", "touch half.txt; exit 1", REPO);
  assertHas(box.alerts[0], "?? half.txt");
});

e2e("work that a failed run stashed holds the job", async (box) => {
  await makeRepo(box);
  await box.job("j", "echo half >> kept.txt; git stash -q; exit 1", REPO);
  assert.ok(await hasHold(box));
});

e2e("a stop that comes before the command keeps it from starting", async (box) => {
  await makeRepo(box);
  box.script(`${box.root}/bin/git`, `${PAUSE}; exec /usr/bin/git "$@"`);
  const job = box.start(["--job", "j", ...REPO, "--", "echo", "ran"]);
  await until(() => box.read("started"));
  job.kill("SIGTERM");
  await box.status();
  box.write("go", "");
  const { signal, stdout } = await job.done;
  assert.deepEqual([signal, stdout], ["SIGTERM", ""]);
});

e2e("a good run whose guard dies during --then is not half applied", async (box) => {
  await makeRepo(box);
  const line = [
    "--job",
    "j",
    ...REPO,
    "--then",
    `[ -f started ] || { ${PAUSE}; }`,
    "--",
    "touch",
    "new",
  ];
  const job = box.start(line);
  await untilCommandRuns(box);
  job.kill("SIGKILL");
  await job.done;
  assert.equal((await box.run(line)).stderr, "");
  assert.deepEqual(box.titles, ["job j: its --then command FAILED"]);
});

e2e("a failed run that deleted an untracked file holds the job", async (box) => {
  await makeRepo(box);
  await box.job("j", "rm untracked.txt; exit 1", REPO);
  assertHas(box.alerts[0], "HELD", "deleted untracked.txt");
});

e2e("a hold stands though its run is killed before it can write to ASK.md", async (box) => {
  await makeRepo(box);
  await box.run(["ask", "Anything else?"]);
  const lock = tryLock(box.paths.lock("checklists"));
  const job = box.start(["--job", "j", ...REPO, "--", "sh", "-c", "touch half.txt; exit 1"]);
  await until(() => box.read("half.txt") === "");
  await untilRunsEnd(box);
  await box.shell(`kill -9 ${job.pid}`);
  await job.done;
  lock[Symbol.dispose]();

  assert.equal(await isHeld(box), true);
  assertHas(box.read("ASK.md"), "(j) ");
});
