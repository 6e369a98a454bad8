import assert from "node:assert/strict";
import { database } from "../../lib/db/database.ts";
import { CALLS } from "../../lib/db/schema.ts";
import { AGENT, untilState } from "../support/agent.ts";
import { inProcess, repeatLastRun } from "../support/in_process.ts";
import { endLimit, meetLimit } from "../support/limit.ts";
import { HOUR, NOW, OK, SESSION_LIMIT, SESSION_RESET } from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE, PAUSE, repeat, until } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const KEY = `sk-ant-api03-${"k".repeat(40)}`;

function row(type, block, more = {}) {
  return JSON.stringify({ type, message: { id: "m", model: "m", content: [block] }, ...more });
}

const ROWS = [
  row("user", { type: "text", text: "a private prompt" }),
  row("assistant", { type: "tool_use", id: "1", name: "Bash", input: { command: `use ${KEY}` } }),
  row("user", { type: "tool_result", tool_use_id: "1", content: "a private result" }),
  "not JSON",
  row("assistant", { type: "tool_use", id: "2", name: "Edit", input: { file_path: "/a.md" } }),
  row("user", { type: "tool_result", tool_use_id: "2", is_error: true, content: "Not allowed" }, {
    toolDenialKind: "permission",
  }),
];

/** A claude that writes these rows as the transcript of the conversation that it is given. */
function agent(box, then) {
  box.write("rows", `${ROWS.join("\n")}\n`);
  box.claude(`for word; do [ "$last" = --session-id ] && id=$word; last=$word; done
    mkdir -p ~/.claude/projects/p; cp rows ~/.claude/projects/p/$id.jsonl; ${then}`);
}

e2e("logs prints the last run or the last failure, even after unschedule", async (box) => {
  await box.job("j", "echo first; echo why >&2; exit 4");
  box.now += 60;
  await box.job("j", "echo second");
  assert.equal((await runHere(box, ["logs", "j"])).stdout, "second\n");
  const failed = await box.run(["logs", "j", "--failed"]);
  assertHas(failed.stdout + failed.stderr, "first\n", "why\n", "failed (exit 4)");
  await box.run(["unschedule", "j", "--yes"]);
  assert.equal((await runHere(box, ["logs", "j"])).stdout, "second\n");
});

e2e("with nothing to show, logs says so and exits 1", async (box) => {
  await box.job("j", "true");
  const { code, stdout, stderr } = await box.run(["logs", "j", "--failed"]);
  assert.deepEqual([code, stdout], [1, ""]);
  assertHas(stderr, "None of the recent runs");
});

e2e("--follow prints a run as it goes, each line once, and ends with it", async (box) => {
  const job = box.job("j", `echo one; ${PAUSE}; echo two`);
  await until(() => box.read("started"));
  const follower = box.shell('"$GUARD" logs j --follow > followed');
  await until(() => box.read("followed") === "one\n");
  box.write("go", "");
  await job;
  assert.deepEqual([(await follower).code, box.read("followed")], [0, "one\ntwo\n"]);
});

e2e("an agent's steps are shown redacted, and not stored", async (box) => {
  agent(box, "echo Done.");
  await box.job("j", "claude -p hi");
  const { stdout } = await runHere(box, ["logs", "j"]);
  assert.match(
    stdout,
    /Bash +use \[redacted\]\n +Edit +\/a\.md\n +denied +Not allowed\n[^]*Done\./,
  );
  assert.doesNotMatch(stdout, /private|sk-ant/);
  // The alert of the denial names its file, and passes through the outbox.
  assert.doesNotMatch(box.everythingIn(box.dataDir), /use \[redacted|private|Not allowed/);
  assertHas(
    (await runHere(box, ["history"])).stdout,
    "2 steps, the last: Edit",
    "claude --resume ",
  );
});

e2e("--follow shows an agent's steps before it has printed anything", async (box) => {
  agent(box, PAUSE);
  const job = box.job("j", "claude -p hi");
  await until(() => box.read("started"));
  const follower = box.shell('"$GUARD" logs j --follow > followed');
  await until(() => box.read("followed")?.includes("/a.md"));
  box.write("go", "");
  await Promise.all([job, follower]);
  assert.equal(box.read("followed").match(/a\.md/g).length, 1);
});

e2e("logs is ours under our own name only", async (box) => {
  Deno.symlinkSync(EXECUTABLE, box.path("claude"));
  await box.launch([box.path("claude"), "logs", "a"]).done;
  await box.run(["claude", "logs", "b"]);
  await box.run(["logs", "c"]);
  assert.deepEqual(box.calls.map(({ args }) => args), [["logs", "a"], ["logs", "b"]]);
});

e2e("--failed, as its alert says, finds a failure behind over 20 successes", async (box) => {
  await box.job("j", "echo why; false");
  const succeed = () => (box.now += 60, box.job("j", "echo fine"));
  await succeed();
  await repeatLastRun(box, "j", 20);
  await succeed();
  assert.equal((await runHere(box, ["logs", "j", "--failed"])).stdout, "why\n");
  const command = /Log: claude-quota-guard (.+)/.exec(box.alerts[0])[1].split(" ");
  assertHas((await box.run(command)).stdout, "why");
});

e2e("logs shows every conversation of a run", async (box) => {
  agent(box, "echo Done.");
  await box.job("j", "claude -p hi; claude -p hi");
  await inProcess(box, (settings) => {
    const [call] = CALLS.where(database(settings), "type = 'call'");
    for (let index = 0; index < 28; index++) {
      const transcript = box.write(`${crypto.randomUUID()}.jsonl`, box.read("rows"));
      CALLS.save(database(settings), { ...call, transcript });
    }
  });
  const { stdout } = await runHere(box, ["logs", "j"]);
  assert.equal(new Set(stdout.match(/^Steps of conversation .*/gm)).size, 30);
});

e2e("the recovery alert counts every skip, also those behind a run that waits", async (box) => {
  const clock = box.now = box.write(`${box.home}/.claude/state/now`, `${NOW}`);
  box.claude(SESSION_LIMIT);
  await box.call();
  const waiter = box.start(["--job", "j", "--catch-up", "--", "sh", "-c", "claude -p hi"]);
  await until(() => box.read(`${clock}.${waiter.pid}`));
  await repeat(2, () => box.job("j", "true", ["--catch-up"]));
  await repeatLastRun(box, "j", 20);
  await box.job("other", "true");
  await repeatLastRun(box, "other", 2);
  box.claude(OK);
  box.write(clock, `${SESSION_RESET + HOUR}`);
  await waiter.done;
  assertHas(box.alerts.at(-1), "j: 22 times", "other: 3 times");
});

e2e("a run that was continued after a restart shows its output from before that", async (box) => {
  meetLimit(box, AGENT);
  const code = 'echo "$SAID"; claude -p hi';
  const line = ["--job", "j", "--catch-up", "--", "sh", "-c", code];
  const job = box.start(line, { env: { SAID: "before" } });
  await untilState(box, "waiting");
  job.kill("SIGTERM");
  await job.done;
  await endLimit(box);
  await box.run(line, { env: { SAID: "after" } });
  assert.match((await runHere(box, ["logs", "j"])).stdout, /^before\n.*^after\nDone$/ms);
});
