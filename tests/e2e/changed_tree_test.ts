// A run that has waited goes on only in the work tree that it left.

import assert from "node:assert/strict";
import { openCircuit } from "../circuit/here.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  fireLine,
  jobTitles,
  meetLimit,
  useClock,
} from "../support/limit.ts";
import { HOUR } from "../support/replies.ts";
import { makeRepository, sh } from "../support/repository.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";
import { untilRunsEnd } from "../support/stored_runs.ts";
import { jobsHere } from "../support/subcommands.ts";

const CHANGED = "job j: its work tree has CHANGED";
const PUBLISH = "git add -A; git commit -qm work; git push -q origin HEAD";
const NIGHTLY = `git checkout -qb nightly; echo work > done; claude -p hi; ${PUBLISH}`;
const PERSON = "git checkout -q main; echo draft > mine";

async function furnish(box, claude = AGENT) {
  await makeRepository(box);
  box.write(".git/info/exclude", "limit\nsteps\n");
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  meetLimit(box, claude);
  return useClock(box);
}

async function startWaiting(box, command, { label = "j", options = [] } = {}) {
  const words = typeof command === "string" ? ["sh", "-c", command] : command;
  const job = box.start(["--job", label, "--catch-up", ...options, "--", ...words]);
  await untilState(box, "waiting", label);
  return job;
}

const pushed = (box) => sh(box, "git -C ../remote log --all --name-only --format= -- done mine");
const untilTold = (box, clock) => clock.during(until(() => box.titles.includes(CHANGED)));

e2e(
  "a run waits for the person who changed its work tree, and resume lets it go on",
  async (box) => {
    const clock = await furnish(box);
    const job = await startWaiting(box, NIGHTLY);
    await sh(box, PERSON);
    await endLimit(box);
    await untilTold(box, clock);
    assertHas(box.alerts.at(-1), "was on nightly, and is now on main", "changed: mine", "resume j");
    assertHas((await box.run(["status"])).stdout, "Needs you", "j waits for you", "resume j");

    await sh(box, "rm mine; git checkout -q nightly");
    await clock.during(box.job("j", NIGHTLY));
    assert.deepEqual([conversations(box), await pushed(box)], ["a", ""]);
    assertHas((await box.run(["resume", "j"])).stdout, "goes on");
    assert.equal((await clock.during(job.done)).code, 0);
    assert.deepEqual([conversations(box), await pushed(box)], ["aa", "done"]);
    assert.deepEqual(jobTitles(box), [CHANGED]);
    assertHas((await box.run(["status"])).stdout, "Nothing needs you");
  },
);

for (const ending of ["stop", "give up"]) {
  e2e(`a run whose work tree has changed can ${ending}, and publishes nothing`, async (box) => {
    const clock = await furnish(box);
    const job = await startWaiting(box, NIGHTLY, { options: ["--give-up-after", "10h"] });
    await sh(box, PERSON);
    if (ending === "stop") {
      await endLimit(box);
      await untilTold(box, clock);
      await box.run(["stop", "j"]);
    } else {
      await openCircuit(box, 20 * HOUR);
      clock.advance(11 * HOUR);
    }
    await clock.during(job.done);
    const [{ last_result }] = await jobsHere(box);
    assert.equal(last_result, ending === "stop" ? "stopped" : "failed");
    assert.deepEqual([await pushed(box), box.read("mine")], ["", "draft\n"]);
  });
}

for (
  const [what, { tool = "Read", options = [], change = "echo draft > mine", isHeld }] of Object
    .entries({
      "has written nothing goes on": { isHeld: false },
      "has written waits": { tool: "Edit", isHeld: true },
      "finds another branch waits": { change: "git checkout -qb other", isHeld: true },
      "has a --then waits": { options: ["--then", PUBLISH], isHeld: true },
    })
) {
  e2e(`in a changed tree, a single call that ${what}`, async (box) => {
    const clock = await furnish(box, AGENT.replace('"Edit"', `"${tool}"`));
    await startWaiting(box, ["claude", "-p", "hi"], { options });
    await sh(box, change);
    await endLimit(box);
    await clock.during(until(() => box.titles.includes(CHANGED) || conversations(box) === "aa"));
    assert.equal(box.titles.includes(CHANGED), isHeld);
  });
}

e2e("the work of a late run that goes first is no change to one that waited too", async (box) => {
  const clock = await furnish(box, `${AGENT}echo more >> a`);
  const call = "sh -c 'echo $$ > ../first; exec claude -p one'";
  const first = await startWaiting(box, `${call}; git commit -qam one`, { label: "first" });
  // The second begins, and meets the limit too, before the first looks again.
  await clock.pass(HOUR, () => Number(box.read("../first")));
  await box.run(["--reset"]);
  const second = await startWaiting(box, "echo $$ > ../second; exec claude -p two");
  const pid = Number(box.read("../second"));
  // Suspended, it cannot look for itself before the other has worked. Asleep, it holds no lock.
  await clock.pass(0, () => pid);
  Deno.kill(pid, "SIGSTOP");
  await endLimit(box);
  await clock.during(first.done).finally(() => Deno.kill(pid, "SIGCONT"));
  await clock.during(second.done);
  assert.deepEqual([jobTitles(box), box.read("a")], [[], "one\nmore\nmore\n"]);
});

e2e("its own calls' output, and our lines in a log, are no change", async (box) => {
  const clock = await furnish(box);
  const code = "claude -p a > a.out & until [ -f ../next ]; do sleep 0.05; done; " +
    "claude -p b > b.out 2> b.err; wait";
  const fire = (label) =>
    box.shell(`"$GUARD" --job ${label} --catch-up -- sh -c '${code}' >> ${label}.log 2>&1`);
  const job = fire("j");
  await untilState(box, "waiting");
  box.write("../next", "");
  await until(() => box.read("b.err"));
  await fire("j");
  await box.shell('"$GUARD" --job other -- true >> other.log 2>&1');
  await endLimit(box);
  await clock.during(
    Promise.race([job, until(() => box.titles.includes(CHANGED) || box.read("b.out"))]),
  );
  assert.deepEqual(jobTitles(box), []);
});

e2e("--retry repeats a call that could not wait only in the tree that it left", async (box) => {
  const clock = await furnish(box);
  const code = `set -e; claude -p hi --no-session-persistence; echo work > done; ${PUBLISH}`;
  const job = await startWaiting(box, code, { options: ["--retry"] });
  box.write("mine", "draft");
  await endLimit(box);
  await untilTold(box, clock);
  await sh(box, "rm mine");
  await box.run(["resume", "j"]);
  await clock.during(job.done);
  assert.deepEqual([await pushed(box), jobTitles(box)], ["done", [CHANGED]]);
});

e2e("after a reboot, --retry does not start a script again in a changed tree", async (box) => {
  const [clock, crontab] = [await furnish(box), fakeCrontab(box)];
  const command = ["sh", "-c", `echo work > done; claude -p hi; ${PUBLISH}`];
  // A restart has none of our variables.
  box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"`);
  await schedule(box, "cron", { label: "j", flags: ["--cron", "0 3 * * *", "--retry"], command });
  const { kill, done } = fireLine(box, crontab.text());
  await untilState(box, "waiting");
  kill("SIGKILL");
  await done;
  await untilState(box, "parked");
  box.write("mine", "draft");
  await endLimit(box);
  await box.run(["tick"]);
  await until(() => box.titles.includes(CHANGED));
  assert.equal(await pushed(box), "");
  await sh(box, "rm mine");
  await box.run(["resume", "j"]);
  await box.run(["tick"]);
  await clock.during(untilRunsEnd(box));
  assert.deepEqual([conversations(box), await pushed(box)], ["aa", "done"]);
});

e2e("a call outside a job, which nobody can resume, ends in a changed tree", async (box) => {
  const clock = await furnish(box);
  const env = { CLAUDE_GUARD_WAIT_SECONDS: "30d" };
  const call = box.start(["-p", "hi"], { env });
  await clock.pass(0, () => call.pid);
  assertHas((await box.run(["status"])).stdout, "a call (pid");
  await sh(box, PERSON);
  await endLimit(box);
  assert.equal((await clock.during(call.done)).code, 1);
  assert.deepEqual([conversations(box), jobTitles(box)], ["a", [
    "a call was CUT SHORT after 1 step",
  ]]);
});
