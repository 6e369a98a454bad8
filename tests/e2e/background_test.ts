// Work that outlives a command, and where a job's output goes.

import assert from "node:assert/strict";
import { useClock } from "../support/limit.ts";
import { assertHas, e2e, isAlive, until } from "../support/sandbox.ts";

const AFTER_GO = "while [ -d $PWD ] && [ ! -f go ]; do sleep 0.05; done";

e2e("background work outlives a job or a call, and its output arrives", async (box) => {
  const work = `(${AFTER_GO}; echo x; echo y >&2; touch uploaded) & echo done`;
  box.claude(work);
  for (const run of [`--job j -- sh -c '${work}'`, "-p hi"]) {
    await box.shell(`rm -f go uploaded; "$GUARD" ${run} >out 2>err; touch go`);
    await until(() =>
      box.read("uploaded") === "" && box.read("err") && box.read("out").includes("x")
    );
    assert.deepEqual([box.read("out"), box.read("err")], ["done\nx\n", "y\n"]);
  }
});

e2e("background work that never pauses loses no line", async (box) => {
  const work = "(n=0; until [ -f go ]; do echo $((n += 1)); done; echo end) &";
  await box.shell(`"$GUARD" --job j -- sh -c '${work}' >out; touch go`);
  await until(() => box.read("out").endsWith("end\n"));
  const lines = box.read("out").split("\n").slice(0, -2);
  assert.ok(lines.every((line, index) => line === String(index + 1)));
});

e2e("a slow tee of the command's own gets all its output", async (box) => {
  const code = `exec > >(${AFTER_GO}; tee log); echo one; echo two`;
  await box.shell(`"$GUARD" --job j -- bash -c '${code}' >out; touch go`);
  await until(() => box.read("log") === "one\ntwo\n" && box.read("out") === "one\ntwo\n");
});

e2e("a daemon holds up neither the job's reader nor its next firing, and lives on", async (box) => {
  const daemon = `(${AFTER_GO}; echo x; echo y >&2; touch alive) & echo started`;
  assert.equal((await box.job("j", daemon)).stdout, "started\n");
  assert.equal((await box.job("j", "echo again")).stdout, "again\n");
  box.write("go", "");
  await until(() => box.read("alive") === "");
});

e2e("a scheduler's log gets our own lines, and none of the job's", async (box) => {
  const log = box.write(`${box.dataDir}/scheduler-logs/j.log`, "");
  const code = `echo hush-out; echo hush-err >&2; (${AFTER_GO}; echo hush-late; touch late) &`;
  const fire = `"$GUARD" --job j --then 'echo hush-then' -- sh -c '${code}' >>${log} 2>&1`;
  await box.shell(`${fire}; touch go; "$GUARD" --open 600 pause; ${fire}`);
  await until(() => box.read("late") === "");
  assert.doesNotMatch(box.read(log), /hush/);
  assertHas(box.read(log), "CLAUDE_QUOTA_JOB_SKIPPED");
  assertHas(box.everythingIn(`${box.dataDir}/logs`), "hush-out", "hush-err", "hush-then");
  await box.run(["--reset"]);
  assert.equal((await box.job("j", "echo by hand")).stdout, "by hand\n");
});

e2e("where ps shows no sessions, a timeout still ends an orphan in its own group", async (box) => {
  box.script(
    `${box.root}/bin/ps`,
    `case "$*" in *sid*) echo "ps: sid: keyword not found" >&2; exit 1 ;; esac
    /bin/ps "$@" | tee -a ${box.path("listed")}`,
  );
  const orphan =
    "import os, time; os.setpgid(0, 0); print(os.getpid(), flush=True); time.sleep(600)";
  const untilListed = 'until [ -s pid ] && grep -qsw "$(cat pid)" listed; do sleep 0.1; done';
  const code = `(python3 -c '${orphan}' >pid & ${untilListed}); touch orphaned; sleep 600`;
  const clock = useClock(box);
  const job = box.job("j", code, ["--timeout", "1m"]);
  await until(() => box.read("orphaned") === "");
  clock.advance(61);
  assert.equal((await job).code, 124);
  assert.ok(box.read("pid") && !isAlive(box.read("pid")));
});
