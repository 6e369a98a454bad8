// A state folder that is synced to a second machine shows there the runs of the first.

import assert from "node:assert/strict";
import { onlyIf, run } from "../schedule/tools.ts";
import { jobsOf, untilState, viewOf } from "../support/agent.ts";
import { DAY } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, Sandbox, until } from "../support/sandbox.ts";

const IS_MAC = Deno.build.os === "darwin";
const UNSHARE = ["unshare", Deno.uid() === 0 ? "-m" : "-rm"];

function canBeAnotherMachine() {
  // A real Mac's own ioreg comes before ours.
  if (IS_MAC) return run(["test", "-e", "/usr/sbin/ioreg"]).code !== 0;
  return run([...UNSHARE, "test", "-f", "/etc/machine-id"]).code === 0;
}

/** All that starts in this sandbox from now on finds a machine whose id is this digit, repeated. */
function becomeMachine(box, digit) {
  const id = digit.repeat(32);
  if (IS_MAC) {
    box.script(`${box.root}/bin/ioreg`, `echo '      "IOPlatformUUID" = "${id}"'`);
    return;
  }
  const file = box.write(`${box.root}/machine-id`, `${id}\n`);
  const mounting = [...UNSHARE, "sh", "-c", 'mount --bind "$0" /etc/machine-id && exec "$@"', file];
  const spawn = box.spawn.bind(box);
  box.spawn = (command, options) => spawn([...mounting, ...command], options);
}

e2e("another machine's runs are neither judged nor stopped", async (box) => {
  becomeMachine(box, "1");
  const working = box.job("working", PAUSE);
  await until(() => box.read("started"));
  await box.run(["--open", "60", "pause"]);
  const waiting = box.start(["--job", "waiting", "--catch-up=1h", "--", "true"]);
  await untilState(box, "waiting");

  await using second = new Sandbox();
  becomeMachine(second, "2");
  await second.shell(`cp -R ${box.home}/.claude ~`);
  second.now += DAY;
  await second.run(["tick"]);
  await second.run(["stop", "waiting"]);
  await second.job("working", "true");
  assert.deepEqual(second.titles.filter((title) => title.startsWith("job")), []);
  const { records } = await viewOf(second, "history");
  assert.deepEqual(records.filter(({ type }) => type === "run").map(({ result }) => result), [
    "ok",
  ]);
  assertHas((await second.run(["health"])).stdout, "another machine", "CLAUDE_GUARD_STATE_DIR");

  // On the machine that they belong to, they are still under way, and are judged as ever.
  assert.deepEqual((await jobsOf(box)).map(({ state }) => state), ["waiting", "running"]);
  box.write("go", "");
  await working;
  waiting.kill("SIGKILL");
  await waiting.done;
  assert.equal((await jobsOf(box))[0].state, "parked");
}, onlyIf(canBeAnotherMachine()));
