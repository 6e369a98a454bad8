import assert from "node:assert/strict";
import { adopt, withCrontab } from "../schedule/adopt/support.ts";
import { AGENT, jobsOf, untilState } from "../support/agent.ts";
import { conversations, endLimit, fireLine, linesOf, meetLimit } from "../support/limit.ts";
import { OK } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { untilRunsEnd } from "../support/stored_runs.ts";

/** Adopts a crontab line, gives it options, and gives a function that fires it. */
async function adopted(box, command, options) {
  // What cron starts has none of our variables.
  const config =
    `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\nreal_bin = "${box.realClaude}"\n`;
  box.write(box.configFile, config, 0o600);
  const { file } = withCrontab(box, [`0 6 * * * cd ${box.work} && ${command} # j`]);
  await adopt(box);
  const { code, stderr } = await box.run(["schedule", "j", "--yes", ...options]);
  assert.equal(code, 0, stderr);
  return () => fireLine(box, box.read(file));
}

async function restartMachine(box, job) {
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await job.done;
  await untilState(box, "parked");
}

e2e("a task that failed its check is the same call after a limit and a restart", async (box) => {
  box.write("TODO.md", "- [ ] one\n");
  box.claude(AGENT, OK);
  box.script("j.sh", 'claude -p "$CLAUDE_GUARD_TASK"');
  const check = "echo >> checks; test -f mended || { echo Broken; exit 1; }";
  const options = ["--tasks", box.path("TODO.md"), "--check", check, "--retry"];
  const fire = await adopted(box, "./j.sh", options);
  await fire().done;
  meetLimit(box);
  await restartMachine(box, fire());
  await endLimit(box);
  box.write("mended", "");
  await box.run(["tick"]);
  await untilRunsEnd(box);
  assert.equal((await jobsOf(box))[0].last_result, "ok");
  assertHas(box.calls[1].args.join(" "), "Broken");
  assert.deepEqual([conversations(box), box.read("checks")], ["abb", "\n\n"]);
  assert.equal(box.read("TODO.md"), "- [x] one\n");
});

e2e("tick does not repeat a command whose check was waiting for Claude", async (box) => {
  box.claude("echo work >> steps; echo Done", OK);
  const check = "claude --open 3600 stop; claude -p review";
  const fire = await adopted(box, `${box.realClaude} -p hi`, ["--check", check]);
  await restartMachine(box, fire());
  await box.run(["--reset"]);
  await box.run(["tick"]);
  assertHas(box.alerts.at(-1), "that could repeat work");
  assert.deepEqual(linesOf(box, "steps"), ["work"]);
});
