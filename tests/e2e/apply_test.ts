import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { readJobsFile } from "../../lib/schedule/jobs_file.ts";
import { ROOT } from "../../scripts/run.ts";
import {
  fakeCrontab,
  fakeLaunchctl,
  fakeSystemctl,
  fakeUsualScheduler,
} from "../schedule/fakes.ts";
import { alreadyScheduled, scheduledJobsHere } from "../schedule/here.ts";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AWKWARD, recorder } from "../schedule/tools.ts";
import { AGENT, untilState } from "../support/agent.ts";
import { assertHas, e2e, PAUSE, Sandbox, until, untilCommandRuns } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const FAKES = { cron: fakeCrontab, launchd: fakeLaunchctl, systemd: fakeSystemctl };

const BY_CRON = ["--scheduler", "cron"];

const SAMPLE = `[defaults]
timeout = "30m"

[jobs.digest]
cron = "0 6 * * 1-5"
folder = "~/notes"
command = ["claude", "-p", "Sum up the inbox"]

[jobs."weekly report"]
every = "7d"
budget = 2
command = "echo report | tr a-z A-Z"
`;

const job = (label, more = "") => `[jobs.${label}]\nevery = "1h"\ncommand = ["true"]\n${more}\n`;
const usualFile = (box) => box.configFile.replace("config.toml", "jobs.toml");

function writeJobs(box, text) {
  Deno.mkdirSync(`${box.home}/notes`, { recursive: true });
  box.write(usualFile(box), text);
}

function apply(box, text, ...args) {
  writeJobs(box, text);
  return box.run(["apply", "--yes", ...args]);
}

function applyDirect(box, text, ...args) {
  writeJobs(box, text);
  return runHere(box, ["apply", "--yes", ...args]);
}

async function listed(box) {
  return Object.fromEntries((await scheduledJobsHere(box)).map((job) => [job.label, job]));
}

const labels = async (box) => Object.keys(await listed(box));

async function drift(box) {
  const { checks } = await viewHere(box, "health");
  return checks.filter(({ check }) => check === "jobs-file")
    .map(({ level, message }) => `${level} ${message}`).join("\n");
}

for (const [scheduler, fake] of Object.entries(FAKES)) {
  e2e(`apply adds, changes and removes jobs in ${scheduler}, and twice is once`, async (box) => {
    const control = fake(box);
    const first = await apply(box, SAMPLE, "--scheduler", scheduler);
    assertHas(first.stdout, `Add digest, by ${scheduler}`, "+ --budget 2", "Applied.");
    const { digest } = await listed(box);
    assert.deepEqual([digest.schedule, digest.folder, digest.options.join(" ")], [
      "0 6 * * 1-5",
      `${box.home}/notes`,
      "--timeout 30m --catch-up=2d23h59m --expect-every 3d",
    ]);
    assert.equal((await box.run(["run", "weekly report"])).stdout, "REPORT\n");
    await box.run(["run", "digest"]);
    assert.deepEqual(box.calls[0].args.slice(0, 2), ["-p", "Sum up the inbox"]);

    const calls = control.calls.length;
    const env = { PATH: `${box.work}:${box.env.PATH}`, ANTHROPIC_MODEL: "haiku" };
    assertHas((await box.run(["apply"], { env, cwd: "/" })).stdout, "Nothing to change");
    const asks = /^(-l|list|--user show)/;
    assert.deepEqual(control.calls.slice(calls).filter((call) => !asks.test(call)), []);

    const next = await apply(box, SAMPLE.replace("0 6", "0 7").replace(/\[jobs."w.*/s, ""));
    assertHas(next.stdout, '- at "0 6 * * 1-5"', '+ at "0 7 * * 1-5"', "Remove weekly report");
    assert.deepEqual(await labels(box), ["digest"]);
    assert.equal((await listed(box)).digest.schedule, "0 7 * * 1-5");
  });

  e2e(`jobs --toml from ${scheduler} applies under another home and scheduler`, async (box) => {
    fake(box);
    const cwd = `${box.home}/notes`;
    box.script(`${cwd}/report.sh`, "true");
    const daily = ["--cron", "0 6 * * *"];
    const flags = [...daily, "--budget", "2", "--spare", "--repo", ".", "--catch-up=0"];
    await alreadyScheduled(box, scheduler, {
      label: "a b",
      cwd,
      flags,
      command: ["./report.sh", `${cwd}/x`],
    });
    await alreadyScheduled(box, scheduler, {
      label: "c",
      cwd,
      flags: daily,
      command: ["claude", "-p", "hi"],
    });
    await alreadyScheduled(box, scheduler, {
      label: "d",
      cwd,
      flags: daily,
      command: ["echo", "~/x"],
    });
    const { stdout: text } = await runHere(box, ["jobs", "--toml"]);
    const start = 'cron = "0 6 * * *"\nfolder = "~/notes"\ncommand =';
    assert.equal(
      text,
      `[jobs."a b"]\n${start} [ "~/notes/report.sh", "~/notes/x" ]
budget = 2\nrepo = "~/notes"\nspare = true\ncatch_up = 0

[jobs.c]\n${start} [ "claude", "-p", "hi" ]

[jobs.d]\n${start} "echo '~/x'"\n`,
    );

    await using other = new Sandbox();
    const elsewhere = scheduler === "cron" ? "systemd" : "cron";
    FAKES[elsewhere](other);
    other.script(`${other.home}/notes/report.sh`, "true");
    assert.equal((await applyDirect(other, text, "--scheduler", elsewhere)).code, 0);
    assert.equal((await runHere(other, ["jobs", "--toml"])).stdout, text);
    assert.equal((await other.run(["run", "d"])).stdout, "~/x\n");
  });
}

e2e("jobs --toml names in comments an entry of the user's, and one with a secret", async (box) => {
  box.write(fakeCrontab(box).file, "0 1 * * * claude -p hi\n");
  await runHere(box, ["install", "--yes", "--scheduler", "none"]);
  await runHere(box, ["adopt", "--yes"]);
  const [adopted] = await labels(box);
  await alreadyScheduled(box, "cron", { command: ["echo", `ghp_${"a1B2".repeat(9)}`] });
  const { stdout } = await box.run(["jobs", "--toml"]);
  assertHas(stdout, `# ${adopted} is an entry of your own`, "# job is left out");
  assert.doesNotMatch(stdout, /ghp_a|^[^#\n]/m);

  const refused = await apply(box, job(JSON.stringify(adopted)));
  assert.equal(refused.code, 2);
  assertHas(refused.stderr, "An entry of your own has this label", "Delete that entry");
});

e2e("paths count from the file's own folder, even through a link", async (box) => {
  fakeUsualScheduler(box);
  box.script("dotfiles/sub/run.sh", 'echo "$PWD" "$@"');
  const file = box.write(
    "dotfiles/jobs.toml",
    `[defaults]\nevery = "1h"\ntimeout = "1m"\n[jobs.here]\ncommand = "pwd"\r
[jobs.sub]\nfolder = "sub"\ncommand = ["./run.sh", "~/x", "a~", "$HOME"]
ask_file = "q.md"\ncron = "@daily"\ntimeout = false\ncatch_up = false`,
  );
  box.write(box.configFile, "", 0o600);
  Deno.symlinkSync(file, usualFile(box));
  await box.run(["apply", "--yes"]);
  const sub = box.path("dotfiles/sub");
  assert.equal((await box.run(["run", "here"])).stdout, `${box.path("dotfiles")}\n`);
  assert.equal((await box.run(["run", "sub"])).stdout, `${sub} ${box.home}/x a~ $HOME\n`);
  assert.deepEqual((await listed(box)).sub.options, [
    "--ask-file",
    `${sub}/q.md`,
    "--expect-every",
    "1d",
  ]);
  assertHas((await runHere(box, ["apply", "dotfiles/jobs.toml"])).stdout, "Nothing to change");
});

e2e("a file with a BOM and CRLF gives sh no CR, and one in UTF-16 is refused", async (box) => {
  fakeUsualScheduler(box);
  await applyDirect(
    box,
    '\ufeff[jobs.a]\r\nevery = "1h"\r\ncommand = """\r\necho é\r\necho b\r\n"""\r\n',
  );
  assert.equal((await box.run(["run", "a"])).stdout, "é\nb\n");
  const wide = box.write("wide.toml", Uint8Array.of(0xff, 0xfe, 0x5b, 0));
  assertHas(readJobsFile(wide).mistakes.join(), "save it as UTF-8");
});

e2e("every mistake is listed with its job, and nothing changes", async (box) => {
  const crontab = fakeCrontab(box);
  box.env.ANTHROPIC_API_KEY = "hunter2hunter2";
  const cases = [
    ["[defaults]\nretry = 'yes'", "[defaults]: retry needs true or false"],
    [job("a", "timout = '1h'"), '[jobs.a]: Unknown key "timout". Did you mean "timeout"?'],
    [job("b", "catch-up = '1h'"), 'Did you mean "catch_up"?'],
    [job("c", "budget = 'lots'\nspend_factor = false"), 'read budget "lots"', "spend_factor needs"],
    [job("d", "cron = '@daily'"), "[jobs.d]: It has both cron and every"],
    ["[jobs.e]", "[jobs.e]: It needs cron", "[jobs.e]: It needs a command"],
    [job("f", "folder = '~/gone'"), "[jobs.f]: There is no folder ~/gone"],
    [job("g", "spare = 1").replace("true", "./gone"), "g]: spare needs", "g]: Command not found"],
    [job("h").replace("1h", "90m"), "[jobs.h]: cron cannot express"],
    [
      job("i").replace("true", "hunter2hunter2"),
      "[jobs.i]: The command contains ANTHROPIC_API_KEY",
    ],
    [job("j").replace('"true"', '"sleep", 5'), "[jobs.j]: command needs"],
    [job("k.l"), "A label with a dot needs quotes"],
    [job('"-m"'), "[jobs.-m]: A label is"],
    ["[job.n]", 'Unknown key "job" at the top. Did you mean "jobs"?'],
  ];
  const text = [...cases.map(([text]) => text), job("fine")].join("\n");
  const { code, stdout, stderr } = await apply(box, text, ...BY_CRON);
  assertHas(stderr, ...cases.flatMap(([, ...messages]) => messages));
  assert.doesNotMatch(stderr, /hunter2|fine/);
  assert.deepEqual([code, stdout, crontab.text()], [2, "", ""]);
});

e2e("a missing, empty or broken file removes nothing, and [jobs] alone all", async (box) => {
  fakeUsualScheduler(box);
  await applyDirect(box, job("a"));
  const { code, stderr } = await apply(box, "");
  assert.equal(code, 2);
  assertHas(stderr, "write the line [jobs]");
  for (const [text, why] of [["[defaults]", "no [jobs"], ["\n[jobs.a", "Line 2"]]) {
    assertHas(readJobsFile(box.write("broken.toml", text)).mistakes.join(), why);
  }
  Deno.removeSync(usualFile(box));
  assert.equal((await box.run(["apply", "--yes"])).code, 2);
  box.write(usualFile(box), "[jobs]");
  assert.equal((await runHere(box, ["apply", "--dry-run"])).code, 0);
  assert.equal((await box.run(["apply"])).code, 2);
  assert.deepEqual(await labels(box), ["a"]);
  await runHere(box, ["apply", "--yes"]);
  assert.deepEqual(await labels(box), []);
});

e2e("a file removes only its own jobs, and says when it takes one over", async (box) => {
  const crontab = fakeCrontab(box);
  await schedule(box, "cron", { label: "typed", env: { ANTHROPIC_MODEL: "haiku" } });
  await runHere(box, ["apply", box.write("other.toml", job("theirs")), "--yes", ...BY_CRON]);
  await applyDirect(box, job("mine"), ...BY_CRON);
  await applyDirect(box, "[jobs]");
  assert.deepEqual(await labels(box), ["theirs", "typed"]);
  const { stdout } = await applyDirect(box, job("typed") + job("theirs"));
  assertHas(
    stdout,
    'Take over typed, which "schedule" made',
    `which ${box.path("other.toml")} made`,
  );
  assertHas(crontab.text(), "ANTHROPIC_MODEL=haiku");
  await applyDirect(box, "[jobs]");
  assert.equal(crontab.text(), "");
});

e2e("a changed job keeps its history, its hold and its pause, in any scheduler", async (box) => {
  const [crontab] = [fakeCrontab(box), fakeLaunchctl(box)];
  const text = job("held", "degrade_after = 1\non_streak = 'hold'").replace("true", "false") +
    job("paused");
  await applyDirect(box, text, ...BY_CRON);
  await box.run(["run", "held"]);
  await runHere(box, ["pause", "paused"]);
  const facts = async () =>
    Object.values(await listed(box)).map(({ state, last_result }) => [state, last_result]);
  const before = await facts();
  assert.deepEqual(before.map(([state]) => state), ["held", "paused"]);
  const { stdout } = await apply(box, `[defaults]\nbudget = 1\n${text}`, "--scheduler", "launchd");
  assertHas(stdout, "Change held, moving it from cron to launchd");
  assert.deepEqual([await facts(), crontab.text()], [before, ""]);
  assertHas((await runHere(box, ["history", "held"])).stdout, "failed");
});

e2e("the preview says what becomes of a run that is under way", async (box) => {
  fakeLaunchctl(box);
  const text = `[jobs.a]\nevery = "1h"\nfolder = "${box.work}"\ncommand = '${PAUSE}'\n`;
  await applyDirect(box, text, "--scheduler", "launchd");
  const run = box.start(["run", "a"]);
  await untilCommandRuns(box);
  for (const next of [`${text}retry = true`, "[jobs]"]) {
    assertHas(
      (await applyDirect(box, next, "--dry-run")).stdout,
      "a: The job is running now",
      "launchd ends",
    );
  }
  assert.doesNotMatch(
    (await applyDirect(box, text + job("b"), "--scheduler=launchd")).stdout,
    /running/,
  );
  box.write("go", "");
  await run.done;
});

/** Has the job `a` take a step, meet a limit and wait. */
async function cutShort(box) {
  fakeCrontab(box);
  box.claude(AGENT);
  box.write("limit", "");
  await applyDirect(box, job("a"), ...BY_CRON);
  const run = box.start(["--job", "a", "--catch-up", "--", "claude", "-p", "hi"]);
  await untilState(box, "waiting");
  return run;
}

e2e("the preview says what becomes of a parked conversation", async (box) => {
  const run = await cutShort(box);
  run.kill("SIGKILL");
  await run.done;
  assertHas((await applyDirect(box, job("a", "budget = 2"))).stdout, "a: The job has a parked run");
  const { stdout } = await apply(box, "[jobs]");
  assertHas(stdout, "that run is stopped", "left after 1 step", box.read("steps").trim());
  assert.equal((await viewHere(box, "report")).jobs[0].stopped, 1);
});

e2e("a waiting run whose job is removed can still be stopped", async (box) => {
  const run = await cutShort(box);
  assertHas((await applyDirect(box, "[jobs]")).stdout, "goes on as it began", "stop a");
  assertHas((await box.run(["stop", "a"])).stdout, "Stopped the run of a");
  await run.done;
  assert.deepEqual(await labels(box), []);
});

e2e(
  "overflow and give_up_after come back from jobs --toml, and a missing key is told",
  async (box) => {
    fakeUsualScheduler(box);
    const options = 'overflow = 0.5\ngive_up_after = "2d"';
    assertHas(
      (await applyDirect(box, job("a", options))).stdout,
      "a: --overflow does nothing until",
    );
    const { stdout } = await runHere(box, ["jobs", "--toml"]);
    assertHas(stdout, options);
    assertHas((await applyDirect(box, stdout)).stdout, "Nothing to change");
  },
);

e2e("after a scheduler fails, apply says what was done, and a second one finishes", async (box) => {
  const [launchctl, systemctl] = [fakeLaunchctl(box), fakeSystemctl(box)];
  const text = job("a") + job("b") + job("c");
  launchctl.set("bootstrap", 'case $3 in *.b.plist) echo "Bootstrap failed" >&2; exit 125; esac');
  const half = await apply(box, text, "--scheduler", "launchd");
  assert.equal(half.code, 1);
  assertHas(half.stderr, "Bootstrap failed", "Done: a. Not done: b, c");
  launchctl.set("bootstrap", "");
  assert.doesNotMatch(
    (await applyDirect(box, text, "--scheduler", "launchd")).stdout,
    /(Add|Change) a/,
  );
  assert.equal(launchctl.loaded().length, 3);

  systemctl.set("restart", "exit 1");
  assertHas((await apply(box, text, "--scheduler", "systemd")).stderr, "Done: nothing");
  assert.deepEqual([launchctl.loaded().length, namesIn(`${box.home}/.config/systemd/user`)], [
    3,
    [],
  ]);

  Deno.removeSync(`${launchctl.state}/claude-quota-guard.c`);
  assertHas((await applyDirect(box, text)).stdout, "Load c again");
  assert.equal(launchctl.loaded().length, 3);
});

e2e("health warns when the file and the entries have drifted apart", async (box) => {
  fakeUsualScheduler(box);
  assert.equal(await drift(box), "");
  const file = box.write("jobs.toml", job("a") + job("b"));
  await runHere(box, ["apply", file, "--yes"]);
  assert.equal(await drift(box), `OK the entries match ${file}`);
  assertHas(
    (await runHere(box, ["schedule", "a", "--retry", "--yes"])).stdout,
    `comes from ${file}`,
  );
  box.write(file, job("a") + job("c"));
  assert.equal(await drift(box), `WARN ${file} and the entries differ in a, c, b`);
  box.write(file, job("a", "nope = 1"));
  assert.equal(await drift(box), `WARN ${file} has 1 mistake`);
  Deno.removeSync(file);
  assert.equal(await drift(box), `WARN ${file} made jobs, and is gone`);
});

e2e("docs/jobs.schema.json is what apply --schema prints", async (box) => {
  const shipped = JSON.parse(box.read(`${ROOT}/docs/jobs.schema.json`));
  assert.deepEqual(shipped, JSON.parse((await box.run(["apply", "--schema"])).stdout));
});

for (
  const [scheduler, soon, write] of [["cron", "1m", /^crontab -$/gm], [
    "systemd",
    "2s",
    /daemon-reload/g,
  ]]
) {
  withSchedulers(`real ${scheduler} takes 150 jobs in one update, and fires one`, async (box) => {
    const { program, recorded } = recorder(box);
    const writes = () => box.read(`${box.root}/scheduler-calls`).match(write).length;
    const notSoon = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
    const daily = (from) =>
      Array.from(
        { length: 149 },
        (_, index) => `[jobs.j${from + index}]\ncron = "${notSoon}"\ncommand = "true"\n`,
      ).join("");
    const command = JSON.stringify([program, ...AWKWARD]);
    const awkward = (every) =>
      `[jobs."日報 50%"]\nevery = "${every}"\nfolder = "${box.work}"\ncommand = ${command}\n`;
    const loaded = async () =>
      (await box.sh(
        scheduler === "cron"
          ? "crontab -l"
          : "systemctl --user list-units --state=active '*.timer'",
      ))
        .split("\n").filter((line) => line.includes("claude-quota-guard")).length;

    const [first, second] = [awkward("7d") + daily(0), awkward(soon) + daily(50)];
    for (const [text, updates] of [[first, 1], [first, 1], [second, 2]]) {
      const { code, stderr } = await apply(box, text, "--scheduler", scheduler);
      assert.deepEqual([code, stderr, writes(), await loaded()], [0, "", updates, 150]);
    }
    if (scheduler === "cron") box.startCron();
    await until(recorded);
    assert.deepEqual(recorded(), [box.work, ...AWKWARD]);
    await apply(box, "[jobs]");
    assert.deepEqual([writes(), await loaded()], [3, 0]);
  });
}

withSchedulers(
  "under real systemd, a run goes on when its job is changed and removed",
  async (box) => {
    const text =
      `[jobs.a]\nevery = "1h"\nfolder = "${box.work}"\ncommand = '${PAUSE}; touch finished'\n`;
    await apply(box, text, "--scheduler", "systemd");
    await box.sh("systemctl --user start --no-block claude-quota-guard-a.service");
    await until(() => box.read("started"));
    for (const next of [`${text}retry = true`, "[jobs]"]) {
      assertHas((await apply(box, next)).stdout, "that run goes on", "Applied.");
    }
    box.write("go", "");
    await until(() => box.read("finished") === "");
  },
);
