import assert from "node:assert/strict";
import { startNow } from "../../lib/schedule/job_entries.ts";
import {
  fakeCrontab,
  fakeLaunchctl,
  fakeSystemctl,
  fakeUsualScheduler,
} from "../schedule/fakes.ts";
import { alreadyScheduled, scheduledJobsHere } from "../schedule/here.ts";
import { callInside } from "../schedule/inside.ts";
import { untilState } from "../support/agent.ts";
import { inProcess } from "../support/in_process.ts";
import { DAY, HOUR, NOW, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE, isPacked, PAUSE, repeat, until } from "../support/sandbox.ts";
import { refusalOf, runHere, viewHere } from "../support/subcommands.ts";

const FAKES = { cron: fakeCrontab, launchd: fakeLaunchctl, systemd: fakeSystemctl };
const BY_CRON = ["--scheduler", "cron"];
const USUAL = Deno.build.os === "darwin" ? "launchd" : "cron";
/** NOW is noon on a Friday. */
const MONDAY_AT_SIX = NOW + 2 * DAY + 18 * HOUR;

async function schedule(box, label, args, options) {
  const done = await box.run(["schedule", label, "--yes", ...args], options);
  assert.equal(done.code, 0, done.stderr);
  return done.stdout;
}

async function scheduleDirect(box, label, args, options) {
  const done = await runHere(box, ["schedule", label, "--yes", ...args], options);
  assert.equal(done.code, 0, done.stderr);
  return done.stdout;
}

async function shown(box, label) {
  return (await viewHere(box, "jobs", label)).jobs[0];
}

async function listed(box, label) {
  return (await scheduledJobsHere(box)).find((job) => job.label === label);
}

for (const [scheduler, fake] of Object.entries(FAKES)) {
  const weekdays = ["--cron", "0 6 * * 1-5"];

  e2e(`jobs reads the schedule, command, folder and options from ${scheduler}`, async (box) => {
    fake(box);
    await alreadyScheduled(box, scheduler, {
      label: "日報 1",
      flags: [...weekdays, "--retry"],
      command: ["/bin/echo", "100% it's"],
    });
    const { schedule: time, next_at, command, folder, state } = await shown(box, "日報 1");
    assert.deepEqual(
      [time, next_at, command, folder, state],
      ["0 6 * * 1-5", MONDAY_AT_SIX, ["/bin/echo", "100% it's"], box.work, "idle"],
    );
    assert.match(
      (await box.run(["jobs"])).stdout,
      /^日報 1 +0 6 \* \* 1-5 +Mon Jan 4 06:00 +idle/m,
    );
    assertHas(
      (await runHere(box, ["jobs", "日報 1"])).stdout,
      "--retry --catch-up=2d23h59m",
      box.work,
    );
  });

  e2e(`run gives a job the folder and variables of ${scheduler}, not the shell's`, async (box) => {
    fake(box);
    const code = 'echo "$PWD ${MINE-unset} $CLAUDE_CONFIG_DIR"; exit 3';
    const env = { CLAUDE_CONFIG_DIR: "/then" };
    await schedule(box, "j", ["--scheduler", scheduler, ...weekdays, "--", "sh", "-c", code], {
      env,
    });
    const ran = await box.run(["run", "j"], {
      cwd: "/",
      env: { MINE: "1", CLAUDE_CONFIG_DIR: "/" },
    });
    assert.deepEqual([ran.code, ran.stdout], [3, `${box.work} unset /then\n`]);
    assert.equal((await viewHere(box, "history")).totals.runs, 1);
  });

  e2e(`schedule with no command changes only what is given, in ${scheduler}`, async (box) => {
    fake(box);
    const flags = [...weekdays, "--timeout", "30m", "--retry"];
    await alreadyScheduled(box, scheduler, { label: "j", flags, command: ["pwd"] });
    const before = await listed(box, "j");
    const preview = await schedule(box, "j", ["--cron", "0 7 * * *"], { cwd: "/" });
    assertHas(preview, '- at "0 6 * * 1-5"', '+ at "0 7 * * *"', "+ --expect-every 1d");
    assert.doesNotMatch(preview, /timeout|by hand/);
    await scheduleDirect(box, "j", ["--drop", "retry", "--budget", "2"], { cwd: "/" });
    assert.deepEqual(await listed(box, "j"), {
      ...before,
      schedule: "0 7 * * *",
      next_at: NOW + 19 * HOUR,
      options: ["--timeout", "30m", "--budget", "2", "--catch-up=23h59m", "--expect-every", "1d"],
    });
  });
}

e2e("a crontab line wrapped by hand is listed, run, paused and started again", async (box) => {
  const job = `${EXECUTABLE} --job mine --retry -- sh -c 'echo "$ABOVE" >> ran'`;
  const cache = `XDG_CACHE_HOME=${box.env.XDG_CACHE_HOME}`;
  box.write(fakeCrontab(box).file, `${cache}\nABOVE=yes\n0 6 * * 1-5 cd ${box.work} && ${job}\n`);
  const { next_at, options, folder } = await shown(box, "mine");
  assert.deepEqual([next_at, options, folder], [MONDAY_AT_SIX, ["--retry"], box.work]);
  await box.run(["run", "mine"], { cwd: "/" });
  assert.equal(box.read("ran"), "yes\n");
  assert.equal(await callInside(box, "job_entries", "startNow", "mine"), true);
  await until(async () =>
    box.read("ran") === "yes\nyes\n" && (await listed(box, "mine")).state === "idle"
  );
  await runHere(box, ["pause", "mine"]);
  assert.equal((await listed(box, "mine")).state, "paused");
  assertHas((await box.run(["schedule", "mine", "--every", "1h"])).stderr, "edit crontab line 3");
});

e2e("a job with no entry is shown and run as it last ran", async (box) => {
  await box.job("j", "pwd", ["--retry"]);
  const { schedule, command, folder } = await shown(box, "j");
  assert.deepEqual([schedule, command, folder], [null, ["sh", "-c", "pwd"], box.work]);
  assert.equal((await box.run(["run", "j"], { cwd: "/" })).stdout, `${box.work}\n`);

  await box.job("j", `# ${"long ".repeat(1000)}\ntouch ran`);
  Deno.removeSync(box.path("ran"));
  const refused = await box.run(["run", "j"]);
  assertHas(refused.stderr, "too long or too secret");
  assert.deepEqual([refused.code, box.read("ran")], [1, undefined]);
});

e2e("schedule warns of an entry of the user's that does the same work", async (box) => {
  box.write(fakeCrontab(box).file, "0 6 * * * claude -p 'Sum up'\n");
  const preview = await scheduleDirect(box, "j", [
    ...BY_CRON,
    "--every",
    "1h",
    "--",
    "claude",
    "-p",
    "Sum up",
  ]);
  assertHas(preview, "crontab line 1", "done twice");
});

e2e("a new entry waits until its next firing, six hours at least, unless declined", async (box) => {
  fakeUsualScheduler(box);
  for (const [every, flag] of [["1h", "6h"], ["1d", "23h59m"], ["7d", "6d23h59m"]]) {
    assertHas(
      await scheduleDirect(box, every, ["--every", every, "--", "true"]),
      `--catch-up=${flag}:`,
    );
  }
  await alreadyScheduled(box, USUAL, { label: "j", flags: ["--every", "1h", "--catch-up=0"] });
  await scheduleDirect(box, "j", ["--every", "1d"]);
  assert.deepEqual((await listed(box, "j")).options, ["--catch-up=0", "--expect-every", "1d"]);
});

e2e("a line of the first release, retimed by hand, is read and edited as it is", async (box) => {
  const crontab = fakeCrontab(box);
  const line = `30 5 * * * logs=/l; (umask 077; mkdir -p "$logs"); exec >>"$logs"/old.log 2>&1; ` +
    `cd /tmp && HOME=/h PATH=/bin /g --job old --expect-every 1h -- /bin/date +\\%F`;
  box.write(crontab.file, `${line} # claude-quota-guard job: old\n`);
  assert.equal((await listed(box, "old")).schedule, "30 5 * * *");
  await scheduleDirect(box, "old", ["--retry"]);
  assertHas(
    crontab.text(),
    "30 5 * * * ",
    "HOME=/h PATH=/bin /g --job old --retry --expect-every 1h",
  );
});

e2e("replacing an entry names the options that it drops", async (box) => {
  fakeUsualScheduler(box);
  const flags = ["--every", "1h", "--timeout", "9m", "--retry", "--spare"];
  await alreadyScheduled(box, USUAL, { label: "j", flags });
  const preview = await scheduleDirect(box, "j", ["--every", "2h", "--spare", "--", "true"]);
  assertHas(preview, "This drops --timeout 9m, --retry from");
});

e2e("a command that is not UTF-8, or a folder that is gone, is not scheduled", async (box) => {
  const crontab = fakeCrontab(box);
  const schedule = '"$GUARD" schedule j --scheduler cron --every 1h --yes -- /bin/echo';
  // The compiled form cannot start with such an argument, and only Linux can tell it to the packed.
  if (isPacked() && Deno.build.os === "linux") {
    assertHas((await box.shell(`${schedule} "$(printf 'caf\\351')"`)).stderr, "is not UTF-8");
  }
  assertHas((await box.shell(`mkdir d; cd d; rmdir ../d; ${schedule}`)).stderr, "has been removed");
  assert.equal(crontab.text(), "");
});

e2e("an edit that cannot be made says why, and changes nothing", async (box) => {
  const crontab = fakeCrontab(box);
  await alreadyScheduled(box, "cron", { label: "digest", flags: ["--every", "1h", "--retry"] });
  const before = crontab.text();
  const { code, stderr } = await box.run(["schedule", "digets", "--every", "2h", "--yes"]);
  assertHas(stderr, 'Did you mean "digest"?');
  assert.deepEqual([code, crontab.text()], [2, before]);
  for (
    const [args, reason] of [
      [["digest", "--every", "2h", "claude", "-p", "hi"], '"--" is missing'],
      [["digest", "--drop", "retri"], 'Did you mean "retry"?'],
      [["digest", "--timeout", "soon"], '--timeout "soon"'],
    ]
  ) {
    const { code, message } = await refusalOf(box, ["schedule", ...args, "--yes"]);
    assertHas(message, reason);
    assert.deepEqual([code, crontab.text()], [2, before]);
  }
});

e2e("every command that takes a label suggests the one that was meant", async (box) => {
  await box.job("digest", "true");
  const { code, stderr } = await box.run(["jobs", "digets"]);
  assertHas(stderr, 'Did you mean "digest"?');
  assert.equal(code, 2);
  for (const command of ["logs", "run", "pause", "resume", "history", "unschedule"]) {
    const { code, message } = await refusalOf(box, [command, "digets"]);
    assertHas(message, 'Did you mean "digest"?');
    assert.equal(code, 2);
  }
});

e2e("jobs says why a job is not running, and shows no secret", async (box) => {
  const crontab = fakeCrontab(box);
  const command = ["echo", "--token", "hunter2hunter2"];
  await alreadyScheduled(box, "cron", { label: "j", command });
  box.claude(WEEKLY_LIMIT);
  await box.call();
  await box.job("j", "true");
  box.write(crontab.file, `# ${crontab.text()}`);
  const { stdout } = await box.run(["jobs", "j"]);
  assertHas(stdout, "stopped by quota-message", "Wed Jan 6 05:01", "commented out");
  const job = await shown(box, "j");
  assert.equal(job.next_at, null);
  assert.doesNotMatch(stdout + JSON.stringify(job), /hunter2/);
});

async function tickFor(box, hours) {
  await repeat(hours * 4, async () => {
    box.now += HOUR / 4;
    await box.run(["tick"]);
  });
}

e2e("a paused job is skipped with no alert, until its time is up or it is resumed", async (box) => {
  await box.job("j", "true", ["--expect-every", "10m"]);
  assertHas((await box.run(["pause", "j", "--for", "1h"])).stdout, "until Fri Jan 1 13:00");
  assertHas((await box.job("j", "echo ran")).stderr, "reason=paused");
  assertHas((await runHere(box, ["status"])).stdout, "j is paused until Fri Jan 1 13:00");
  await tickFor(box, 1);
  assert.deepEqual([box.alerts, (await runHere(box, ["health"])).code], [[], 0]);
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");

  await runHere(box, ["pause", "j"]);
  box.now += 30 * DAY;
  await box.run(["tick"]);
  assert.deepEqual([box.alerts, (await listed(box, "j")).state], [[], "paused"]);
  await box.run(["resume", "j"]);
  assert.equal((await box.job("j", "echo ran")).stdout, "ran\n");
});

e2e("commenting out our crontab line sends one alert, which names pause", async (box) => {
  const crontab = fakeCrontab(box);
  await alreadyScheduled(box, "cron", { label: "j", flags: ["--every", "10m"] });
  box.write(crontab.file, `#${crontab.text()}`);
  await tickFor(box, 1);
  box.now += 2 * DAY;
  await box.run(["tick"]);
  assert.equal(box.alerts.length, 1, box.alerts.join("\n"));
  assertHas(box.alerts[0], "claude-quota-guard pause j");
});

e2e("a job whose login fails for it alone is RED, with the fix", async (box) => {
  box.write(`${box.dataDir}/jobs/j.json`, JSON.stringify({ login_fails: NOW, streak: 1 }));
  const { code, stdout } = await box.run(["health"]);
  assert.match(stdout, /^RED +jobs .*job j has had no login.*\n.*claude setup-token/m);
  assert.equal(code, 1);
});

e2e("status tells a run cut short from one skipped, and says who waits", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.job("cut", "claude -p hi");
  await box.job("unstarted", "claude -p hi");
  box.start(["--job", "waiter", "--catch-up=6h", "--", "true"]);
  await untilState(box, "waiting", "waiter");
  const { stdout } = await runHere(box, ["status"]);
  assertHas(stdout, "job waiter waits");
  assert.match(stdout, /^cut .*\.\/\nunstarted .*\.-\nwaiter +waiting/m);
  assert.equal((await listed(box, "waiter")).until, NOW + 6 * HOUR);
});

e2e("a signal to run ends the job", async (box) => {
  fakeUsualScheduler(box);
  await alreadyScheduled(box, USUAL, { label: "j", command: ["sh", "-c", PAUSE] });
  const running = box.start(["run", "j"]);
  await until(() => box.read("started"));
  running.kill("SIGTERM");
  assert.equal((await running.done).signal, "SIGTERM");
  assert.equal((await listed(box, "j")).state, "idle");
});

e2e("a signal that comes as run starts the entry is passed on too", async (box) => {
  const crontab = fakeCrontab(box);
  const signalAtOnce =
    "trap 'echo > ended; exit' TERM; kill $PPID; while [ -d $HOME ]; do sleep 0.05; done";
  box.write(crontab.file, `0 * * * * ${signalAtOnce}; ${EXECUTABLE} --job j -- true\n`);
  await box.run(["run", "j"]);
  assert.equal(box.read(`${box.home}/ended`), "\n");
});

e2e("an entry is started again by its scheduler, or as cron would", async (box) => {
  const [, launchctl, systemctl] = Object.values(FAKES).map((fake) => fake(box));
  launchctl.set("kickstart", "exit 0");
  const start = (label) => inProcess(box, (settings) => startNow(settings, label));
  for (const name of Object.keys(FAKES)) {
    await alreadyScheduled(box, name, { label: name, command: ["touch", "ran"] });
    assert.equal(await start(name), true);
  }
  await until(async () => (await listed(box, "cron")).last_result === "ok");
  assert.equal(box.read("ran"), "");
  assert.ok(launchctl.calls.includes(`kickstart gui/${Deno.uid()}/claude-quota-guard.launchd`));
  assert.ok(systemctl.calls.includes("--user start --no-block claude-quota-guard-systemd.service"));
  assert.equal(await start("unknown"), false);
});
