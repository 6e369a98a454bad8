// What is alerted once stays under "Needs you" while its cause lasts.

import assert from "node:assert/strict";
import { readNeeds } from "../../lib/report/needs.ts";
import { inProcess } from "../support/in_process.ts";
import { endLimit, meetLimit } from "../support/limit.ts";
import { DAY, HOUR, MAX_TURNS, OK, STREAM_JSON, streamed } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const CALL = `claude -p hi ${STREAM_JSON.join(" ")}`;
const DENIED = streamed({ permission_denials: [{ tool_name: "WebFetch", tool_input: {} }] });

const needsIn = (box) => inProcess(box, readNeeds);

async function textsIn(box) {
  return (await needsIn(box)).map(({ text }) => text).join("\n");
}

e2e("a --then that fails needs the person in every view, until it has worked", async (box) => {
  const then = ["--then", "test -f remote"];
  await box.job("j", "true", then);
  box.now += 12 * DAY;
  await box.job("j", "true", then);
  assert.equal(box.alerts.length, 1);
  const [need, ...others] = (await viewHere(box, "status")).needs_you;
  assert.deepEqual([need.label, need.command, others], ["j", "claude-quota-guard logs j", []]);
  const health = await runHere(box, ["health"]);
  for (
    const { stdout } of [await runHere(box, ["report"]), health, await runHere(box, ["jobs", "j"])]
  ) {
    assertHas(stdout, "its --then command failed: exit 1");
  }
  assert.equal(health.code, 1);
  await runHere(box, ["pause", "j"]);
  await runHere(box, ["resume", "j"]);
  assert.deepEqual(await needsIn(box), [need]);
  box.write("remote", "");
  await box.job("j", "true", then);
  assert.deepEqual(await needsIn(box), []);
});

e2e("a failed --then needs nobody once it is dropped, or its job is", async (box) => {
  for (const end of [() => box.job("j", "true"), () => box.run(["unschedule", "j", "--yes"])]) {
    await box.job("j", "true", ["--then", "false"]);
    assertHas(await textsIn(box), "--then");
    await end();
    await box.job("j", "true", ["--then", "false", "--tasks", box.write("TODO.md", "- [x] a\n")]);
    assert.deepEqual(await needsIn(box), []);
  }
});

e2e("a denied tool is listed while runs meet it, unless the person dismisses it", async (box) => {
  async function textsAfter(reply, command = CALL) {
    box.now += HOUR;
    box.claude(reply);
    await box.job("j", command);
    return textsIn(box);
  }
  assertHas(await textsAfter(DENIED), "WebFetch", "--allowedTools");
  assertHas(await textsAfter(OK, "true"), "WebFetch");
  assert.equal(await textsAfter(streamed()), "");
  assertHas(await textsAfter(DENIED), "WebFetch");
  assertHas((await runHere(box, ["resume", "j"])).stdout, "Dismissed: j was not allowed");
  assert.equal(await textsAfter(DENIED), "");
  assert.equal(box.alerts.length, 1);
});

e2e("failed calls that a script hides are listed until a run has none", async (box) => {
  box.claude(`[ "$2" = one ] && { echo '${MAX_TURNS.stdout}'; exit 1; }; echo OK`);
  await box.job("j", "claude -p one; claude -p two");
  assertHas(await textsIn(box), "j ended well, but 1 of 2 calls failed");
  box.claude(OK);
  await box.job("j", "claude -p one; claude -p two");
  assert.deepEqual(await needsIn(box), []);
});

e2e("a run that gave up on a limit is listed once, until a later one goes well", async (box) => {
  for (const more of [[], ["--tasks", box.write("TODO.md", "- [ ] a\n")]]) {
    const options = ["--catch-up", "--give-up-after", "1s", ...more];
    meetLimit(box);
    await box.job("j", "claude -p hi", options);
    assert.deepEqual((await needsIn(box)).map(({ kind }) => kind), ["unfinished"]);
    await endLimit(box);
    box.now += 60;
    await box.job("j", "claude -p hi", options);
    assert.deepEqual(await needsIn(box), []);
  }
});

e2e("a job that starts too often is listed until it has calmed down", async (box) => {
  await box.job("j", "true", ["--max-starts", "1/10m"]);
  await box.job("j", "true", ["--max-starts", "1/10m"]);
  assertHas(await textsIn(box), "j starts too often");
  box.now += 2 * HOUR;
  assert.deepEqual(await needsIn(box), []);
});

e2e("whatever makes health RED needs the person, and only until it is mended", async (box) => {
  await box.job("j", "true");
  box.write(box.configFile, "cooldown_seconds = 'long'", 0o600);
  const env = { CLAUDE_GUARD_WEBHOOK_URL: undefined, CLAUDE_REAL_BIN: undefined };
  const read = async (view) => JSON.parse((await box.run([view, "--json"], { env })).stdout);
  const red = (await read("health")).checks.filter(({ level }) => level === "RED");
  assert.deepEqual(red.map(({ check }) => check), ["alerts", "claude", "config"]);
  assert.deepEqual(
    (await read("report")).needs_you.map(({ kind, text }) => [kind, text.toLowerCase()]),
    red.map(({ message }) => ["setup", message.toLowerCase()]),
  );
  box.write(box.configFile, "", 0o600);
  assert.deepEqual(await needsIn(box), []);
});
