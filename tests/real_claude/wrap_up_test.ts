// At a limit, Claude Code may tell the model to wrap up, and then exit 0.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf, untilState } from "../support/agent.ts";
import { assertHas, until } from "../support/sandbox.ts";
import {
  AFTER_RESET,
  allowance,
  grantAllowance,
  isToldToWrapUp,
  RESET,
} from "./support/allowance.ts";
import { agent, limit, say, useTools } from "./support/answers.ts";
import { FAKE_KEY, FORMATS, userSettings, withClaude } from "./support/real.ts";

const TOOLS = "--allowedTools Bash --permission-mode default";
const CALL = `-p Walrus ${TOOLS}`;
const OPENED = "circuit OPEN (reason=quota-message)";
const CLOSED = "circuit CLOSED (reason=quota-message)";
const LEFT = "Three steps are left.";
const ALL_STEPS = "1\n2\n3\n4\n5\n";
const SOON = { env: { CLAUDE_GUARD_PROBE_SECONDS: "1" } };

/** An agent of five steps meets the limit with its second. It lasts for so many probes. */
function limitAtStepTwo(box, api, { probes = Infinity, flags } = {}) {
  grantAllowance(box, flags);
  const steps = agent(5);
  let isReached = false;
  let probed = 0;
  api.answer = (request) => {
    if (request.credential === FAKE_KEY) return steps(request);
    if (request.tools.length === 0) probed++;
    isReached ||= Object.keys(request.results).length === 1;
    const headers = isReached && probed <= probes ? allowance() : AFTER_RESET;
    return { ...(isToldToWrapUp(request) ? say(LEFT) : steps)(request), headers };
  };
}

/** A parent that hands its work to a subagent. */
function delegating(subagent, { headers, background = false }) {
  const input = { description: "Help", prompt: "Help", run_in_background: background };
  return (request) => {
    if (!request.text.includes("Walrus")) return subagent(request);
    if (request.results.sub) return say("Reported.")();
    return { content: [{ type: "tool_use", id: "sub", name: "Agent", input }], headers };
  };
}

/** Runs one task, and says how the run ended, whether the task is ticked and whether --then ran. */
async function runTask(box, script) {
  box.write("TODO.md", "- [ ] Do it\n");
  await box.job("j", script, ["--tasks", "TODO.md", "--then", "touch then"]);
  const [{ last_result }] = await jobsOf(box);
  return [last_result, box.read("TODO.md").includes("[x]"), box.read("then") !== undefined];
}

for (const [format, flags] of Object.entries(FORMATS)) {
  withClaude(`a call that was told to wrap up is continued, as ${format}`, async (box, api) => {
    limitAtStepTwo(box, api, { probes: 2 });
    const script = `claude ${CALL} ${flags.join(" ")}`;
    const { code, stdout } = await box.job("j", script, ["--catch-up"], SOON);
    assert.deepEqual([code, box.read("steps.txt"), box.titles], [0, ALL_STEPS, [OPENED, CLOSED]]);
    const answers = stdout.trim().split("\n").flatMap((line) => {
      return format === "text" ? line : JSON.parse(line).result ?? [];
    });
    assert.deepEqual(answers, ["All done."]);
    assertHas(box.headlines[0], "5-hour limit: work resumes");
    assertHas(box.alerts[0], "after 2 steps; it continues by itself");
    // The two probes that the allowance answered have ended nothing.
    assert.equal(api.requests.filter(({ tools }) => tools.length === 0).length, 3);
  });
}

withClaude("the answer of a wrap-up is held though claude is slow to exit", async (box, api) => {
  limitAtStepTwo(box, api, { probes: 1 });
  const hooks = [{ type: "command", command: "[ -f slow ] || { touch slow; sleep 1.4; }" }];
  userSettings(box, { hooks: { SessionEnd: [{ hooks }] } });
  const { stdout } = await box.job("j", `claude ${CALL}`, ["--catch-up"], SOON);
  assert.equal(stdout, "All done.\n");
});

withClaude("a task that was told to wrap up is continued after a restart", async (box, api) => {
  limitAtStepTwo(box, api, { probes: 1 });
  box.write("TODO.md", "- [ ] Walrus\n");
  const job = [
    "--job",
    "j",
    "--catch-up",
    "--tasks",
    "TODO.md",
    "--",
    "claude",
    ...CALL.split(" "),
  ];
  const first = box.start(job);
  await until(() => box.alerts.length > 0);
  await untilState(box, "waiting");
  first.kill("SIGTERM");
  await first.done;
  assert.doesNotMatch(box.read("TODO.md"), /\[x\]/);
  await box.run(["recover"]);
  assert.equal((await box.run(job)).stdout, "All done.\n");
  assert.equal(box.read("steps.txt"), ALL_STEPS);
  assertHas(box.read("TODO.md"), "[x]");
});

const CANNOT_WAIT = {
  "has no --catch-up": `claude ${CALL} && touch published`,
  "goes around the shim": `${PINNED_CLAUDE} ${CALL}`,
  "goes around the shim, before one that the allowance answers":
    `${PINNED_CLAUDE} ${CALL}; ${PINNED_CLAUDE} -p "Sum it up" --tools ""`,
  "keeps no transcript": `claude ${CALL} --no-session-persistence && touch published`,
  "streams, and keeps no transcript":
    `claude ${CALL} --no-session-persistence --output-format stream-json --verbose`,
  "is fed its turns": `echo '{"type":"user","message":{"role":"user","content":"Walrus"}}' | ` +
    `claude -p ${TOOLS} --input-format stream-json --output-format stream-json --verbose`,
};

for (const [how, script] of Object.entries(CANNOT_WAIT)) {
  withClaude(`a wrap-up defers the run if its call ${how}`, async (box, api) => {
    limitAtStepTwo(box, api);
    assert.deepEqual(await runTask(box, script), ["deferred", false, false]);
    assert.deepEqual([box.titles, box.read("published")], [[OPENED], undefined]);
    assertHas(box.alerts[0], "The job j was cut short");
    assert.equal((await box.status()).open_until, RESET + 60);
  });
}

withClaude(
  "a wrap-up around the shim is not made up for by a later good call",
  async (box, api) => {
    limitAtStepTwo(box, api);
    const during = api.answer;
    api.answer = (request) =>
      (request.text.includes("Sum it up") ? say("Summed up.") : during)(request);
    const script = `${PINNED_CLAUDE} ${CALL}
    until grep -qs quota-message ${box.stateFile}; do sleep 0.2; done
    claude-quota-guard --reset; claude -p "Sum it up"`;
    assert.deepEqual(await runTask(box, script), ["deferred", false, false]);
  },
);

withClaude("a wrap-up defers the run if a variable turns transcripts off", async (box, api) => {
  limitAtStepTwo(box, api);
  const script = `CLAUDE_CODE_SKIP_PROMPT_HISTORY=1 claude ${CALL}`;
  assert.deepEqual(await runTask(box, script), ["deferred", false, false]);
});

withClaude("a wrap-up takes its reset from a probe that is refused", async (box, api) => {
  limitAtStepTwo(box, api);
  const { answer } = api;
  api.answer = (request) => (request.tools.length ? answer : limit("five_hour", RESET))(request);
  assert.deepEqual(await runTask(box, `claude ${CALL}`), ["deferred", false, false]);
  assert.equal((await box.status()).open_until, RESET + 60);
});

withClaude("a wrap-up is continued though its limit ends at once", async (box, api) => {
  limitAtStepTwo(box, api, { probes: 0 });
  const { stdout } = await box.job("j", `claude ${CALL}`, ["--catch-up"], SOON);
  assert.deepEqual([stdout, box.read("steps.txt")], ["All done.\n", ALL_STEPS]);
});

withClaude("with --overflow, a wrap-up is continued on the key", async (box, api) => {
  limitAtStepTwo(box, api);
  box.env.CLAUDE_GUARD_OVERFLOW_KEY_COMMAND = `echo ${FAKE_KEY}`;
  box.env.CLAUDE_GUARD_OVERFLOW_MONTHLY_USD = "20";
  const { code, stdout } = await box.job("j", `claude ${CALL}`, ["--overflow", "3"]);
  assert.deepEqual([code, stdout, box.read("steps.txt")], [0, "All done.\n", ALL_STEPS]);
  assert.equal(api.requests.at(-1).credential, FAKE_KEY);
  assertHas(box.alerts[0], "it continues by itself");
});

withClaude("a subagent that alone was told to wrap up defers the run", async (box, api) => {
  limitAtStepTwo(box, api, { flags: { tengu_lantern_wick_braid: true } });
  const subagent = api.answer;
  api.answer = delegating((request) => {
    // The parent is not told, since its own next request is no longer out of the allowance.
    return isToldToWrapUp(request) ? say(LEFT, AFTER_RESET)() : subagent(request);
  }, {});
  assert.deepEqual(await runTask(box, `claude ${CALL}`), ["deferred", false, false]);
  assert.deepEqual([box.read("steps.txt"), box.titles], ["1\n2\n", [OPENED]]);
});

withClaude("a note that a later release has lifted cuts nothing", async (box, api) => {
  grantAllowance(box, { tengu_lantern_wick_release: "Earlier notes no longer apply." });
  const waitForNote =
    "until grep -qs wrap_up $HOME/.claude/projects/*/*.jsonl; do sleep 0.05; done";
  const subagent = useTools({ a: ["Bash", { command: "sh wait.sh" }] });
  box.write("wait.sh", waitForNote);
  api.answer = delegating((request) => {
    return { ...subagent(request), headers: "a" in request.results ? AFTER_RESET : {} };
  }, { headers: allowance(), background: true });
  assert.deepEqual(await runTask(box, `claude ${CALL}`), ["ok", true, true]);
  // The very last request is the one that reads the agent's last words.
  assertHas(api.requests.at(-2).text, "[Usage limit reached", "notes no longer apply");
});

withClaude("a call that ends within the allowance, untold, is done", async (box, api) => {
  grantAllowance(box);
  api.answer = agent(2, (done) => done === 2 && say("All done.", allowance()));
  const script = `claude ${CALL} ${FORMATS["stream-json"].join(" ")}`;
  assert.deepEqual(await runTask(box, script), ["ok", true, true]);
});

withClaude("where extra usage follows the allowance, a probe is answered", async (box, api) => {
  grantAllowance(box);
  api.answer = limit("five_hour", RESET);
  await box.call();
  api.answer = say("OK", allowance());
  await box.run(["recover"]);
  assert.deepEqual(box.titles, [OPENED]);
  api.answer = say("OK", allowance({ "overage-status": "allowed" }));
  await box.run(["recover"]);
  assert.equal(box.titles.at(-1), CLOSED);
});
