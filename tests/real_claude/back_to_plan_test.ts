import assert from "node:assert/strict";
import { sleep } from "../../lib/base/clock.ts";
import { namesIn } from "../../lib/base/files.ts";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf, untilState, viewOf } from "../support/agent.ts";
import { assertHas, PAUSE, until } from "../support/sandbox.ts";
import { say } from "./support/answers.ts";
import {
  AGENT,
  CLOSED,
  job,
  limitedAgent,
  onKey,
  OPENED,
  paidIn,
  PAYING,
  priceOfOne,
  SPENT,
  upTo,
  weekly,
  withKey,
} from "./support/key.ts";
import { FORMATS } from "./support/real.ts";

/** Makes the second step on the key last until there is a file named `go`. */
function slowOnKey(answer) {
  return (request) => {
    const reply = answer(request);
    const input = reply.content?.[0].input;
    if (onKey(request) && input?.command?.includes("echo 3")) {
      input.command = `sh pause.sh; ${input.command}`;
    }
    return reply;
  };
}

/** An agent that leaves the steps to a subagent, and takes them itself once it is continued. */
function delegating(plan, inBackground) {
  const input = { description: "Steps", prompt: "Sub-task", run_in_background: inBackground };
  return (request) => {
    const { delegate } = request.results;
    const isMain = request.text.includes("Do the steps");
    const isContinued = request.text.includes("Your work was interrupted");
    if (!isMain || (!onKey(request) && !plan.isBack)) return plan.answer(request);
    if (delegate === undefined && onKey(request)) {
      return { content: [{ type: "tool_use", id: "delegate", name: "Agent", input }] };
    }
    return say(isContinued && !onKey(request) ? "Finished on the plan." : "It is under way.")();
  };
}

async function planReturnsInATool(box, plan, command) {
  box.write("pause.sh", PAUSE);
  const run = box.start(job(["--overflow", "3"], command));
  await until(() => box.read("started"));
  plan.isBack = true;
  await box.run(["recover"]);
  box.write("go", "");
  return await run.done;
}

for (const format of ["text", "stream-json"]) {
  withKey(
    `a call leaves the key after its step once the plan is back, as ${format}`,
    async (box, api) => {
      const price = await priceOfOne(box);
      const plan = limitedAgent(9, 1);
      api.answer = slowOnKey(plan.answer);
      const { code, stdout } = await planReturnsInATool(box, plan, [...AGENT, ...FORMATS[format]]);
      assert.deepEqual([code, box.read("steps.txt")], [0, upTo(9)]);
      if (format === "text") assert.equal(stdout, "All done.\n");
      else assert.equal(stdout.match(/"type":"result"|"subtype":"init"/g).length, 2);
      assert.equal(api.requests.filter(onKey).length, 2);
      assert.equal((await paidIn(box)).toFixed(8), (2 * price).toFixed(8));
      // The model is told of no hook, and has no tool whose fate it must check.
      assert.doesNotMatch(api.requests.at(-1).text, /PostToolBatch|Check whether it took effect/);
      assert.deepEqual(box.titles, [OPENED, PAYING, CLOSED]);
      assert.equal((await viewOf(box, "history")).totals.calls_failed, 1);
    },
  );
}

for (const inBackground of [false, true]) {
  const where = inBackground ? "in the background" : "in the foreground";
  withKey(`a subagent ${where} leaves the key after its step too`, async (box, api) => {
    const plan = limitedAgent(9, 0);
    api.answer = slowOnKey(delegating(plan, inBackground));
    const { stdout } = await planReturnsInATool(box, plan, AGENT);
    assert.deepEqual([stdout, box.read("steps.txt")], ["Finished on the plan.\n", upTo(3)]);
    assert.deepEqual(box.titles, [OPENED, PAYING, CLOSED]);
  });
}

for (const [format, flags] of Object.entries(FORMATS)) {
  withKey(
    `a cap that stops a subagent in the background is waited out, as ${format}`,
    async (box, api) => {
      const price = await priceOfOne(box);
      const plan = limitedAgent(9, 0);
      api.answer = delegating(plan, true);
      const options = ["--catch-up", "--overflow", (5.5 * price).toFixed(6)];
      const run = box.start(job(options, [...AGENT, ...flags]));
      await until(() => box.titles.includes(SPENT));
      await untilState(box, "waiting");
      plan.isBack = true;
      await box.run(["recover"]);
      const { code, stdout, stderr } = await run.done;
      assertHas(stderr, "stopping background agents");
      assertHas(stdout, "Finished on the plan.");
      if (format === "text") assert.equal(stdout, "Finished on the plan.\n");
      else assert.equal(stdout.match(/"type":"result"/g).length, 1);
      assert.deepEqual([code, (await jobsOf(box))[0].last_result], [0, "ok"]);
      assert.deepEqual(box.titles, [OPENED, PAYING, SPENT, CLOSED]);
    },
  );
}

withKey("a subagent that is held waits for the tool of another", async (box, api) => {
  const bash = (id, command) => ({
    content: [{ type: "tool_use", id, name: "Bash", input: { command } }],
  });
  const delegate = (id) => ({
    type: "tool_use",
    id,
    name: "Agent",
    input: { description: id, prompt: `Be ${id}`, run_in_background: false },
  });
  let isBack = false;
  api.answer = (request) => {
    if (!onKey(request)) return (isBack ? say("Finished on the plan.") : weekly())(request);
    if (request.text.includes("Do the steps")) return { content: ["slow", "quick"].map(delegate) };
    if (request.text.includes("Be slow")) return bash("slow_step", "sh slow.sh");
    return bash("quick_step", "sh pause.sh");
  };
  box.write("pause.sh", PAUSE);
  box.write(
    "slow.sh",
    "touch slow; until [ -f late ] || [ ! -f slow ]; do sleep 0.05; done; echo > whole",
  );
  // A wrapper that stays between the guard and claude would not pass a signal on.
  box.env.CLAUDE_REAL_BIN = box.script("wrapper", `${PINNED_CLAUDE} "$@"; exit $?`);
  const run = box.start(job(["--overflow", "3"]));
  await until(() => box.read("started") && box.read("slow") === "");
  isBack = true;
  await box.run(["recover"]);
  box.write("go", "");
  await until(() => namesIn(box.paths.locks).some((name) => name.startsWith("step-")));
  // Long enough for the guard to have ended claude, were it going to.
  await sleep(2.5);
  box.write("late", "");
  assert.deepEqual([(await run.done).stdout, box.read("whole")], ["Finished on the plan.\n", "\n"]);
  assert.equal(api.requests.filter(onKey).length, 3);
});
