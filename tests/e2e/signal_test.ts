// Signals at the edges of a call's life.

import assert from "node:assert/strict";
import { callsIn } from "../support/agent.ts";
import { WEEKLY_LIMIT } from "../support/replies.ts";
import { e2e, EXECUTABLE, isAlive, isPacked, PAUSE, repeat, until } from "../support/sandbox.ts";

const FLOOD = "head -c 900000 /dev/zero; echo $$ > started";
const claudeHasEnded = (box) => until(() => box.read("started") && !isAlive(box.read("started")));

e2e("under nohup, a hangup after claude has ended loses no output", async (box) => {
  box.claude(FLOOD);
  const guard = box.spawn(["nohup", EXECUTABLE, "-p", "hi"]);
  await claudeHasEnded(box);
  guard.kill("SIGHUP");
  await box.shell("sleep 1.5");
  const { code, stdout } = await guard.output();
  assert.deepEqual([code, stdout.length], [0, 900_000]);
});

e2e("a stop while a reader has stalled ends the guard, which records the call", async (box) => {
  box.claude(FLOOD);
  const guard = box.spawn([EXECUTABLE, "-p", "hi"]);
  await claudeHasEnded(box);
  guard.kill("SIGINT");
  assert.equal((await guard.status).signal, "SIGINT");
  assert.equal((await callsIn(box)).length, 1);
});

e2e(
  "a signal to the whole group, however often it comes, leaves the call recorded",
  async (box) => {
    box.claude("trap '' TERM; (for n in $(seq 40); do kill -TERM 0; done) >&- 2>&- & exit 143");
    await repeat(10, () => box.launch([EXECUTABLE, "-p", "hi"], { detached: true }).done);
    box.claude("kill -TERM 0");
    await repeat(10, () => box.launch([EXECUTABLE, "-p", "hi"], { detached: true }).done);
    assert.equal((await callsIn(box)).length, 20);
  },
);

e2e("kill -9 in the first instant of a call or a job leaves nothing running", async (box) => {
  const code = "echo $$ >> pids; kill -KILL $PPID; exec sleep 600";
  box.script("claude", code);
  await repeat(5, async () => {
    await box.call([], { env: { CLAUDE_REAL_BIN: box.path("claude") } });
    await box.job(crypto.randomUUID(), code);
  });
  const pids = box.read("pids").trim().split("\n");
  assert.equal(pids.length, 10);
  await until(() => !pids.some(isAlive));
}, { ignore: Deno.build.os !== "linux" });

/** Whether a process has a TCP port listening, by the kernel's own tables. */
async function isListening(box, pid) {
  const { stdout } = await box.shell(`ls -l /proc/${pid}/fd; cat /proc/net/tcp`);
  const listening = [...stdout.matchAll(/ 0A (?:\S+ +){5}(\d+)/g)].map(([, inode]) => inode);
  return listening.some((inode) => stdout.includes(`socket:[${inode}]`));
}

const MOMENTS = {
  "draining to a slow reader": (box) => (box.claude(FLOOD), ["-p", "hi"]),
  "probing": async (box) => {
    box.claude(WEEKLY_LIMIT, `cd ${box.work}; ${PAUSE}`);
    await box.call();
    box.now += 30 * 86400;
    return ["tick"];
  },
  "sending an alert": (box) => {
    box.env.CLAUDE_GUARD_WEBHOOK_URL = undefined;
    box.env.CLAUDE_GUARD_NOTIFY_SCRIPT = box.script("notify", `cd ${box.work}; ${PAUSE}`);
    return ["test-alert"];
  },
};

for (const [moment, arrange] of Object.entries(MOMENTS)) {
  e2e(`SIGUSR1 while ${moment} leaves no port open`, async (box) => {
    const guard = box.spawn([EXECUTABLE, ...await arrange(box)]);
    await until(() => box.read("started"));
    // The runtime begins to heed the signal after half a second.
    await box.shell("sleep 0.7");
    guard.kill("SIGUSR1");
    await box.shell("sleep 0.3");
    await until(async () => !await isListening(box, guard.pid));
    assert.ok(isAlive(guard.pid));
    // Only the packed form has a debugger. The compiled one dies by the signal, as programs do.
  }, { ignore: Deno.build.os !== "linux" || !isPacked() });
}

e2e("a job goes on calling through the guard after an upgrade has replaced it", async (box) => {
  await box.shell('cp "$GUARD" guard');
  const code = "cp guard new; mv new guard; claude -p hi";
  const { stdout } = await box.shell(`./guard --job j --then 'claude -p hi' -- sh -c '${code}'`);
  assert.deepEqual([stdout, (await callsIn(box)).length], ["OK\nOK\n", 2]);
});
