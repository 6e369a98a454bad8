// What a run knows and owes must outlast a limit, and a restart during its wait.

import assert from "node:assert/strict";
import { shellWord } from "../../lib/base/text.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, jobsOf, untilState } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  fireLine,
  jobTitles,
  meetLimit,
  useClock,
} from "../support/limit.ts";
import { HOUR, OK } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

const TASK = ["sh", "-c", 'claude -p "$CLAUDE_GUARD_TASK"'];
const TICKS_ITSELF = `[ -f limit ] && echo '- [x] one' > TODO.md\n${AGENT}`;

/** Schedules `j` to fire once, and fires it. */
async function fireOnce(box, flags, command) {
  const crontab = fakeCrontab(box);
  // A job that the guard starts has only the config.
  box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\n`, 0o600);
  await schedule(box, "cron", { label: "j", flags: ["--at", "+1m", ...flags], command });
  const clock = useClock(box);
  clock.advance(60);
  const job = fireLine(box, crontab.text());
  await untilState(box, "waiting");
  return { job, clock, isRemoved: () => crontab.text() === "" };
}

async function restart(box, { job }, meanwhile = () => {}) {
  job.kill("SIGKILL");
  await untilState(box, "parked");
  await meanwhile();
  await endLimit(box);
  await box.run(["tick"]);
}

e2e("a restarted list still knows of an earlier task's failed check and denial", async (box) => {
  box.write("TODO.md", "- [ ] one\n- [ ] two\n");
  const denial = shellWord(JSON.stringify({
    type: "result",
    subtype: "success",
    result: "Done",
    permission_denials: [{ tool_name: "WebFetch" }],
  }));
  box.claude(`case $2 in one) echo ${denial}; exit;; two) touch limit;; esac\n${AGENT}`, OK);
  const check = "test -f mended || { echo Broken; exit 1; }";
  const flags = ["--tasks", "TODO.md", "--check", check, "--retry"];
  const command = ["sh", "-c", `${TASK[2]} --output-format json`];
  const fired = await fireOnce(box, flags, command);
  await restart(box, fired, () => box.write("mended", ""));
  await until(() => jobTitles(box).includes("job j RESULT"));
  assertHas(box.calls.at(-1).args[1], "one\n", "Broken");
  assertHas(jobTitles(box).join(), "DENIED 1 tool: WebFetch");
});

e2e("a task that ticks itself, and is then cut by a limit, is open again", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  meetLimit(box, TICKS_ITSELF);
  await box.job("j", TASK[2], ["--tasks", "TODO.md"]);
  assert.equal(box.read("TODO.md"), "- [ ] one\n");
});

e2e("after a restart, such a task is continued and checked", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  meetLimit(box, TICKS_ITSELF);
  const fired = await fireOnce(box, ["--tasks", "TODO.md", "--check", "touch checked"], TASK);
  await restart(box, fired);
  await until(() => jobTitles(box).includes("job j RESULT"));
  assert.deepEqual([conversations(box), box.read("checked")], ["aa", ""]);
  assert.equal(box.read("TODO.md"), "- [x] one\n");
});

e2e("a person's tick stands, and the restart that it leaves idle has no result", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  meetLimit(box);
  const fired = await fireOnce(box, ["--tasks", "TODO.md"], TASK);
  await restart(box, fired, () => box.write("TODO.md", "- [x] one\n"));
  await until(() => jobTitles(box).length > 0);
  // This sends whatever else the same transaction has raised.
  await box.run(["tick"]);
  assert.deepEqual(jobTitles(box), ["job j was ENDED while it waited for Claude"]);
  assert.deepEqual([conversations(box), box.read("TODO.md")], ["a", "- [x] one\n"]);
});

e2e("a one-off job that --retry begins anew does not ask to be run", async (box) => {
  meetLimit(box);
  const fired = await fireOnce(box, ["--retry"], ["sh", "-c", 'claude -p "$(cat steps) go"']);
  await restart(box, fired);
  await until(fired.isRemoved);
  assertHas(box.alerts.join(), "The job has now fired anew");
  assert.doesNotMatch(box.alerts.join(), /It does not fire again/);
});

e2e("a parked one-off job that is given a new time goes on only then", async (box) => {
  meetLimit(box);
  const fired = await fireOnce(box, [], ["claude", "-p", "hi"]);
  await restart(box, fired, () => box.run(["schedule", "j", "--at", "+2h", "--yes"]));
  assert.doesNotMatch(box.alerts.at(-1), /now continued/);
  assert.equal((await jobsOf(box))[0].state, "parked");
  fired.clock.advance(2 * HOUR);
  await box.run(["tick"]);
  await until(fired.isRemoved);
  assert.deepEqual([conversations(box), jobTitles(box)], ["aa", ["job j RESULT"]]);
});

/** Has a scheduled `-c` meet a limit that no circuit knew of. `goOn` is the person at their desk. */
async function waitInConversation(box, flags) {
  const projects = `${box.home}/.claude/projects`;
  const folder = `${projects}/${box.work.replace(/[^a-z\d]/gi, "-")}`;
  const answer = `${JSON.stringify({ type: "assistant", message: { content: [] } })}\n`;
  const transcript = box.write(`${folder}/${crypto.randomUUID()}.jsonl`, answer);
  Deno.symlinkSync(folder, `${projects}/work`);
  meetLimit(box);
  const fired = await fireOnce(box, flags, ["claude", "-c", "-p", "Go on"]);
  return { ...fired, goOn: () => box.write(transcript, box.read(transcript) + answer) };
}

async function assertGaveWay(box) {
  await until(() => jobTitles(box).length > 0);
  assert.deepEqual([conversations(box), jobTitles(box)], ["a", ["job j did NOT FINISH"]]);
  assertHas(box.alerts.join(), "j did not go on: you have taken its conversation further");
}

e2e("a scheduled -c that waits in its call gives way to the person", async (box) => {
  const { job, clock, goOn } = await waitInConversation(box, []);
  goOn();
  await endLimit(box);
  await clock.during(job.done);
  await assertGaveWay(box);
});

e2e("so does its restart, even with --retry", async (box) => {
  const fired = await waitInConversation(box, ["--retry"]);
  await restart(box, fired, fired.goOn);
  await assertGaveWay(box);
});
