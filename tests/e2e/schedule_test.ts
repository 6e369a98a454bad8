import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import {
  AWKWARD,
  cronCommand,
  execStarts,
  needs,
  readPlists,
  recorder,
  verifyUnits,
} from "../schedule/tools.ts";
import { NOW } from "../support/replies.ts";
import { e2e, EXECUTABLE } from "../support/sandbox.ts";

const agents = (box) => `${box.home}/Library/LaunchAgents`;
const units = (box) => `${box.home}/.config/systemd/user`;
const modeOf = (path) => Deno.statSync(path).mode & 0o777;

function schedule(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], ...options } = {},
) {
  const args = ["schedule", label, ...flags, "--yes", "--scheduler", scheduler, "--", ...command];
  return box.run(args, options);
}

/** Runs a crontab line as cron would: by sh, with next to no environment. */
function fire(box, line) {
  const env = Object.fromEntries(Object.keys(box.env).map((name) => [name, undefined]));
  return box.shell(cronCommand(line), { cwd: "/", env: { ...env, PATH: "/usr/bin:/bin" } });
}

e2e("a LaunchAgent has absolute paths, a PATH, a private log and the cadence", async (box) => {
  const [launchctl, { program, recorded }] = [fakeLaunchctl(box), recorder(box)];
  const flags = ["--cron", "0 6 * * 1-5", "--ask-file", "q.md", "--catch-up=6h", "--retry"];
  const env = { PATH: `.:/gone:${box.env.PATH}`, CLAUDE_CONFIG_DIR: "work-login" };
  const done = await schedule(box, "launchd", { flags, command: ["./record", ...AWKWARD], env });
  assert.equal(done.code, 0, done.stderr);

  const file = `${agents(box)}/claude-quota-guard.job.plist`;
  const [plist] = readPlists(file);
  const log = `${box.dataDir}/scheduler-logs/job.log`;
  const options = [
    "--retry",
    "--catch-up=6h",
    "--ask-file",
    box.path("q.md"),
    "--expect-every",
    "3d",
  ];
  assert.deepEqual(plist, {
    Label: "claude-quota-guard.job",
    ProgramArguments: [EXECUTABLE, "--job", "job", ...options, "--", program, ...AWKWARD],
    WorkingDirectory: box.work,
    EnvironmentVariables: {
      HOME: box.home,
      PATH: box.env.PATH,
      CLAUDE_CONFIG_DIR: box.path("work-login"),
      CLAUDE_REAL_BIN: box.realClaude,
      XDG_CACHE_HOME: box.env.XDG_CACHE_HOME,
    },
    StartCalendarInterval: [1, 2, 3, 4, 5].map((Weekday) => ({ Weekday, Hour: 6, Minute: 0 })),
    StandardOutPath: log,
    StandardErrorPath: log,
    ExitTimeOut: 30,
  });
  assert.deepEqual([modeOf(file), modeOf(log)], [0o600, 0o600]);
  assert.equal(launchctl.calls.at(-1), `bootstrap gui/${Deno.uid()} ${file}`);
  await box.launch(plist.ProgramArguments).done;
  assert.deepEqual(recorded(), [box.work, ...AWKWARD]);
}, needs("python3"));

e2e("a timer and its service pass systemd's checks, and the timer is started", async (box) => {
  const systemctl = fakeSystemctl(box);
  for (const flags of [["--every", "90m"], ["--cron", "0 6 1 * mon"]]) {
    const command = ["/bin/echo", ...AWKWARD];
    const done = await schedule(box, "systemd", { label: "日報 100%", flags, command });
    assert.match(done.stdout, /loginctl enable-linger/);
    const files = namesIn(units(box));
    const dump = verifyUnits(box.root, files.map((name) => `${units(box)}/${name}`));
    assert.deepEqual(execStarts(dump)[0].slice(-command.length), command);
    assert.deepEqual(systemctl.active(), [files[1]]);
  }
}, needs("systemd-analyze"));

e2e("a scheduled job is known at once, so that never firing makes it overdue", async (box) => {
  fakeCrontab(box);
  await schedule(box, "cron", { flags: ["--every", "1h", "--expect-every", "2h"] });
  const { expect_every, fired_at, firings } = JSON.parse(box.read(`${box.dataDir}/jobs/job.json`));
  assert.deepEqual([expect_every, fired_at, firings], [7200, NOW, 0]);
});

e2e("claude, by name or by a link to the real one, is scheduled through the guard", async (box) => {
  const crontab = fakeCrontab(box);
  Deno.symlinkSync(box.realClaude, box.path("ai"));
  await schedule(box, "cron", { label: "named", command: ["claude", "-p", "one"] });
  await box.run(["install", "--yes", "--scheduler", "none"]);
  await schedule(box, "cron", { label: "linked", command: ["./ai", "-p", "two"] });
  const [named, linked] = crontab.text().split("\n");
  assert.ok(named.includes(`-- ${EXECUTABLE} claude -p one`), named);
  assert.ok(linked.includes(` ${box.home}/.local/bin/claude-quota-guard --job linked`), linked);
  assert.ok(linked.includes("claude-quota-guard/bin/claude -p two"), linked);
  for (const line of [named, linked]) await fire(box, line);
  assert.deepEqual(box.calls.slice(-2).map(({ args }) => args.slice(0, 2)), [["-p", "one"], [
    "-p",
    "two",
  ]]);
  assert.equal((await box.status()).last_success, NOW);
});

e2e(
  "no secret reaches a definition or the screen, and what is left behind is said",
  async (box) => {
    const env = { ANTHROPIC_API_KEY: "hunter2hunter2" };
    [fakeCrontab, fakeLaunchctl, fakeSystemctl].forEach((fake) => fake(box));
    for (const scheduler of ["launchd", "systemd", "cron"]) {
      const { stdout, stderr } = await schedule(box, scheduler, { label: scheduler, env });
      assert.match(
        stdout,
        /will not see ANTHROPIC_API_KEY[^]*will not see CLAUDE_GUARD_WEBHOOK_URL/,
      );
      assert.doesNotMatch(
        stdout + stderr + box.everythingIn(box.home),
        /hunter2|very-secret|GUARD_NOW/,
      );
    }
    const typed = await schedule(box, "cron", { env, command: ["echo", "hunter2hunter2"] });
    assert.equal(typed.code, 2);
    assert.match(typed.stderr, /contains ANTHROPIC_API_KEY/);
  },
);

e2e("--print, --dry-run and a missing --yes change nothing", async (box) => {
  const crontab = fakeCrontab(box);
  const run = (...flags) =>
    box.run(["schedule", "job", "--every", "1h", "--scheduler=cron", ...flags, "--", "true"]);
  const [printed, dry, unasked] = [
    await run("--print"),
    await run("--dry-run", "--yes"),
    await run(),
  ];
  assert.match(printed.stdout, /^0 \* \* \* \* [^\n]* # claude-quota-guard job: job\n$/);
  assert.ok(dry.stdout.includes(printed.stdout));
  assert.deepEqual([printed.code, dry.code, unasked.code], [0, 0, 2]);
  assert.match(unasked.stderr, /Nothing was changed.*--yes/);
  assert.deepEqual([namesIn(box.home), crontab.text()], [[], ""]);
});

e2e("what cannot be scheduled is refused with the reason", async (box) => {
  for (
    const [scheduler, options, reason] of [
      ["cron", { flags: ["--every", "90m"] }, /cron cannot express --every 90m/],
      ["launchd", { flags: ["--every", "5s"] }, /more often than every 10s/],
      ["launchd", { flags: ["--cron", "0 0 */2 * 1"] }, /cannot require both/],
      ["launchd", { flags: ["--cron", "1-59 1-23 * * *"] }, /takes 1357 entries/],
      ["launchd", { command: ["echo", "\x1b"] }, /U\+001B/],
      ["cron", { flags: ["--every", "1h", "--print"], command: ["echo", "x".repeat(999)] }, /1000/],
      ["cron", { flags: [] }, /--every 1h and --cron/],
      ["cron", { flags: ["--every", "1h", "--cron", "@daily"] }, /one of/],
      ["cron", { flags: ["--every", "1h", "--timeout", "soon"] }, /--timeout "soon"/],
      ["cron", { command: ["./gone.sh"] }, /Command not found/],
      ["none", {}, /needs a scheduler/],
      ["sytemd", {}, /Did you mean "systemd"/],
    ]
  ) {
    const { code, stdout, stderr } = await schedule(box, scheduler, options);
    assert.match(stderr, reason);
    assert.ok(code !== 0 && stdout === "");
  }
  assert.deepEqual(namesIn(box.home), []);
});

e2e("other people's crontab lines stay byte for byte", async (box) => {
  const crontab = fakeCrontab(box);
  const theirs = Uint8Array.from(
    "# caf\xe9\r\nMAILTO=me\n\n0 1 * * * claude-quota-guard --job job -- x  \n" +
      "#0 1 * * * old # claude-quota-guard job: job\n",
    (sign) => sign.charCodeAt(0),
  );
  box.write(crontab.file, theirs);
  await schedule(box, "cron");
  await schedule(box, "cron", { label: "job2" });
  await schedule(box, "cron", { flags: ["--every", "5m"] });
  assert.deepEqual(crontab.text().split("\n").slice(5, -1).map((line) => line.slice(0, 3)), [
    "*/5",
    "0 *",
  ]);
  for (const label of ["job", "job2"]) await box.run(["unschedule", label, "--yes"]);
  assert.deepEqual(Deno.readFileSync(crontab.file), theirs);
});

e2e("a crontab that cannot be read is never replaced", async (box) => {
  const crontab = fakeCrontab(box);
  await schedule(box, "cron", { label: "old" });
  const before = crontab.text();
  crontab.set("list", "echo 'crontab: Input/output error' >&2; exit 1");
  for (const done of [await schedule(box, "cron"), await box.run(["unschedule", "old", "--yes"])]) {
    assert.equal(done.code, 1);
    assert.match(done.stderr, /Input\/output error/);
  }
  assert.equal(crontab.text(), before);
  assert.deepEqual(namesIn(`${box.dataDir}/crontab`), ["old.line"]);
});

e2e("a crontab whose shell cannot run our line is refused", async (box) => {
  box.write(fakeCrontab(box).file, "SHELL=/usr/bin/fish\n");
  assert.match(
    (await schedule(box, "cron")).stderr,
    /SHELL=\/usr\/bin\/fish.*Nothing is scheduled/,
  );
});

e2e("jobs scheduled at the same moment all reach the crontab", async (box) => {
  const crontab = fakeCrontab(box);
  await Promise.all(["a", "b", "c", "d"].map((label) => schedule(box, "cron", { label })));
  assert.equal(crontab.text().trim().split("\n").length, 4);
});

e2e("a command too long for cron runs from a script, even with the state deleted", async (box) => {
  const [crontab, { program, recorded }] = [fakeCrontab(box), recorder(box)];
  const args = [...AWKWARD, "長".repeat(900)];
  await schedule(box, "cron", { command: [program, ...args] });
  assert.ok(Deno.statSync(crontab.file).size < 1000);
  Deno.removeSync(box.dataDir, { recursive: true });
  await fire(box, crontab.text());
  assert.deepEqual(recorded(), [box.work, ...args]);
  await box.run(["unschedule", "job", "--yes"]);
  assert.equal(crontab.text() + box.everythingIn(`${box.home}/.local`), "");
});

e2e("scheduling a label again replaces its entry, in any scheduler", async (box) => {
  const [crontab, launchctl, systemctl] = [
    fakeCrontab(box),
    fakeLaunchctl(box),
    fakeSystemctl(box),
  ];
  const counts = () => [
    launchctl.loaded().length + namesIn(agents(box)).length,
    systemctl.active().length + namesIn(units(box)).length,
    crontab.text().split("\n").length - 1,
  ];
  for (
    const [scheduler, expected] of [["launchd", [2, 0, 0]], ["systemd", [0, 3, 0]], ["cron", [
      0,
      0,
      1,
    ]], ["launchd", [2, 0, 0]]]
  ) {
    for (const every of ["1h", "2h"]) {
      const done = await schedule(box, scheduler, { label: "../x", flags: ["--every", every] });
      assert.deepEqual([done.code, done.stderr, counts()], [0, "", expected]);
    }
  }
  await box.run(["unschedule", "../x", "--yes"]);
  assert.deepEqual(counts(), [0, 0, 0]);
  assert.deepEqual(namesIn(`${box.dataDir}/scheduler-logs`), []);
});

e2e("an agent is loaded once the old one has gone, and left alone if unchanged", async (box) => {
  const launchctl = fakeLaunchctl(box);
  await schedule(box, "launchd");
  const before = launchctl.calls.length;
  await schedule(box, "launchd");
  assert.deepEqual(launchctl.calls.slice(before), ["list"]);

  launchctl.set("bootstrap", "rm $S.bootstrap; echo 'Bootstrap failed: 5' >&2; exit 5");
  assert.equal((await schedule(box, "launchd", { flags: ["--every", "2h"] })).code, 0);
  assert.deepEqual(launchctl.loaded(), ["claude-quota-guard.job"]);
});

e2e("a failed load leaves nothing behind, and keeps the entry that was there", async (box) => {
  const [launchctl, systemctl] = [fakeLaunchctl(box), fakeSystemctl(box)];
  systemctl.set("restart", "echo 'Job failed' >&2; exit 1");
  const first = await schedule(box, "systemd");
  assert.equal(first.code, 1);
  assert.match(first.stderr, /Job failed.*Nothing is scheduled/);
  assert.deepEqual([namesIn(units(box)), systemctl.active(), namesIn(`${box.dataDir}/jobs`)], [
    [],
    [],
    [],
  ]);

  await schedule(box, "launchd");
  const before = box.everythingIn(agents(box));
  launchctl.set(
    "bootstrap",
    `grep -q 7200 "$3" && { echo 'Bootstrap failed: 125' >&2; exit 125; }`,
  );
  for (const scheduler of ["launchd", "systemd"]) {
    const { stderr } = await schedule(box, scheduler, { flags: ["--every", "2h"] });
    assert.match(stderr, /The old entry is kept/);
    assert.deepEqual([box.everythingIn(agents(box)), launchctl.loaded().length], [before, 1]);
  }
});

e2e("a file of the user's with our name is neither replaced nor removed", async (box) => {
  fakeLaunchctl(box);
  const file = box.write(`${agents(box)}/claude-quota-guard.job.plist`, "mine");
  assert.match((await schedule(box, "launchd")).stderr, /is not ours/);
  await box.job("job", "true");
  await box.run(["unschedule", "job", "--yes"]);
  assert.equal(box.read(file), "mine");
});

e2e(
  "unschedule forgets a job that it did not schedule, and knows a misspelt label",
  async (box) => {
    await box.job("retired", "exit 1");
    const misspelt = await box.run(["unschedule", "retried", "--yes"]);
    assert.equal(misspelt.code, 2);
    assert.match(misspelt.stderr, /Did you mean "retired"/);
    await box.run(["unschedule", "retired", "--dry-run"]);
    assert.ok(box.read(`${box.dataDir}/jobs/retired.json`));
    assert.equal((await box.run(["unschedule", "retired", "--yes"])).code, 0);
    assert.equal(box.read(`${box.dataDir}/jobs/retired.json`), undefined);
    assert.equal(namesIn(`${box.dataDir}/logs/retired`).length, 1);
  },
);

e2e("systemd is preferred where it answers, then cron", async (box) => {
  const run = (label) => box.run(["schedule", label, "--every", "1h", "--yes", "--", "true"]);
  assert.match((await run("a")).stderr, /Found no scheduler/);
  fakeCrontab(box);
  assert.match((await run("a")).stdout, /by cron/);
  fakeSystemctl(box);
  assert.match((await run("b")).stdout, /by systemd/);
  assert.match((await run("a")).stdout, /by cron/);
}, { ignore: Deno.build.os !== "linux" });

e2e("each set-up command's help leads with an example and fits 80 columns", async (box) => {
  for (const command of ["install", "uninstall", "schedule", "unschedule"]) {
    const { stdout } = await box.run([command, "--help"]);
    assert.match(stdout, new RegExp(`^Examples?:\n  claude-quota-guard ${command}`));
    assert.deepEqual(stdout.split("\n").filter((line) => line.length > 80), []);
  }
});
