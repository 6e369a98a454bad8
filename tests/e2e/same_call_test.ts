// What is continued after a wait or a restart, and what is not.

import assert from "node:assert/strict";
import { closeCircuit, liftLimit, openCircuit } from "../circuit/here.ts";
import { adopt, withCrontab } from "../schedule/adopt/support.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState, waitingCount } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  fireLine,
  jobTitles,
  linesOf,
  meetLimit,
} from "../support/limit.ts";
import { OK } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { untilRunsEnd } from "../support/stored_runs.ts";
import { jobsHere } from "../support/subcommands.ts";

const JOB = ["--job", "j", "--catch-up"];
const CALL = ["claude", "-p", "hi"];
const READS = `cat >> inputs; ${AGENT}`;

const lastResult = async (box) => (await jobsHere(box))[0].last_result;

/** The result of the run that is parked or under way, once it has one. */
async function finalResult(box) {
  await untilRunsEnd(box);
  return await lastResult(box);
}

/** Ends a run that waits, as a restart of the machine would. */
async function restart(box, job) {
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await job.done;
  await untilState(box, "parked");
}

/** What cron starts has none of our variables. */
function useWebhook(box) {
  box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\n`, 0o600);
}

/** Schedules a job with cron, and fires its line. */
async function fireScheduled(box, command, flags = []) {
  const crontab = fakeCrontab(box);
  useWebhook(box);
  const scheduled = { label: "j", flags: ["--cron", "0 3 * * *", ...flags], command };
  assert.equal((await schedule(box, "cron", scheduled)).code, 0);
  return fireLine(box, crontab.text());
}

for (const [input, steps, titles] of [["Monday", "aa", 0], ["Tuesday", "ab", 1], ["", "ab", 1]]) {
  e2e(`Monday's conversation, and a firing with the input "${input}"`, async (box) => {
    meetLimit(box, READS);
    await restart(box, box.start([...JOB, "--", ...CALL], { input: "Monday" }));
    await liftLimit(box);
    await box.run([...JOB, "--", ...CALL], { input });
    assert.deepEqual([conversations(box), jobTitles(box).length], [steps, titles]);
    assert.equal(box.read("inputs"), steps === "aa" ? "Monday" : `Monday${input}`);
  });
}

for (const isInJob of [true, false]) {
  const where = isInJob ? "in a job" : "outside a job";
  e2e(`${where}, a retry after the script's own timeout continues the call`, async (box) => {
    meetLimit(box, READS);
    const script = 'until sh -c \'echo $$ > call; exec "$0" -p hi < prompt\' "$GUARD"; do :; done';
    box.write("prompt", "The prompt");
    const done = isInJob
      ? box.shell('"$GUARD" --job j --catch-up -- sh -c "$CODE"', { env: { CODE: script } })
      : box.shell(script, { env: { CLAUDE_GUARD_WAIT_SECONDS: "6h" } });
    for (let i = 0; i < 2; i++) {
      await until(async () => await waitingCount(box) === 1);
      const pid = box.read("call");
      Deno.kill(Number(pid), "SIGTERM");
      await until(() => box.read("call") !== pid);
    }
    await endLimit(box);
    assert.equal((await done).stdout, "Done\n");
    assert.deepEqual([conversations(box), box.read("inputs")], ["aa", "The prompt"]);
    assert.deepEqual(jobTitles(box), []);
  });
}

e2e("a retry continues a call that was ended just as it met the limit", async (box) => {
  const agent = AGENT.replace("exit 1;", "kill $PPID; sleep 0.3; exit 1;");
  meetLimit(box, `trap : TERM; ${agent}`);
  const job = box.start([...JOB, "--", "sh", "-c", "until claude -p hi; do :; done"]);
  await untilState(box, "waiting");
  await liftLimit(box);
  await job.done;
  assert.deepEqual([conversations(box), await lastResult(box)], ["aa", "ok"]);
});

e2e("after a restart, tick has a task continued, and the list goes on", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] two\n- [ ] three\n");
  box.claude(`[ "$2" = two ] && touch limit; ${AGENT}`, OK);
  const command = ["sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
  await restart(box, await fireScheduled(box, command, ["--tasks", "TODO.md"]));
  await liftLimit(box);
  await box.run(["tick"]);
  assert.equal(await finalResult(box), "ok");
  assert.deepEqual([conversations(box), jobTitles(box)], ["abbc", []]);
  assert.doesNotMatch(box.read("TODO.md"), /\[ \]/);
});

e2e("the task that was cut goes first, though another has come before it", async (box) => {
  box.write("TODO.md", "- [ ] cut\n");
  meetLimit(box);
  const command = ["sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
  await restart(box, await fireScheduled(box, command, ["--tasks", "TODO.md"]));
  box.write("TODO.md", "- [ ] new\n- [ ] cut\n");
  await liftLimit(box);
  await box.run(["tick"]);
  await untilRunsEnd(box);
  assert.deepEqual([conversations(box), jobTitles(box)], ["aab", []]);
  assert.doesNotMatch(box.read("TODO.md"), /\[ \]/);
});

e2e("tick does not repeat a task that failed, and the next firing goes on", async (box) => {
  box.write("TODO.md", "- [ ] bad\n- [ ] cut\n");
  meetLimit(box, `[ "$2" = bad ] && { echo >> tries; kill -9 $$; }; ${AGENT}`);
  const command = ["sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
  await restart(box, await fireScheduled(box, command, ["--tasks", "TODO.md"]));
  await liftLimit(box);
  await box.run(["tick"]);
  assertHas(box.alerts.at(-1), "that could repeat work");
  assert.equal(box.read("tries"), "\n");
  await box.run([...JOB, "--tasks", "TODO.md", "--", ...command]);
  assert.deepEqual([conversations(box), box.read("TODO.md")], ["aa", "- [ ] bad\n- [x] cut\n"]);
});

e2e("a list that was parked after a failed task, with nothing cut, goes on untold", async (box) => {
  box.write("TODO.md", "- [ ] bad\n- [ ] next\n");
  box.claude(
    `[ -f tried ] || { touch tried; claude --open 3600 stop; echo "Error: Reached max turns (9)"; exit 1; }; ${AGENT}`,
  );
  const line = [...JOB, "--tasks", "TODO.md", "--", "sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
  await restart(box, box.start(line));
  await closeCircuit(box);
  await box.run(line);
  assert.deepEqual([box.read("TODO.md"), jobTitles(box)], ["- [x] bad\n- [x] next\n", []]);
});

e2e("one task's conversation is not continued for another with the same words", async (box) => {
  meetLimit(box);
  box.write("TODO.md", "- [ ] one\n");
  const line = [...JOB, "--tasks", "TODO.md", "--", "claude", "-p", "Do $CLAUDE_GUARD_TASK"];
  await restart(box, box.start(line));
  await liftLimit(box);
  box.write("TODO.md", "- [ ] urgent\n");
  await box.run(line);
  assert.equal(conversations(box), "ab");
});

e2e("tick does no work for a line whose words have changed", async (box) => {
  meetLimit(box);
  await restart(box, await fireScheduled(box, ["sh", "-c", 'claude -p "Report $$"']));
  await liftLimit(box);
  await box.run(["tick"]);
  await until(() => jobTitles(box).length > 0);
  await untilRunsEnd(box);
  await box.run(["tick"]);
  assert.deepEqual([conversations(box), await lastResult(box)], ["a", "deferred"]);
  assert.deepEqual(jobTitles(box), ["job j was ENDED while it waited for Claude"]);
  assertHas(box.alerts.at(-1), "nothing was done", `--resume ${linesOf(box, "steps")[0]}`);
});

const ADOPTED = [['"Report $(date +\\%N)"', "", "a", 1], ["%Report", "Report\n", "aa", 0]];

for (const [prompt, input, steps, alerts] of ADOPTED) {
  e2e(`after a restart, tick repeats no step of the adopted claude -p ${prompt}`, async (box) => {
    meetLimit(box, `cd ${box.work}; ${READS}`);
    useWebhook(box);
    const crontab = withCrontab(box, [`0 3 * * * ${box.realClaude} -p ${prompt}`]);
    await adopt(box);
    await restart(box, fireLine(box, crontab.text(), { input }));
    await liftLimit(box);
    await box.run(["tick"]);
    if (alerts > 0) await until(() => jobTitles(box).length > 0);
    else assert.equal(await finalResult(box), "ok");
    await box.run(["tick"]);
    assert.deepEqual([conversations(box), jobTitles(box).length], [steps, alerts]);
  });
}

const TOKEN = "CLAUDE_CODE_OAUTH_TOKEN";

function expireToken(box) {
  const refusal = `[ "$${TOKEN}" = old ] && { echo "Not logged in · Please run /login"; exit 1; }`;
  box.claude(AGENT.replace("echo Done", () => `${refusal}; echo Done`), `${refusal}; echo OK`);
}

e2e("a run that waits on an expired token gives way to a firing with a new one", async (box) => {
  expireToken(box);
  const fire = (token) => box.start([...JOB, "--", ...CALL], { env: { [TOKEN]: token } });
  const first = fire("old");
  await untilState(box, "waiting");
  assertHas((await fire("old").done).stderr, "already-running");
  assert.equal((await fire("new").done).stdout, "Done\n");
  await first.done;
  assert.deepEqual([conversations(box), await lastResult(box), jobTitles(box)], ["aa", "ok", []]);
});

e2e("so does a task list that has left its repository half changed", async (box) => {
  expireToken(box);
  await box.shell("git init -q .");
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const options = ["--catch-up", "--tasks", "TODO.md", "--repo", "."];
  const fire = (token) =>
    box.job("j", 'claude -p "$CLAUDE_GUARD_TASK"', options, { env: { [TOKEN]: token } });
  fire("old");
  await untilState(box, "waiting");
  await fire("new");
  assert.deepEqual([conversations(box), await lastResult(box), jobTitles(box)], ["aab", "ok", []]);
});

e2e("so does a run that has not begun", async (box) => {
  expireToken(box);
  const fire = (token) => box.start([...JOB, "--", ...CALL], { env: { [TOKEN]: token } });
  await box.call([], { env: { [TOKEN]: "old" } });
  const first = fire("old");
  await untilState(box, "waiting");
  assert.equal((await fire("new").done).stdout, "Done\n");
  await first.done;
  await box.run(["tick"]);
  assert.deepEqual([await lastResult(box), jobTitles(box)], ["ok", []]);
});

e2e("a script does not wait on an expired token that it has read itself", async (box) => {
  expireToken(box);
  const fire = () => box.job("j", `${TOKEN}=$(cat token) claude -p hi`, ["--catch-up"]);
  box.write("token", "old");
  assertHas((await fire()).stdout, "Not logged in");
  assert.equal(await lastResult(box), "deferred");
  assertHas(box.alerts[0], "by hand");
  box.write("token", "new");
  box.now += 3600;
  assert.equal((await fire()).stdout, "Done\n");
});

e2e("a -c that waited through a restart still means its own conversation", async (box) => {
  const [own, other] = [crypto.randomUUID(), crypto.randomUUID()];
  const project = `${box.home}/.claude/projects/${box.work.replace(/[^a-z0-9]/gi, "-")}`;
  box.write(`${project}/${own}.jsonl`, "");
  await openCircuit(box, 3600);
  await restart(box, await fireScheduled(box, [...CALL, "-c"]));
  box.write(`${project}/${other}.jsonl`, "");
  await closeCircuit(box);
  await box.run(["tick"]);
  assert.equal(await finalResult(box), "ok");
  assert.deepEqual(box.calls[0].args.slice(-2), ["--resume", own]);
});

e2e("a transcript with a gap is not continued, and the person is told", async (box) => {
  meetLimit(
    box,
    AGENT.replace("[ -f limit ]", `echo '{"type":"us' >> "$transcript"; [ -f limit ]`),
  );
  const { code, stderr } = await box.run([...JOB, "--", ...CALL]);
  assertHas(stderr, "its transcript has a gap");
  assert.deepEqual([code, conversations(box), await lastResult(box)], [1, "a", "deferred"]);
  assertHas(box.alerts[0], "job j", "by hand");
});

e2e("a call that may wait gives claude its input unchanged", async (box) => {
  const viaJob = '"$GUARD" --job j --catch-up -- claude -p hi';
  box.claude("cksum");
  // More than the 16 MiB that a call keeps.
  await box.shell("head -c 20000000 /dev/urandom > large; head -c 999 large > small");
  for (const source of ["cat small |", "cat large |", "(echo a; sleep 1; echo b) |", "< large"]) {
    const [direct, guarded] = [`${source} cksum`, `${source} ${viaJob}`];
    assert.equal((await box.shell(guarded)).stdout, (await box.shell(direct)).stdout, source);
  }
  assert.equal((await box.shell(`${viaJob} < /dev/null`)).stdout, "4294967295 0\n");

  box.claude("head -n 1");
  assert.equal((await box.shell(`yes | ${viaJob}`)).stdout, "y\n");
  const neverClosed = `(echo first; ${PAUSE}) | { ${viaJob}; touch go; }`;
  assert.equal((await box.shell(neverClosed)).stdout, "first\n");
});
