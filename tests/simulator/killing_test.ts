// A task list on the built executable, with limits and a real `kill -9` at random moments. A seed
// fixes what is done, and the machine when exactly. Other seeds go after `--`.

import assert from "node:assert/strict";
import { shellWord } from "../../lib/base/text.ts";
import { Random } from "../../scripts/bench/random.ts";
import { jobsOf, waitingCount } from "../support/agent.ts";
import { SESSION_LIMIT } from "../support/replies.ts";
import { e2e, isAlive, until } from "../support/sandbox.ts";

const TASKS = ["one", "two", "three", "four", "five", "six"];
const ROUNDS = 4;

const row = (fields) => `echo ${shellWord(JSON.stringify(fields))} >> "$transcript"`;
const LIMITED = `printf %s ${shellWord(SESSION_LIMIT.stdout)}; exit 1`;

/** It takes three steps for a task. Once `limit` is there, it stops before the next. */
const AGENT = `
for word; do case $before in --session-id | --resume) id=$word ;; esac; before=$word; done
mkdir -p "$HOME/.claude/projects/work"; transcript=$HOME/.claude/projects/work/$id.jsonl
echo $$ $PPID >> pids
${row({ type: "user", message: { content: "hi" } })}
while step=$(grep -c Edit "$transcript"); [ $step -lt 3 ]; do
  [ -f limit ] && { ${row({ type: "cost-state", totalCostUSD: 0 })}; ${LIMITED}; }
  ${row({ type: "assistant", message: { content: [{ type: "tool_use", id: "t", name: "Edit" }] } })}
  echo "$CLAUDE_GUARD_TASK $step" >> steps
  sleep 0.05
  ${row({ type: "user", message: { content: [{ tool_use_id: "t" }] } })}
done
${row({ type: "assistant", message: { content: [{ type: "text", text: "Done" }] } })}
echo "$CLAUDE_GUARD_TASK done" >> steps; echo Done
`;

const linesOf = (box, path) => box.read(path)?.trim().split("\n") ?? [];

function fire(box) {
  const options = ["--catch-up", "--tasks", "todo.md", "--degrade-after", "0"];
  const command = ["sh", "-c", 'exec claude -p "$CLAUDE_GUARD_TASK"'];
  const job = box.start(["--job", "list", ...options, "--", ...command]);
  job.done.then(() => job.hasEnded = true);
  return job;
}

/** Fires the job, and kills a part of it. Says whether that may have struck a task at work. */
async function fireAndKill(box, random) {
  const [goal, meetsLimit] = [
    linesOf(box, "steps").length + random.pick([1, 2, 5]),
    random.pick([true, false]),
  ];
  const [victims, delay] = [random.pick(["job", "call", "all"]), random.between(0, 200)];
  const job = fire(box);
  await until(() => job.hasEnded || linesOf(box, "steps").length >= goal);
  if (meetsLimit) {
    box.write("limit", "");
    await until(async () => job.hasEnded || await waitingCount(box) > 0);
  }
  await new Promise((resolve) => setTimeout(resolve, delay));

  const [claude, call] = linesOf(box, "pids").at(-1).split(" ");
  const pids = { job: [job.pid], call: [call], all: [job.pid, call, claude] }[victims];
  if (!job.hasEnded) await box.shell(`kill -9 ${pids.join(" ")}`);
  if (meetsLimit) await job.done;
  await box.shell("rm -f limit; $GUARD recover");
  await job.done;
  await until(() => !isAlive(claude) && !isAlive(call));
  return !meetsLimit;
}

for (const seed of Deno.args.length > 0 ? Deno.args : [1, 2, 3]) {
  e2e(`work that is killed is done, and none of it twice untold (seed ${seed})`, async (box) => {
    const random = new Random(Number(seed));
    box.claude(AGENT, `[ -f ${box.work}/limit ] && { ${LIMITED}; }; echo OK`);
    box.write("todo.md", TASKS.map((task) => `- [ ] ${task}\n`).join(""));

    let killsAtWork = 0;
    for (let round = 0; round < ROUNDS; round++) {
      killsAtWork += Number(await fireAndKill(box, random));
      for (const [, task] of box.read("todo.md").matchAll(/\[x\] (.*)/g)) {
        assert.ok(linesOf(box, "steps").includes(`${task} done`), `${task} is ticked, not done`);
      }
    }
    assert.equal((await fire(box).done).code, 0);

    const steps = linesOf(box, "steps");
    const repeats = steps.filter((step, at) => step.endsWith(" 0") && steps.indexOf(step) < at);
    assert.equal(box.read("todo.md"), TASKS.map((task) => `- [x] ${task}\n`).join(""));
    assert.ok(repeats.length <= killsAtWork, `A task that was waiting began anew:\n${steps}`);
    const wasTold = box.titles.some((title) => /VANISHED|NOT DONE|FAILED/.test(title));
    assert.ok(repeats.length === 0 || wasTold, `${repeats} was repeated untold:\n${box.titles}`);
    assert.equal((await jobsOf(box))[0].state, "idle");
  });
}
