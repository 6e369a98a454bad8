import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { helpFor } from "../../lib/cli/subcommands.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { scheduleHere } from "../schedule/here.ts";
import { agents, fire, modeOf, schedule, units } from "../schedule/scheduling.ts";
import {
  AWKWARD,
  execStarts,
  needs,
  readPlists,
  recorder,
  verifyUnits,
} from "../schedule/tools.ts";
import { NOW } from "../support/replies.ts";
import { e2e, EXECUTABLE } from "../support/sandbox.ts";
import { refusalOf, runHere, viewHere } from "../support/subcommands.ts";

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
  await scheduleHere(box, "cron", { flags: ["--every", "1h", "--expect-every", "2h"] });
  assert.equal((await viewHere(box, "status")).jobs[0].state, "idle");
  box.now += 3 * 3600;
  assert.equal((await viewHere(box, "status")).jobs[0].state, "overdue");
});

e2e("claude, by name or by a link to the real one, is scheduled through the guard", async (box) => {
  const crontab = fakeCrontab(box);
  Deno.symlinkSync(box.realClaude, box.path("ai"));
  await schedule(box, "cron", { label: "named", command: ["claude", "-p", "one"] });
  await runHere(box, ["install", "--yes", "--scheduler", "none"]);
  await scheduleHere(box, "cron", { label: "linked", command: ["./ai", "-p", "two"] });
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
  const { code, stdout, stderr } = await schedule(box, "cron", { flags: ["--every", "90m"] });
  assert.match(stderr, /cron cannot express --every 90m/);
  assert.ok(code !== 0 && stdout === "");
  for (
    const [scheduler, { flags = ["--every", "1h"], command = ["true"] }, reason] of [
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
    const args = ["schedule", "job", ...flags, "--yes", "--scheduler", scheduler, "--", ...command];
    const { code, message } = await refusalOf(box, args);
    assert.match(message, reason);
    assert.notEqual(code, 0);
  }
  assert.deepEqual(namesIn(box.home), []);
});

e2e("systemd is preferred where it answers, then cron", async (box) => {
  const words = (label) => ["schedule", label, "--every", "1h", "--yes", "--", "true"];
  const run = (label) => runHere(box, words(label));
  assert.match((await box.run(words("a"))).stderr, /Found no scheduler/);
  fakeCrontab(box);
  assert.match((await run("a")).stdout, /by cron/);
  fakeSystemctl(box);
  assert.match((await run("b")).stdout, /by systemd/);
  assert.match((await run("a")).stdout, /by cron/);
}, { ignore: Deno.build.os !== "linux" });

Deno.test("each set-up command's help leads with an example and fits 80 columns", () => {
  for (const command of ["install", "uninstall", "schedule", "unschedule"]) {
    const help = helpFor(command);
    assert.match(help, new RegExp(`^Examples?:\n  claude-quota-guard ${command}`));
    assert.deepEqual(help.split("\n").filter((line) => line.length > 80), []);
  }
});
