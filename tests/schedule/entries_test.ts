import assert from "node:assert/strict";
import { entryStates } from "../../lib/schedule/placement.ts";
import { inProcess } from "../support/in_process.ts";
import { e2e } from "../support/sandbox.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "./fakes.ts";
import { alreadyScheduled } from "./here.ts";
import { callInside } from "./inside.ts";

const states = (box) => inProcess(box, entryStates);
const brief = async (box) => (await states(box)).map((s) => [s.label, s.loaded, s.lastExit]);

async function schedule(box, scheduler, ...labels) {
  for (const label of labels) await alreadyScheduled(box, scheduler, { label });
}

e2e("the states of all schedulers are read with no right to write", async (box) => {
  [fakeCrontab, fakeLaunchctl, fakeSystemctl].forEach((fake) => fake(box));
  for (const name of ["launchd", "systemd", "cron"]) await schedule(box, name, name);
  const read = await callInside(box, "placement", "entryStates");
  assert.deepEqual(read.map(({ loaded }) => loaded), [true, true, true]);
});

e2e("with no entries, no scheduler is asked", async (box) => {
  const fakes = [fakeCrontab(box), fakeLaunchctl(box), fakeSystemctl(box)];
  box.write(`${box.home}/Library/LaunchAgents/claude-quota-guard.mine.plist`, "<plist/>");
  assert.deepEqual(await states(box), []);
  assert.deepEqual(fakes.flatMap(({ calls }) => calls), []);
});

e2e("one launchctl list tells how every agent stands", async (box) => {
  const launchctl = fakeLaunchctl(box);
  await schedule(box, "launchd", "a", "b", "c", "日報");
  box.write(`${launchctl.state}/claude-quota-guard.a`, "78");
  box.write(`${launchctl.state}/claude-quota-guard.b`, "-9");
  Deno.removeSync(`${launchctl.state}/claude-quota-guard.c`);
  const before = launchctl.calls.length;
  assert.deepEqual(await brief(box), [
    ["a", true, 78],
    ["b", true, 137],
    ["c", false, undefined],
    ["日報", true, 0],
  ]);
  // Only an agent that the list lacks is asked after in the desktop's domain.
  const missing = `print gui/${Deno.uid()}/claude-quota-guard.c`;
  assert.deepEqual(launchctl.calls.slice(before), ["list", missing]);

  await box.shell((await states(box))[2].reload);
  assert.deepEqual((await brief(box))[2], ["c", true, 0]);
});

e2e("one systemctl show tells how every timer stands", async (box) => {
  const systemctl = fakeSystemctl(box);
  await schedule(box, "systemd", "a", "b", "c");
  box.write(
    `${systemctl.state}/claude-quota-guard-a.service`,
    "ExecMainCode=1\nExecMainStatus=3\n",
  );
  box.write(
    `${systemctl.state}/claude-quota-guard-b.service`,
    "ExecMainCode=2\nExecMainStatus=9\n",
  );
  Deno.removeSync(`${systemctl.state}/claude-quota-guard-c.timer`);
  const before = systemctl.calls.length;
  assert.deepEqual(await brief(box), [["a", true, 3], ["b", true, 137], ["c", false, undefined]]);
  assert.equal(systemctl.calls.length, before + 1);
});

e2e("a crontab line that has vanished is not loaded, and its command puts it back", async (box) => {
  const crontab = fakeCrontab(box);
  await box.run(["install", "--yes", "--scheduler", "cron"]);
  await schedule(box, "cron", "a");
  box.write(crontab.file, `${crontab.text().split("\n")[0]}\n`);
  assert.deepEqual(await brief(box), [["a", false, undefined], [null, true, undefined]]);
  await box.shell((await states(box))[0].reload);
  assert.deepEqual(await brief(box), [["a", true, undefined], [null, true, undefined]]);
});

e2e(
  "a scheduler that cannot be asked is neither loaded nor unloaded, and says why",
  async (box) => {
    const [crontab, systemctl] = [fakeCrontab(box), fakeSystemctl(box), fakeLaunchctl(box)];
    for (const scheduler of ["launchd", "systemd", "cron"]) {
      await schedule(
        box,
        scheduler,
        scheduler,
      );
    }
    box.script(`${box.root}/bin/launchctl`, "exit 127");
    systemctl.set("show", "echo 'Failed to connect to bus' >&2; exit 1");
    crontab.set("list", "echo 'Permission denied' >&2; exit 1");
    assert.deepEqual((await states(box)).map(({ loaded, problem }) => [loaded, problem]), [
      [undefined, "launchctl list failed (exit 127)"],
      [undefined, "systemctl --user show failed (exit 1): Failed to connect to bus"],
      [undefined, "crontab -l failed (exit 1): Permission denied"],
    ]);

    box.env.PATH = `${box.root}/empty`;
    const missing = await states(box);
    assert.deepEqual(missing.map(({ loaded, problem }) => [loaded, /Cannot run/.test(problem)]), [
      [undefined, true],
      [undefined, true],
      [undefined, true],
    ]);
  },
);
