import assert from "node:assert/strict";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { schedule, units } from "../schedule/scheduling.ts";
import { AWKWARD, recorder } from "../schedule/tools.ts";
import { untilState } from "../support/agent.ts";
import { assertHas, PAUSE, until } from "../support/sandbox.ts";

const unit = (name, kind) => `claude-quota-guard-${name}.${kind}`;
const show = async (box, name, property) =>
  (await box.sh(`systemctl --user show --value --property=${property} ${name}`)).trim();

for (const [scheduler, every] of [["cron", "1m"], ["systemd", "1s"]]) {
  withSchedulers(
    `${scheduler} fires a job whose label, folder and arguments are awkward`,
    async (box) => {
      const { program, recorded } = recorder(box);
      const cwd = box.path("it's 100% 日本");
      Deno.mkdirSync(cwd);
      await box.sh("echo '0 0 1 1 * true # theirs' | crontab -");
      const job = {
        label: "日報 50%",
        flags: ["--every", every],
        command: [program, ...AWKWARD],
        cwd,
      };
      const done = await schedule(box, scheduler, job);
      assert.equal(done.code, 0, done.stderr);
      // The arguments went on the line itself, and so through cron's own parser.
      assert.doesNotMatch(done.stdout, /\/bin\/sh /);
      if (scheduler === "cron") box.startCron();
      await until(recorded);
      assert.deepEqual(recorded(), [cwd, ...AWKWARD]);
      await box.guard("unschedule", job.label, "--yes");
      assert.equal(await box.sh("crontab -l"), "0 0 1 1 * true # theirs\n");
      assert.doesNotMatch(await box.sh("systemctl --user list-timers --all"), /quota/);
    },
  );
}

withSchedulers("under systemd, a job's background work goes on", async (box) => {
  const command = ["sh", "-c", `(${PAUSE}; touch uploaded) & sleep 0.3`];
  await schedule(box, "systemd", { command });
  await box.sh(`systemctl --user start ${unit("job", "service")}; touch go`);
  await until(() => box.read("uploaded") === "");
});

withSchedulers("stopping a job's service ends its whole tree", async (box) => {
  await schedule(box, "systemd", { command: ["sh", "-c", `sh -c '${PAUSE}' & wait`] });
  await box.sh(`systemctl --user start --no-block ${unit("job", "service")}`);
  await until(() => box.read("started"));
  await box.sh(`systemctl --user stop ${unit("job", "service")}`);
  assert.equal((await box.shell("kill -0 $(cat started)")).code, 1);
});

withSchedulers("a cron job that systemd's tick restarts outlives that tick", async (box) => {
  await box.guard("install", "--yes", "--scheduler", "systemd");
  const command = ["sh", "-c", `${PAUSE}; touch finished`];
  await schedule(box, "cron", { flags: ["--cron", "@yearly"], command });
  await box.guard("--open", "3600", "pause");
  await box.sh(
    "crontab -l | cut -d' ' -f6- >line; setsid sh line >/dev/null 2>&1 & echo $! >group",
  );
  await untilState(box, "waiting");
  await box.sh("kill -9 -$(cat group)");
  await until(async () => !/"waiting"/.test(await box.guard("jobs", "--json")));
  await box.guard("--reset");
  await box.sh(`systemctl --user start ${unit("tick", "service")}; touch go`);
  await until(() => box.read("finished") === "");
});

withSchedulers("moving a daily job to a time since its last run does not fire it", async (box) => {
  const daily = (
    hoursAgo,
  ) => ["--cron", `0 ${(new Date().getUTCHours() + 24 - hoursAgo) % 24} * * *`];
  const timer = unit("job", "timer");
  await schedule(box, "systemd", { flags: daily(5) });
  await box.sh(`systemctl --user stop ${timer}
    touch -d '4 hours ago' ~/.local/share/systemd/timers/stamp-${timer}
    systemctl --user start ${timer}`);
  await box.guard("schedule", "job", ...daily(2), "--yes");
  // A firing that is due has been made by the time that the next one is known.
  await until(() => show(box, timer, "NextElapseUSecRealtime"));
  assert.ok(
    Date.parse(await show(box, timer, "NextElapseUSecRealtime")) > Date.now() + 20 * 3600e3,
  );
  assert.equal(await show(box, unit("job", "service"), "ExecMainStartTimestampMonotonic"), "0");
});

withSchedulers("a change to any job leaves the count of an --every timer alone", async (box) => {
  await schedule(box, "systemd", {
    label: "busy",
    command: ["sh", "-c", `${PAUSE}; touch finished`],
  });
  await box.sh(`systemctl --user start --no-block ${unit("busy", "service")}`);
  await schedule(box, "systemd", { flags: ["--every", "90m"] });
  // The first reload counts from a moment that is microseconds from the timer's own.
  await schedule(box, "systemd", { label: "other" });
  const due = () => show(box, unit("job", "timer"), "NextElapseUSecMonotonic");
  const first = await due();
  assert.match(first, /\d/);
  for (
    const change of [
      ["schedule", "new", "--every", "1h", "--yes", "--", "true"],
      ["schedule", "job", "--timeout", "5m", "--yes"],
      ["schedule", "busy", "--every", "2h", "--yes"],
      ["unschedule", "other", "--yes"],
    ]
  ) {
    await box.guard(...change);
    assert.equal(await due(), first, change.join(" "));
  }
  box.write("go", "");
  await until(() => box.read("finished") === "");
  await box.guard("schedule", "job", "--every", "2h", "--yes");
  assert.notEqual(await due(), first);
});

withSchedulers("a service of an earlier release is read, and schedule renews it", async (box) => {
  await schedule(box, "systemd", { flags: ["--every", "1h", "--timeout", "5m"] });
  const file = `${units(box)}/${unit("job", "service")}`;
  box.write(file, box.read(file).replace("KillMode=process", "KillMode=mixed"));
  await box.sh("systemctl --user daemon-reload");
  assertHas(await box.guard("jobs", "job"), "every 1h", "--timeout 5m");
  assert.doesNotMatch(await box.guard("schedule", "job", "--yes"), /by hand|Nothing to change/);
  assert.equal(await show(box, unit("job", "service"), "KillMode"), "process");
  assertHas(await box.guard("schedule", "job", "--yes"), "Nothing to change");
});

for (const seconds of [0, 300]) {
  withSchedulers(`stop is not undone by a unit that restarts after ${seconds} s`, async (box) => {
    const work = box.script("work", `echo >> starts; ${box.realClaude} -p hi; ${PAUSE}`);
    box.write(
      `${units(box)}/report.service`,
      `[Service]\nType=oneshot\nWorkingDirectory=${box.work}\nExecStart=${work}\n` +
        `Restart=on-failure\nRestartSec=${seconds}\n`,
    );
    await box.guard("adopt", "--yes");
    await box.sh("systemctl --user start --no-block report");
    await until(() => box.read("started"));
    await box.guard("stop", "report");
    await until(async () => /inactive|failed/.test(await show(box, "report", "ActiveState")));
    assert.equal(box.read("starts"), "\n");
  });
}
