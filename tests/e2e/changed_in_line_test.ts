// A work tree may also change after the outage, while its run stands in line behind an earlier one.

import assert from "node:assert/strict";
import { AGENT, jobsOf, untilState } from "../support/agent.ts";
import { endLimit, jobTitles, meetLimit, useClock } from "../support/limit.ts";
import { HOUR } from "../support/replies.ts";
import { makeRepository, sh } from "../support/repository.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { untilBehind } from "../support/stored_runs.ts";

const CHANGED = "job second: its work tree has CHANGED";
const TOOL = { type: "tool_use", id: "w", name: "Write", input: { file_path: "/w/notes.md" } };
const WRITES_NOTES = `case "$*" in *--model=opus*)
  echo '${JSON.stringify({ type: "assistant", message: { content: [TOOL] } })}' >> "$transcript"
  echo notes > notes.md ;;
esac`;

/** The first run has finished its call and pauses, and the second waits for it. */
async function standInLine(box) {
  await makeRepository(box);
  box.write(".git/info/exclude", "limit\nsteps\nstarted\ngo\n");
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  meetLimit(box, AGENT + WRITES_NOTES);
  const clock = useClock(box);
  const start = async (label, code) => {
    const job = box.start(["--job", label, "--catch-up", "--", box.script(`../${label}`, code)]);
    await untilState(box, "waiting", label);
    return job;
  };
  const work = "echo two >> a; git commit -qam first; echo data > data.csv";
  const call = "sh -c 'echo $$ > ../call; exec claude -p one --model=opus'";
  await start("first", `${call}; ${work}; ${PAUSE}`);
  await clock.pass(HOUR, () => Number(box.read("../call")));
  // The second begins, and meets the limit too, before the first looks again.
  await box.run(["--reset"]);
  const second = await start("second", "claude -p two; git add -A; git commit -qm second");
  await endLimit(box);
  await clock.during(until(() => box.read("started")));
  await clock.during(untilBehind(box, "second", "first"));
  clock.advance(HOUR / 2);
  return { clock, second };
}

e2e("what the earlier run commits, or its agent or script writes, is no change", async (box) => {
  const { clock, second } = await standInLine(box);
  box.write("go", "");
  await clock.during(Promise.race([second.done, until(() => box.titles.includes(CHANGED))]));
  assert.deepEqual(jobTitles(box), []);
  assert.deepEqual((await jobsOf(box)).map(({ last_result }) => last_result), ["ok", "ok"]);
});

e2e("what a person does meanwhile keeps the run waiting", async (box) => {
  const { clock, second } = await standInLine(box);
  await sh(box, "git checkout -qb other; echo draft > mine");
  box.write("go", "");
  await clock.during(Promise.race([second.done, until(() => box.titles.includes(CHANGED))]));
  assertHas(box.alerts.at(-1), "is now on other", "changed: mine");
  assert.doesNotMatch(box.alerts.at(-1), /notes|data/);
  await sh(box, "rm mine; git checkout -q main");
  await box.run(["resume", "second"]);
  assert.equal((await clock.during(second.done)).code, 0);
});
