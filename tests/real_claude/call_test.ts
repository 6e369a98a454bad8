import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { callsIn } from "../support/agent.ts";
import { isAlive, until } from "../support/sandbox.ts";
import { say, useTools } from "./support/answers.ts";
import { FAKE_KEY, FORMATS, withClaude } from "./support/real.ts";

/** Output without the ids, times and counts that differ from run to run. */
function steady(output) {
  return output.replace(/[\da-f]{8}-[\da-f-]{27}/g, "ID").replace(/\d+/g, "0");
}

for (const [format, flags] of Object.entries(FORMATS)) {
  withClaude(`a normal call is unchanged as ${format}`, async (box, api) => {
    api.answer = say("Grüße · done");
    const direct = await box.launch([PINNED_CLAUDE, "-p", "hi", ...flags]).done;
    const guarded = await box.call(flags);
    assert.ok(guarded.stdout.includes("Grüße · done"));
    assert.deepEqual(
      [guarded.code, steady(guarded.stdout), guarded.stderr],
      [0, steady(direct.stdout), direct.stderr],
    );
    assert.equal(api.requests.length, 2);
    assert.equal((await box.status()).last_success, box.now);
    assert.deepEqual(box.alerts, []);
  });

  withClaude(`an answer that is a limit message opens nothing as ${format}`, async (box, api) => {
    const line = "You've hit your weekly limit · resets 5am (UTC)";
    api.answer = (request) => say(request.tools.length > 0 ? line : "OK")();
    const { code, stdout } = await box.call(flags);
    assert.deepEqual([code, stdout.includes(line)], [0, true]);
    // Only text leaves a doubt, which costs a probe.
    assert.equal(api.requests.length, format === "text" ? 2 : 1);
    assert.deepEqual([(await box.status()).circuits, box.alerts], [[], []]);
  });
}

withClaude("a prompt on stdin reaches the API", async (box, api) => {
  assert.equal((await box.run(["-p"], { input: "piped-in words" })).stdout, "OK\n");
  assert.ok(api.requests[0].text.includes("piped-in words"));
});

withClaude("claude can call claude, and the inner call is guarded too", async (box, api) => {
  const command = `claude -p inner --tools "" </dev/null; echo "exit $?"`;
  const outer = useTools({ nested: ["Bash", { command }] });
  api.answer = (request) => (request.tools.length > 0 ? outer : say("from within"))(request);
  const env = { ANTHROPIC_API_KEY: FAKE_KEY };
  const run = await box.job("nest", "claude -p outer --allowedTools=Bash", [], { env });
  assert.deepEqual([run.code, run.stdout], [0, "Done.\n"]);
  assert.equal(api.requests.at(-1).results.nested, "from within\nexit 0");
  assert.equal((await callsIn(box)).length, 2);
});

withClaude("a job's timeout ends the children of the Bash tool", async (box, api) => {
  // It ignores SIGTERM, so claude's own tidying up is not enough.
  box.script("stubborn", "trap '' TERM HUP; sleep 600 & echo $$ $! > pids; wait");
  api.answer = useTools({ hang: ["Bash", { command: "./stubborn" }] });
  const run = await box.job("slow", "claude -p hi --allowedTools=Bash", ["--timeout", "15s"]);
  assert.equal(run.code, 124);
  const pids = box.read("pids").trim().split(" ");
  assert.equal(pids.length, 2);
  await until(() => !pids.some(isAlive), "the children to end");
  assert.match(box.alerts[0], /timed out/);
});
