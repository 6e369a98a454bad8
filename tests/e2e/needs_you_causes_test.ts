// Each cause is listed under "Needs you" from the moment it is known, and until it is over.

import assert from "node:assert/strict";
import { readNeeds } from "../../lib/report/needs.ts";
import { adopt, fire, withCrontab } from "../schedule/adopt/support.ts";
import { untilState, viewOf } from "../support/agent.ts";
import { inProcess, killRun } from "../support/in_process.ts";
import { endLimit, meetLimit, useClock } from "../support/limit.ts";
import {
  DAY,
  HOUR,
  LOGGED_OUT,
  MAX_TURNS,
  NO_CREDIT,
  NOW,
  OK,
  STREAM_JSON,
  streamed,
} from "../support/replies.ts";
import { assertHas, e2e, PAUSE, untilCommandRuns } from "../support/sandbox.ts";
import { writing } from "../support/speaking.ts";
import { runHere } from "../support/subcommands.ts";

async function textsIn(box) {
  return (await inProcess(box, readNeeds)).map(({ text }) => text).join("\n");
}

async function textsAfter(box, command) {
  box.now += HOUR;
  await box.job("j", command);
  return await textsIn(box);
}

e2e("a damaged database is listed by the view that finds it, once, for a day", async (box) => {
  await box.job("j", "false");
  box.write(box.paths.database, "garbage".repeat(2000));
  const found = (await viewOf(box, "status")).needs_you.map(({ text }) => text).join("\n");
  assertHas(found, "database was found damaged");
  assert.equal(await textsAfter(box, "true"), found);
  box.now += DAY;
  assert.equal(await textsIn(box), "");
});

e2e("extra usage is listed until the limit resets", async (box) => {
  const rate_limit_info = { status: "rejected", isUsingOverage: true, resetsAt: NOW + 3 * HOUR };
  box.claude(streamed({}, { type: "rate_limit_event", rate_limit_info }));
  assertHas(await textsAfter(box, `claude -p hi ${STREAM_JSON.join(" ")}`), "real money");
  box.now = NOW + 3 * HOUR;
  assert.equal(await textsIn(box), "");
});

e2e("a job that is newly billed to a key is listed until it is on a login again", async (box) => {
  box.claude(OK);
  assert.equal(await textsAfter(box, "CLAUDE_CODE_OAUTH_TOKEN=fake claude -p hi"), "");
  for (const _ of [1, 2]) {
    assertHas(await textsAfter(box, "ANTHROPIC_API_KEY=fake claude -p hi"), "on an API key");
  }
  assert.equal(await textsAfter(box, "CLAUDE_CODE_OAUTH_TOKEN=fake claude -p hi"), "");
});

e2e("claude --bg is listed past a killed run, until a run does without", async (box) => {
  assertHas(await textsAfter(box, "claude --bg hi"), "in the background");
  const job = box.start(["--job", "j", "--", "sh", "-c", PAUSE]);
  await untilCommandRuns(box);
  await killRun(box, "j");
  await job.done;
  await box.run(["tick"]);
  assertHas(await textsIn(box), "vanished", "in the background");
  assert.doesNotMatch(await textsAfter(box, "claude -p hi"), /^j /m);
});

e2e("an adopted job's warning is listed until the entry is given back", async (box) => {
  const call = `${box.realClaude} -p hi ${STREAM_JSON.join(" ")}`;
  const crontab = withCrontab(box, [`0 * * * * ${call} >> digest.log 2>&1`]);
  await adopt(box);
  box.claude(streamed({ permission_denials: [{ tool_name: "WebFetch", tool_input: {} }] }));
  await fire(box, crontab.text().split("\n").find((line) => line.includes("--job")));
  assertHas(await textsIn(box), "digest was not allowed to use WebFetch");
  await adopt(box, "--undo");
  assert.doesNotMatch(await textsIn(box), /WebFetch/);
});

e2e("an idle poll does not make up for work that has failed", async (box) => {
  box.claude(MAX_TURNS);
  await textsAfter(box, "claude -p hi");
  for (const _ of [1, 2]) assertHas(await textsAfter(box, "true"), "idle since it failed");
  assertHas(box.alerts.at(-1), "j has had an idle run", "the work that failed is still untried");
  box.claude(OK);
  assert.equal(await textsAfter(box, "claude -p hi"), "");

  await textsAfter(box, "exit 3");
  assert.equal(await textsAfter(box, "true"), "");
  assert.equal(box.headlines.at(-1), "j works again");
});

e2e("an idle poll does not make up for a conversation that a limit has cut", async (box) => {
  meetLimit(box);
  await box.job("j", "claude -p hi", ["--catch-up=0"]);
  await endLimit(box);
  assertHas(await textsAfter(box, "true"), "j was cut short after 1 step");
  assert.equal(await textsAfter(box, "claude -p hi"), "");
});

e2e("an idle poll does not make up for a run that was killed", async (box) => {
  await textsAfter(box, "claude -p hi");
  const job = box.start(["--job", "j", "--", "sh", "-c", `claude -p hi; ${PAUSE}`]);
  await untilCommandRuns(box);
  await killRun(box, "j");
  await job.done;
  assertHas(await textsAfter(box, "true"), "idle since it failed", "it vanished");
});

e2e("an idle poll does not make up for a run that was ended while it waited", async (box) => {
  const poll = ["--job", "j", "--catch-up", "--", "sh", "-c", "rm item || exit 0; claude -p hi"];
  const clock = useClock(box);
  meetLimit(box);
  box.write("item", "");
  const job = box.start(poll);
  await untilState(box, "waiting");
  job.kill("SIGTERM");
  await clock.during(job.done);
  await endLimit(box);
  await box.run(poll);
  assertHas(await textsIn(box), "j was cut short after 1 step");
});

e2e("a task's denied tool is still listed when no task is left", async (box) => {
  const options = ["--tasks", box.write("TODO.md", "- [ ] a\n")];
  box.claude(streamed({ permission_denials: [{ tool_name: "WebFetch", tool_input: {} }] }));
  for (const _ of [1, 2]) {
    box.now += HOUR;
    await box.job("j", `claude -p hi ${STREAM_JSON.join(" ")}`, options);
    assertHas(await textsIn(box), "j was not allowed to use WebFetch");
  }
});

e2e("a lack of credit is listed past its circuit's time, until it is mended", async (box) => {
  box.claude(NO_CREDIT);
  await box.call();
  box.now += DAY;
  assertHas(await textsIn(box), "Credit balance is too low");
  box.claude(OK);
  await box.run(["recover"]);
  assert.equal(await textsIn(box), "");
  assert.equal(box.headlines.at(-1), "Work has resumed, after 1d");
});

e2e("a token that has failed is listed until each of its jobs has another", async (box) => {
  const call = (token) => `CLAUDE_CODE_OAUTH_TOKEN=${token} claude -p hi`;
  async function textsAfterTick() {
    await runHere(box, ["tick"]);
    return await textsIn(box);
  }
  box.claude(LOGGED_OUT);
  await textsAfter(box, call("old"));
  box.now += 7 * HOUR;
  box.claude(OK);
  await box.job("other", call("new"));
  assertHas(await textsAfterTick(), "no login");
  await textsAfter(box, call("new"));
  assert.equal(await textsAfterTick(), "");
  assertHas(box.alerts.at(-1), "another login or key");
});

e2e("another denied program is alerted and listed, though the first is dismissed", async (box) => {
  function textsAfterDenial(command) {
    const use = { type: "tool_use", id: "t", name: "Bash", input: { command } };
    const result = { type: "tool_result", tool_use_id: "t", is_error: true };
    box.claude(writing([
      { type: "assistant", message: { content: [use] } },
      { type: "user", toolDenialKind: "permission-rule", message: { content: [result] } },
      { type: "assistant", message: { content: [{ type: "text", text: "Done" }] } },
    ], "Done"));
    return textsAfter(box, "claude -p hi");
  }
  assertHas(await textsAfterDenial("python3 one.py"), "python3 one.py");
  await runHere(box, ["resume", "j"]);
  assert.equal(await textsAfterDenial("cd sub && python3 two.py"), "");
  assertHas(await textsAfterDenial("git push origin"), "git push");
  await textsAfterDenial("git push -u origin main");
  await textsAfterDenial('git commit -m "$(cat message)"');
  assert.deepEqual(box.alerts.map((alert) => /Denied: Bash: (\S+ \S+)/.exec(alert)[1]), [
    "python3 one.py",
    "git push",
    "git commit",
  ]);
});
