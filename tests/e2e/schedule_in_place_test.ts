// Putting an entry among others, and in place of an old one, with nothing lost.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { alreadyScheduled, scheduleHere } from "../schedule/here.ts";
import { agents, fire, schedule, units } from "../schedule/scheduling.ts";
import { AWKWARD, recorder } from "../schedule/tools.ts";
import { e2e } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

e2e("other people's crontab lines stay byte for byte", async (box) => {
  const crontab = fakeCrontab(box);
  const theirs = Uint8Array.from(
    "# caf\xe9\r\nMAILTO=me\n\n0 1 * * * claude-quota-guard --job job -- x  \n" +
      "#0 1 * * * old # claude-quota-guard job: job\n",
    (sign) => sign.charCodeAt(0),
  );
  box.write(crontab.file, theirs);
  await schedule(box, "cron");
  await alreadyScheduled(box, "cron", { label: "job2" });
  await scheduleHere(box, "cron", { flags: ["--every", "5m"] });
  assert.deepEqual(crontab.text().split("\n").slice(5, -1).map((line) => line.slice(0, 3)), [
    "*/5",
    "0 *",
  ]);
  for (const label of ["job", "job2"]) await runHere(box, ["unschedule", label, "--yes"]);
  assert.deepEqual(Deno.readFileSync(crontab.file), theirs);
});

e2e("a crontab that cannot be read is never replaced", async (box) => {
  const crontab = fakeCrontab(box);
  await alreadyScheduled(box, "cron", { label: "old" });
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
      const by = every === "1h" ? schedule : scheduleHere;
      const done = await by(box, scheduler, { label: "../x", flags: ["--every", every] });
      assert.deepEqual([done.code, done.stderr, counts()], [0, "", expected]);
    }
  }
  await box.run(["unschedule", "../x", "--yes"]);
  assert.deepEqual(counts(), [0, 0, 0]);
  assert.deepEqual(namesIn(`${box.dataDir}/scheduler-logs`), []);
});

e2e("an agent is loaded once the old one has gone, and left alone if unchanged", async (box) => {
  const launchctl = fakeLaunchctl(box);
  await alreadyScheduled(box, "launchd");
  const before = launchctl.calls.length;
  await scheduleHere(box, "launchd");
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
  assert.deepEqual([
    namesIn(units(box)),
    systemctl.active(),
    (await viewHere(box, "status")).jobs,
  ], [
    [],
    [],
    [],
  ]);

  await alreadyScheduled(box, "launchd");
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
  await runHere(box, ["unschedule", "job", "--yes"]);
  assert.equal(box.read(file), "mine");
});

e2e(
  "unschedule forgets a job that it did not schedule, and knows a misspelt label",
  async (box) => {
    await box.job("retired", "exit 1");
    const misspelt = await box.run(["unschedule", "retried", "--yes"]);
    assert.equal(misspelt.code, 2);
    assert.match(misspelt.stderr, /Did you mean "retired"/);
    await runHere(box, ["unschedule", "retired", "--dry-run"]);
    assert.equal((await viewHere(box, "status")).jobs.length, 1);
    assert.equal((await box.run(["unschedule", "retired", "--yes"])).code, 0);
    assert.deepEqual((await viewHere(box, "status")).jobs, []);
    assert.equal(namesIn(`${box.dataDir}/logs/retired`).length, 1);
  },
);
