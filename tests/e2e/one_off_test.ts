import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { namesIn } from "../../lib/base/files.ts";
import { fakeCrontab, fakeLaunchctl } from "../schedule/fakes.ts";
import { alreadyScheduled, scheduledJobsHere } from "../schedule/here.ts";
import { agents, schedule } from "../schedule/scheduling.ts";
import { untilState } from "../support/agent.ts";
import {
  conversations,
  endLimit,
  fireLine,
  jobTitles,
  meetLimit,
  useClock,
  useFastClock,
} from "../support/limit.ts";
import { NEEDS_NTFY, startNtfy } from "../support/ntfy.ts";
import { DAY, HOUR, NOW, SESSION_RESET, WEEKLY_LIMIT, WEEKLY_RESET } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until, untilCommandRuns } from "../support/sandbox.ts";
import { answering } from "../support/speaking.ts";
import { refusalOf, runHere, viewHere } from "../support/subcommands.ts";

/** Schedules `j` with cron. `fire` runs its line as cron would, even after that is removed. */
async function oneOff(box, time, command, flags = [], by = alreadyScheduled) {
  const crontab = fakeCrontab(box);
  // A job that the guard starts has only the config.
  if (!box.read(box.configFile)) {
    box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\n`, 0o600);
  }
  const words = typeof command === "string" ? ["sh", "-c", command] : command;
  const done = await by(box, "cron", {
    label: "j",
    flags: ["--at", time, ...flags],
    command: words,
  });
  const line = crontab.text();
  return { ...done, crontab, line, fire: () => fireLine(box, line).done };
}

/** The same by the command, with what that has printed. */
const typedOneOff = (box, time, command) => oneOff(box, time, command, [], schedule);

const needsIn = async (box) => (await viewHere(box, "status")).needs_you.map(({ text }) => text);

e2e(
  "a one-off job runs at its time, tells its answer, and leaves only its history",
  async (box) => {
    box.claude(`echo >> starts\n${answering("All moved.")}`);
    const { stdout, crontab, line, fire } = await typedOneOff(box, "22:00", [
      "claude",
      "-p",
      "Move",
    ]);
    assertHas(stdout, "Run it once, on Fri Jan 01 2027 at 22:00 (UTC), in 10h");
    assert.match(line, /^0 22 1 1 \* /);
    const [{ schedule, next_at }] = (await viewHere(box, "jobs")).jobs;
    assert.deepEqual([schedule, next_at], ["once", NOW + 10 * HOUR]);
    assertHas((await runHere(box, ["status"])).stdout, "j runs once, at Fri Jan 1 22:00");
    await box.run(["tick"]);

    box.now += 10 * HOUR;
    await fire();
    assert.deepEqual([box.titles, crontab.text(), await scheduledJobsHere(box)], [
      ["job j RESULT"],
      "",
      [],
    ]);
    assertHas(box.alerts[0], "> All moved.");
    assertHas((await runHere(box, ["logs", "j"])).stdout, "All moved.");

    await fire();
    box.now += 365 * DAY;
    await fire();
    assert.equal(box.read("starts"), "\n");
  },
);

e2e("one that fails stays without firing, is never overdue, and goes after a run", async (box) => {
  const { crontab, fire } = await oneOff(box, "+1h", "echo >> starts; test -f mended");
  box.now += HOUR;
  await fire();
  assert.deepEqual(box.titles, ["job j FAILED"]);
  assertHas(box.alerts[0], "it does not fire again", "claude-quota-guard run j");
  await runHere(box, ["schedule", "j", "--timeout", "1h", "--yes"]);
  box.now += 365 * DAY;
  await fire();
  await box.run(["tick"]);
  assert.deepEqual([box.read("starts"), box.titles.filter((it) => it.includes("job j"))], ["\n", [
    "job j FAILED",
  ]]);
  const [{ state, next_at }] = await scheduledJobsHere(box);
  assert.deepEqual([
    state,
    next_at,
    (await needsIn(box)).filter((it) => it.startsWith("j ")).length,
  ], ["idle", null, 1]);

  assertHas(
    (await runHere(box, ["resume", "j"])).stdout,
    "only when you run: claude-quota-guard run j",
  );
  box.write("mended", "");
  await box.run(["run", "j"]);
  assert.deepEqual([box.read("starts"), crontab.text(), box.titles.at(-1)], [
    "\n\n",
    "",
    "job j RESULT",
  ]);
});

e2e(
  "a date over a year ahead is not fired early, and tick makes up for a missed one",
  async (box) => {
    const { crontab, fire } = await oneOff(box, "2028-01-02 12:00", "echo >> starts");
    box.now += DAY;
    await fire();
    assert.equal(box.read("starts"), undefined);
    box.now += 400 * DAY;
    await runHere(box, ["pause", "j"]);
    await fire();
    await runHere(box, ["resume", "j"]);
    await box.run(["tick"]);
    await until(() => crontab.text() === "");
    assert.equal(box.read("starts"), "\n");
  },
);

e2e("one that a limit cuts, and a restart then ends, is continued by tick", async (box) => {
  meetLimit(box);
  const { crontab, line, fire } = await oneOff(box, "+1m", ["claude", "-p", "hi"]);
  box.now += 60;
  const job = fireLine(box, line);
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await until(async () => (await scheduledJobsHere(box))[0].state === "parked");
  await endLimit(box);
  await box.run(["tick"]);
  await until(() => crontab.text() === "");
  await fire();
  assert.deepEqual([conversations(box), jobTitles(box)], ["aa", ["job j RESULT"]]);
});

e2e("one that an outage outlasts says that it did not run", async (box) => {
  const { fire } = await oneOff(box, "+1m", "touch ran", ["--give-up-after", "1h"]);
  await box.run(["--open", `${DAY}`, "stop"]);
  const clock = useClock(box);
  clock.advance(60);
  const firing = fire();
  await untilState(box, "waiting");
  clock.advance(2 * HOUR);
  await firing;
  await box.run(["--reset"]);
  await box.run(["tick"]);
  assert.deepEqual([box.read("ran"), jobTitles(box)], [undefined, ["job j did NOT FINISH"]]);
  assertHas((await needsIn(box)).join(), "j did not run, because of");
});

e2e("one that is scheduled anew while its result is on its way is not removed", async (box) => {
  const { fire } = await oneOff(box, "+1m", "true");
  box.webhook.answer = async () => {
    await box.run(["schedule", "j", "--at", "22:00", "--yes"]);
    return new Response("ok");
  };
  box.now += 60;
  await fire();
  await until(() => box.alerts.length > 0);
  assert.deepEqual((await scheduledJobsHere(box)).map(({ next_at }) => next_at), [NOW + 10 * HOUR]);
});

e2e("one that is killed is alerted once, each time that it happens", async (box) => {
  const { line } = await oneOff(box, "+1m", PAUSE);
  for (const times of [1, 2]) {
    box.now += 60;
    const job = fireLine(box, line);
    await untilCommandRuns(box);
    job.kill("SIGKILL");
    await job.done;
    Deno.removeSync(box.path("started"));
    await until(async () => (await scheduledJobsHere(box))[0].state === "idle");
    await box.run(["tick"]);
    assert.deepEqual(jobTitles(box), Array(times).fill("job j VANISHED"));
    assertHas(box.alerts.at(-1), "It does not fire again", "claude-quota-guard run j");
    await runHere(box, ["schedule", "j", "--at", "+1m", "--yes"]);
  }
});

e2e("one that gives up in mid-run is alerted once, and listed once", async (box) => {
  meetLimit(box);
  const { fire } = await oneOff(box, "+1m", ["claude", "-p", "hi"], ["--give-up-after", "1s"]);
  box.now += 60;
  await fire();
  assert.deepEqual(jobTitles(box), ["job j GAVE UP waiting for Claude"]);
  assertHas(box.alerts.at(-1), "It does not fire again");
  assert.equal((await needsIn(box)).length, 1);
});

e2e("one whose task asks sends only that, and is listed after the answer", async (box) => {
  box.write("TODO.md", "- [ ] Ask\n");
  const { fire } = await oneOff(box, "+1m", "claude-quota-guard ask Sure?", ["--tasks", "TODO.md"]);
  box.now += 60;
  await fire();
  assert.deepEqual(box.titles, ["QUESTION from job j"]);
  await box.run(["answer", "1", "Yes"]);
  assertHas((await needsIn(box)).join(), "its list still has open tasks");
});

e2e("-c is the conversation of now, and is not run once that has gone further", async (box) => {
  const command = ["claude", "-c", "-p", "Go on"];
  assertHas((await typedOneOff(box, "+1h", command)).stderr, "no conversation in this folder");
  const folder = `${box.home}/.claude/projects/${box.work.replace(/[^a-z\d]/gi, "-")}`;
  const [id, later] = [crypto.randomUUID(), crypto.randomUUID()];
  const row = `${JSON.stringify({ type: "assistant", message: { content: [] } })}\n`;
  box.write(`${folder}/${id}.jsonl`, row);
  const { stdout, fire } = await typedOneOff(box, "+1h", command);
  assertHas(stdout, `It continues the conversation ${id}`);
  box.write(`${folder}/${id}.jsonl`, row + row);
  box.write(`${folder}/${later}.jsonl`, row);
  box.now += HOUR;
  await fire();
  assert.deepEqual([box.calls, box.headlines], [[], [
    "j did not run: you have taken its conversation further",
  ]]);
  await box.run(["run", "j"]);
  assertHas(box.calls[0].args.join(" "), `--resume ${id}`);
});

e2e("reset is the end of the limit, or else of the 5-hour window, or an error", async (box) => {
  async function resetTime() {
    await oneOff(box, "reset", "true");
    return (await scheduledJobsHere(box))[0].next_at;
  }
  assertHas((await typedOneOff(box, "reset", "true")).stderr, "Use --at now");
  const rate_limits = { five_hour: { used_percentage: 40, resets_at: SESSION_RESET } };
  await box.run(["statusline"], { input: JSON.stringify({ rate_limits }) });
  assert.equal(await resetTime(), SESSION_RESET + 60);
  box.claude(WEEKLY_LIMIT);
  await box.call();
  assert.equal(await resetTime(), WEEKLY_RESET + 60);
});

e2e("apply and jobs --toml leave it alone, and no edit changes its kind", async (box) => {
  const { crontab, line } = await oneOff(box, "22:00", "true");
  assert.equal((await runHere(box, ["jobs", "--toml"])).stdout.trim(), "");
  const apply = (label) => {
    box.write("jobs.toml", `[jobs.${label}]\nevery = "1h"\nfolder = "."\ncommand = ["true"]\n`);
    return runHere(box, ["apply", "jobs.toml", "--yes", "--scheduler", "cron"]);
  };
  assertHas((await apply("j")).stderr, "A job that fires once has this label");
  assert.equal((await apply("hourly")).code, 0);
  assert.equal((await box.run(["schedule", "j", "--yes", "--every", "1h"])).code, 2);
  for (const edit of ["hourly --at now", "j --drop at", "j -- true"]) {
    assert.equal((await refusalOf(box, ["schedule", ...edit.split(" ")])).code, 2, edit);
  }
  assertHas(crontab.text(), line);
  await runHere(box, ["schedule", "j", "--at", "23:00", "--yes"]);
  assert.equal((await scheduledJobsHere(box)).at(-1).next_at, NOW + 11 * HOUR);
});

e2e("one whose --then fails is not forgotten, and needs the person", async (box) => {
  const { crontab, line, fire } = await oneOff(box, "+1m", "true", ["--then", "false"]);
  box.now += 60;
  await fire();
  await box.run(["tick"]);
  assert.equal(crontab.text(), line);
  assertHas((await needsIn(box)).join(), "--then");
});

e2e("one whose run could not be recorded is put off, and then runs once", async (box) => {
  const { crontab, fire } = await oneOff(box, "+1m", "echo >> starts");
  box.now += 60;
  {
    using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
    db.exec("BEGIN IMMEDIATE");
    using _clock = useFastClock(box);
    await fire();
    assert.deepEqual([box.read("starts"), box.titles], [undefined, ["job j is PUT OFF"]]);
  }
  await box.run(["tick"]);
  await until(() => crontab.text() === "");
  assert.equal(box.read("starts"), "\n");
});

e2e("tick says so if it cannot start one", async (box) => {
  const { crontab, line } = await oneOff(box, "+1m", "true");
  box.write(crontab.file, `# ${line}`);
  box.now += HOUR;
  await box.run(["tick"]);
  assert.ok(box.headlines.includes("j is overdue, and could not be started"), `${box.headlines}`);
});

e2e("a one-off task that has asked stays, and a press runs it to its end", async (box) => {
  const ntfy = await startNtfy(box);
  const webhook = `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\nwebhook_kind = "ntfy"`;
  box.write(box.configFile, `${webhook}\nreplies = true\n`, 0o600);
  box.write("TODO.md", "- [ ] Ask\n");
  const code = "case $CLAUDE_GUARD_TASK in Ask) claude-quota-guard ask Sure?;; esac";
  const { crontab, fire } = await oneOff(box, "+1m", code, ["--tasks", "TODO.md"]);
  box.now += 60;
  await fire();
  await ntfy.press((await ntfy.messages())[0], "Yes");
  await box.run(["tick"]);
  await until(() => crontab.text() === "");
  assert.equal(box.read("TODO.md"), "- [x] Ask\n");
}, NEEDS_NTFY);

e2e(
  "launchd is asked to start one for now, and its entry goes though that ends it",
  async (box) => {
    const launchctl = fakeLaunchctl(box);
    launchctl.set("kickstart", "exit 0");
    await schedule(box, "launchd", {
      label: "j",
      flags: ["--at", "now"],
      command: ["touch", "ran"],
    });
    assert.match(launchctl.calls.at(-1), /^kickstart gui\/\d+\/claude-quota-guard\.j$/);
    const plist = box.read(`${agents(box)}/claude-quota-guard.j.plist`);
    const words = /ProgramArguments.*?<array>(.*?)<\/array>/s.exec(plist)[1].match(
      /(?<=<string>)[^<]*/g,
    );
    const job = box.launch(["perl", "-e", "setpgrp; exec @ARGV", ...words]);
    launchctl.set("bootout", `kill -KILL -${job.pid}`);
    await job.done;
    await until(() => namesIn(agents(box)).length === 0);
    assert.deepEqual([box.read("ran"), launchctl.loaded(), box.titles], ["", [], ["job j RESULT"]]);
  },
);
