// The compiled form cannot start with an empty or relative TMPDIR, so no entry of ours may have one.

import assert from "node:assert/strict";
import { build } from "plist";
import { adopt, withCrontab } from "../schedule/adopt/support.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { agents, schedule, units } from "../schedule/scheduling.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("schedule carries the shell's TMPDIR into no entry", async (box) => {
  const crontab = fakeCrontab(box);
  fakeLaunchctl(box);
  fakeSystemctl(box);
  for (const scheduler of ["cron", "launchd", "systemd"]) {
    await schedule(box, scheduler, { label: scheduler });
  }
  for (const entry of [crontab.file, agents(box), units(box)]) {
    assertHas(box.everythingIn(entry), "--job");
    assert.doesNotMatch(box.everythingIn(entry), /TMPDIR/);
  }
});

e2e("adopt leaves an entry whose TMPDIR is empty or relative, and says why", async (box) => {
  withCrontab(box, [
    "@daily TMPDIR=$HOME/tmp claude -p good",
    "@daily TMPDIR=tmp claude -p relative",
    "@daily export TMPDIR=; claude -p empty",
    'TMPDIR=""',
    "@daily claude -p above",
    "TMPDIR=/var/tmp",
    "@daily claude -p absolute",
  ]);
  fakeLaunchctl(box);
  const agent = {
    Label: "mine",
    ProgramArguments: [box.realClaude, "-p", "hi"],
    EnvironmentVariables: { TMPDIR: "~/tmp" },
    StartInterval: 3600,
  };
  box.write(`${agents(box)}/mine.plist`, build(agent));
  fakeSystemctl(box);
  const unit = `[Service]\nType=oneshot\nEnvironment=TMPDIR=\nExecStart=${box.realClaude} -p hi\n`;
  box.write(`${units(box)}/mine.service`, unit);

  const said = await adopt(box);
  const left = said.match(/(line \d|mine\.\w+)(?=: .*empty or relative TMPDIR)/g);
  assert.deepEqual(left.sort(), ["line 2", "line 3", "line 5", "mine.plist", "mine.service"]);
  assertHas(said, "Adopted 2 entries");
});
