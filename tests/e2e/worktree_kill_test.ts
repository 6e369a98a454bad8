// A job with --worktree loses nothing to `kill -9`, whichever step that comes at.

import assert from "node:assert/strict";
import { which } from "../../lib/process/programs.ts";
import {
  changedAt,
  keptBranches,
  landed,
  makeRepository,
  pushFromElsewhere,
  sh,
} from "../support/repository.ts";
import { assertHas, e2e, hasCommand, until } from "../support/sandbox.ts";

/** Where a run is killed: after the git command that matches, for the first time once it is armed. */
const STEPS = {
  "making the worktree": ["worktree add", "before"],
  "staging good work": ["add --all", "good"],
  "marking it good": ["update-ref refs/guard/deps/good", "good"],
  "pushing it": ["push", "good"],
  "keeping bad work": ["update-ref refs/heads/guard-kept", "bad"],
  "going back": ["symbolic-ref HEAD", "bad"],
};

function killAfter(box, words) {
  box.script(
    `${box.root}/bin/git`,
    `${which("git")} "$@"; status=$?
    case "$*" in *" ${words}"*) rm ${box.root}/armed 2>/dev/null && kill -9 $PPID ;; esac
    exit $status`,
  );
}

const fire = (box, code) => box.job("deps", code, ["--worktree", "--land"]);

for (const [step, [words, work]] of Object.entries(STEPS)) {
  e2e(`after a kill while ${step}, the next run works and nothing is lost`, async (box) => {
    await makeRepository(box);
    killAfter(box, words);
    if (work === "before") box.write(`${box.root}/armed`, "");
    const code = `echo own > a; git commit -qam Own; echo loose > b; touch ${box.root}/armed`;
    const killed = await fire(box, work === "bad" ? `${code}; exit 1` : code);
    assert.equal(killed.signal, "SIGKILL");

    await pushFromElsewhere(box, "echo theirs > sub/c");
    assert.equal((await fire(box, "echo next > next")).code, 0);
    const { a, b, ...rest } = await landed(box);
    assert.deepEqual(rest, { "next": "next", "sub/c": "theirs" });
    const kept = await Promise.all((await keptBranches(box)).map((name) => changedAt(box, name)));
    const whole = { a: "own", b: "loose" };
    if (work === "before") assert.deepEqual([a, b, kept], [undefined, undefined, []]);
    else if (work === "good" && kept.length === 0) assert.deepEqual({ a, b }, whole);
    else assert.deepEqual([a, b, kept[0]], [undefined, undefined, whole]);
  });
}

e2e(
  "the watchdog sets aside the work of a run that vanished, and its alert says where",
  async (box) => {
    await makeRepository(box);
    const code = `echo half > a; git commit -qam Half; echo > ${box.root}/started; exec sleep 600`;
    const job = box.start(["--job", "deps", "--worktree", "--", "sh", "-c", code]);
    await until(() => box.read(`${box.root}/started`) && hasCommand(box));
    job.kill("SIGKILL");
    await job.done;
    await box.run(["tick"]);
    const [kept] = await keptBranches(box);
    assert.deepEqual([box.titles, await changedAt(box, kept)], [["job deps VANISHED"], {
      a: "half",
    }]);
    assertHas(box.alerts[0], kept);
    assert.equal(await sh(box, "git rev-list --count main..guard/deps"), "0");
  },
);
