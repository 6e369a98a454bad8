// What is owed, and what the closing alert says, after each way in which a pause can end.

import assert from "node:assert/strict";
import { closeCircuit, liftLimit } from "../circuit/here.ts";
import { AGENT, waitingCount } from "../support/agent.ts";
import { endLimit, jobTitles } from "../support/limit.ts";
import { OK, OPUS_LIMIT, SESSION_LIMIT, streamed } from "../support/replies.ts";
import { assertHas, e2e, isAlive, PAUSE, until } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

const CALL = ["claude", "-p", "hi"];

const steps = (box) => box.read("steps").trim().split("\n");
const closing = (box) => box.alerts.find((alert) => alert.includes("circuit CLOSED"));

/** The scripted agent, with other code in the place of its limit. */
const agentThen = (code) => AGENT.replace(/\[ -f limit.*exit 1; \}/s, () => code);

/** Gives the process that was started, and the pid of the call that waits below it. */
async function startPaused(box, args, { env, claude = AGENT } = {}) {
  box.claude(`echo $PPID > waiter; ${claude}`, OK);
  box.write("limit", "");
  const started = box.start(args, { env });
  await until(async () => await waitingCount(box) > 0);
  return { ...started, waiter: Number(box.read("waiter")) };
}

e2e("a call that is killed as it waits is not said to be continued", async (box) => {
  const call = await startPaused(box, CALL, { env: { CLAUDE_GUARD_WAIT_SECONDS: "6h" } });
  call.kill("SIGKILL");
  await call.done;
  await endLimit(box);
  assertHas(closing(box), "to continue it by hand", `--resume ${steps(box)[0]}`);
});

e2e("a limit that ends early is not also left to a person to continue", async (box) => {
  const job = await startPaused(box, ["--job", "j", "--catch-up=1h", "--", ...CALL]);
  await endLimit(box);
  assert.equal((await job.done).stdout, "Done\n");
  assertHas(closing(box), "it is now continued");
});

for (const [whom, signal] of [["waiter", "SIGTERM"], ["waiter", "SIGKILL"], ["pid", "SIGINT"]]) {
  const name = whom === "pid" ? "job" : "call";
  e2e(`a conversation is still owed after ${signal} to its ${name} alone`, async (box) => {
    const line = ["--job", "j", "--catch-up", "--budget", "5", "--", ...CALL];
    const job = await startPaused(box, line);
    Deno.kill(job[whom], signal);
    await job.done;
    await liftLimit(box);
    assert.equal((await box.run(line)).stdout, "Done\n");
    assert.deepEqual([steps(box).length, new Set(steps(box)).size], [2, 1]);
    assert.deepEqual(box.calls.at(-1).args.slice(-2), ["--max-budget-usd", "4"]);
  });
}

e2e("a model's limit that is met on the fallback model too ends the call", async (box) => {
  box.claude(agentThen(`echo "${OPUS_LIMIT.stdout.trim()}"; exit 1`), OK);
  box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
  const { code, stdout } = await box.job("j", "claude -p hi --model opus");
  assert.deepEqual([code, stdout, steps(box).length], [1, OPUS_LIMIT.stdout, 2]);
  await closeCircuit(box);
  assertHas(closing(box), "to continue it by hand");
});

e2e("with time to wait, it waits for that limit instead", async (box) => {
  const claude = agentThen(`[ -f limit ] && { echo "${OPUS_LIMIT.stdout.trim()}"; exit 1; }`);
  const env = { CLAUDE_GUARD_FALLBACK_MODEL: "sonnet" };
  const line = ["--job", "j", "--catch-up", "--", ...CALL, "--model", "opus"];
  const job = await startPaused(box, line, { env, claude });
  assert.equal(steps(box).length, 2);
  await liftLimit(box);
  assert.equal((await job.done).stdout, "Done\n");
});

e2e("a call that ended well on the fallback model is not said to be cut short", async (box) => {
  const limited = `case "$*" in *opus*) echo "${OPUS_LIMIT.stdout.trim()}"; exit 1 ;; esac`;
  box.claude(agentThen(limited), OK);
  box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
  assert.equal((await box.job("j", "claude -p hi --model opus")).stdout, "Done\n");
  await closeCircuit(box);
  assert.doesNotMatch(closing(box), /cut short/);
});

e2e("a script that is killed while its call goes on after a limit has failed", async (box) => {
  const limited = `case "$*" in *opus*) echo "${OPUS_LIMIT.stdout.trim()}"; exit 1 ;; esac`;
  box.claude(agentThen(`${limited}; ${PAUSE}`), OK);
  box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
  const call = "claude -p hi --model opus >/dev/null 2>&1 &";
  await box.job("j", `${call} until [ -f started ]; do sleep 0.05; done; kill $$`);
  box.write("go", "");
  assert.equal((await jobsHere(box))[0].last_result, "failed");
  assertHas(box.alerts.at(-1), "j failed: claude was killed");
});

e2e("a login that works again by the time it is probed is continued at once", async (box) => {
  const once = `[ "$(wc -l < steps)" -eq 1 ] && { echo "Not logged in"; exit 1; }`;
  box.claude(agentThen(once), OK);
  const { stdout } = await box.job("j", "claude -p hi", ["--catch-up", "--retry-delay", "0"]);
  assert.deepEqual([stdout, box.alerts], ["Done\n", []]);
});

e2e("our own note of a pause, in a log in the repository, is nobody's change", async (box) => {
  await box.shell("git init -q .");
  const command = ["sh", "-c", "claude -p hi >> log 2>&1"];
  const job = await startPaused(box, ["--job", "j", "--catch-up", "--repo", ".", "--", ...command]);
  await box.run(["--reset"]);
  await until(() => steps(box).length === 2 || jobTitles(box).length > 0);
  job.kill("SIGTERM");
  assert.equal(steps(box).length, 2);
});

e2e("a call in --then waits like any other", async (box) => {
  const line = ["--job", "j", "--catch-up", "--then", "claude -p hi", "--", "true"];
  const job = await startPaused(box, line);
  await liftLimit(box);
  assert.equal((await job.done).stdout, "Done\n");
  assert.deepEqual(box.titles.filter((title) => title.startsWith("job")), []);
});

e2e("a cost that only the output gives counts towards the call's cap", async (box) => {
  const cut = streamed({ is_error: true, result: SESSION_LIMIT.stdout, total_cost_usd: 3 });
  box.write("cut", cut.stdout);
  const claude = agentThen("[ -f limit ] && { cat cut; exit 1; }").replace(/.*cost-state.*/, "");
  const flags = ["--output-format", "json", "--max-budget-usd", "5"];
  const env = { CLAUDE_GUARD_WAIT_SECONDS: "6h" };
  const call = await startPaused(box, [...CALL, ...flags], { env, claude });
  await liftLimit(box);
  await call.done;
  assert.deepEqual(box.calls.at(-1).args.slice(-2), ["--max-budget-usd", "2"]);
});

e2e("a run that gives up says so, and is not continued", async (box) => {
  const line = ["--job", "j", "--catch-up", "--give-up-after", "1s", "--", ...CALL];
  box.claude(AGENT, OK);
  box.write("limit", "");
  const { code, stdout } = await box.run(line);
  assert.deepEqual([code, stdout], [1, SESSION_LIMIT.stdout]);
  assert.equal((await jobsHere(box))[0].last_result, "deferred");
  assertHas(box.alerts[1], "job j GAVE UP", `--resume ${steps(box)[0]}`);
  await liftLimit(box);
  await box.run(line);
  assert.equal(new Set(steps(box)).size, 2);
});

for (
  const [why, change, more] of [
    ["was continued by hand", "echo {} | tee -a ~/.claude/projects/work/*", []],
    ["is gone", "rm -r ~/.claude/projects", []],
    ["had another command line", "", ["--model", "haiku"]],
    ["had another work tree", "git init -q .", []],
  ]
) {
  e2e(`the next firing starts anew, and says so, if the conversation ${why}`, async (box) => {
    const line = ["--job", "j", "--catch-up", "--", ...CALL];
    const job = await startPaused(box, line);
    job.kill("SIGKILL");
    await job.done;
    await until(() => !isAlive(job.waiter));
    await liftLimit(box);
    await box.shell(change);
    await box.run([...line, ...more]);
    assert.equal(new Set(steps(box)).size, 2);
    assertHas(box.alerts.at(-1), "job j was ENDED", `--resume ${steps(box)[0]}`);
  });
}

e2e("claude behind nice is claude itself", async (box) => {
  const line = ["--job", "j", "--catch-up", "--", "nice", "-n", "5", ...CALL];
  const job = await startPaused(box, line);
  job.kill("SIGTERM");
  await job.done;
  await liftLimit(box);
  await box.run(line);
  assert.deepEqual([steps(box).length, new Set(steps(box)).size], [2, 1]);
});

e2e("a job that is cut short with no transcript is named in both alerts", async (box) => {
  box.claude(SESSION_LIMIT, OK);
  await box.job("j", "claude -p hi --no-session-persistence");
  await closeCircuit(box);
  assert.equal(
    box.alerts.filter((alert) => /job j was cut short, with no tr/.test(alert)).length,
    2,
  );
});
