// In each fault, the call's result is untouched, nothing stored is lost, and the user is told.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { circuitStore } from "../../lib/circuit/file.ts";
import { recordCall } from "../circuit/here.ts";
import { statusOf, storeOutage } from "../circuit/stored.ts";
import { conversations, linesOf, meetLimit, useFastClock } from "../support/limit.ts";
import {
  DAY,
  LOGGED_OUT,
  MAX_TURNS,
  NOW,
  OK,
  OPUS_LIMIT,
  WEEKLY_LIMIT,
} from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE, PAUSE, repeat, until } from "../support/sandbox.ts";

const ONE_LINE = /^claude-quota-guard: [^\n]+\n$/;

/** Stores a circuit that later calls do not meet, so that a test can see whether it survives. */
function storeSomething(box) {
  storeOutage(box, OPUS_LIMIT, "opus");
}

function assertStillStored(box) {
  assertHas(statusOf(box).circuits.map(({ model }) => model).join(), "opus");
}

e2e("kill -9 at any moment damages nothing, and leaves no stop untold", async (box) => {
  storeSomething(box);
  box.claude(WEEKLY_LIMIT);
  for (let delay = 0; delay < 150; delay += 3) {
    const env = { ANTHROPIC_API_KEY: `key-number-${delay}` };
    const guard = box.start(delay % 2 ? ["-p", "hi"] : ["--job", "j", "--", "claude", "-p", "hi"], {
      env,
    });
    await new Promise((resolve) => setTimeout(resolve, delay));
    try {
      guard.kill("SIGKILL");
    } catch {
      // It had finished.
    }
    await guard.done;
  }
  // However slow the machine, one dies at the worst moment: its stop is stored, and not yet told.
  box.webhook.answer = box.webhook.hang;
  const heard = box.webhook.requests.length;
  const last = box.start(["-p", "hi"], { env: { ANTHROPIC_API_KEY: "the-last-key" } });
  await until(() => box.webhook.requests.length > heard);
  last.kill("SIGKILL");
  await last.done;
  box.webhook.answer = () => new Response("ok");
  box.claude(OK);
  assert.deepEqual(await box.job("j", "claude -p hi").then((r) => [r.stdout, r.stderr]), [
    "OK\n",
    "",
  ]);
  await repeat(5, () => box.run(["tick"]));
  assertStillStored(box);
  const stops = statusOf(box).circuits.filter(({ model }) => !model);
  assert.notEqual(stops.length, 0);
  for (const { account_name } of stops) assertHas(box.alerts.join(), account_name);
  assert.doesNotMatch((await box.run(["health"])).stdout, /damaged|could not be checked/);
});

/** Runs shell code where it may mount file systems that only it sees. */
async function withMounts(box, code) {
  using _clock = useFastClock(box);
  const sudo = Deno.uid() === 0 ? "-m" : "-rm";
  return await box.launch(["unshare", sudo, "sh", "-ec", code], { env: { GUARD: EXECUTABLE } })
    .done;
}

const CANNOT_MOUNT = Deno.build.os !== "linux" ||
  (Deno.env.get("CLAUDE_GUARD_TEST_TOOLS") !== "required" &&
    !new Deno.Command("unshare", { args: ["-rm", "true"] }).outputSync().success);

for (
  const [fault, cause, arrange] of [
    ["a full disk", "No space left", "cat /dev/zero > $HOME/filler 2>/dev/null || true"],
    ["a read-only home", "Read-only file system", "mount -o remount,ro $HOME"],
  ]
) {
  e2e(`with ${fault}, calls and jobs run, and a limit is still told once`, async (box) => {
    storeSomething(box);
    const before = box.read(box.stateFile);
    box.claude(`[ "$2" = hi ] && exec echo OK; echo "${WEEKLY_LIMIT.stdout.trim()}"; exit 1`);
    const { code, stdout } = await withMounts(
      box,
      `cp -a $HOME saved; mount -t tmpfs -o size=256k none $HOME; cp -a saved/. $HOME; ${arrange}
      "$GUARD" -p hi 2> said; "$GUARD" --job j -- sh -c '"$CLAUDE" -p hi; claude -p hi' 2> job-said
      for i in 1 2 3; do "$GUARD" -p limit > /dev/null 2>&1 || true; done
      cp ${box.stateFile} after`,
    );
    assert.deepEqual([code, stdout, box.read("after")], [0, "OK\nOK\nOK\n", before]);
    assert.match(box.read("said"), ONE_LINE);
    assertHas(box.read("said") + box.read("job-said"), cause);
    assert.equal(box.alerts.length, 1);
    assertHas(box.alerts[0], "circuit OPEN", "cannot write");
  }, { ignore: CANNOT_MOUNT });
}

for (const folders of [["$HOME"], ["$HOME", "$TMPDIR"]]) {
  e2e(
    `with ${folders.join(" and ")} full, a limit ticks no task and runs no --then`,
    async (box) => {
      box.claude(`[ "$2" = good ] && exec echo OK; echo "${WEEKLY_LIMIT.stdout.trim()}"; exit 1`);
      box.write("TODO.md", "- [ ] good\n- [ ] bad\n- [ ] worse\n");
      const fill = folders.map((folder) =>
        `mount -t tmpfs -o size=64k none ${folder}; cat /dev/zero > ${folder}/full 2> /dev/null || :`
      );
      await withMounts(
        box,
        `${fill.join("\n")}
      "$GUARD" --job j --tasks TODO.md --then 'touch then' -- \\
        sh -c 'claude -p "$CLAUDE_GUARD_TASK" | tee -a out'`,
      );
      assert.equal(box.read("TODO.md"), "- [x] good\n- [ ] bad\n- [ ] worse\n");
      assert.equal(box.read("then"), undefined);
    },
    { ignore: CANNOT_MOUNT },
  );
}

e2e("a disk that fills during a run hides no failed call, and lifts no pause", async (box) => {
  box.claude(MAX_TURNS);
  const { stdout } = await withMounts(
    box,
    `mount -t tmpfs -o size=512k none $HOME
    "$GUARD" --job resting -- true; "$GUARD" pause resting > /dev/null
    "$GUARD" --job j --then 'touch then' -- sh -c \\
      'cat /dev/zero > $HOME/full; for i in $(seq 3); do claude -p hi; done; true' > out || :
    "$GUARD" resume resting > /dev/null || echo not resumed
    "$GUARD" --job resting -- echo ran 2> said
    rm $HOME/full; "$GUARD" status --json > status`,
  );
  assert.deepEqual([stdout, box.read("then")], ["not resumed\n", undefined]);
  assertHas(box.read("said"), "reason=paused");
  assert.ok(box.titles.includes("job j FAILED"));
  assert.notEqual(JSON.parse(box.read("status")).jobs[0].last_result, "ok");
}, { ignore: CANNOT_MOUNT });

e2e("with a full disk, each conversation that a limit cuts short is named", async (box) => {
  meetLimit(box);
  await withMounts(
    box,
    `mkdir -p ${box.dataDir}; mount -t tmpfs -o size=64k none $HOME/.claude/state
    cat /dev/zero > $HOME/.claude/state/full 2> /dev/null || :
    for label in one two two; do "$GUARD" --job $label -- claude -p hi || :; done`,
  );
  assert.equal(conversations(box), "abc");
  assertHas(box.alerts.join(), ...linesOf(box, "steps").map((id) => `--resume ${id}`));
}, { ignore: CANNOT_MOUNT });

e2e("a stdout that cannot be written is no silent success", async (box) => {
  const { code, stderr } = await box.shell('"$GUARD" -p hi > /dev/full');
  assert.equal(code, 1);
  assertHas(stderr, "Cannot write to stdout");
}, { ignore: Deno.build.os !== "linux" });

e2e("a lock held by a stopped process does not hold up the call", async (box) => {
  storeSomething(box);
  const hold = `import fcntl, os, signal
lock = open("${box.stateFile}.lock", "a"); fcntl.flock(lock, fcntl.LOCK_EX)
open("held", "w").write("yes"); os.kill(os.getpid(), signal.SIGSTOP)`;
  box.launch(["python3", "-c", hold]);
  await until(() => box.read("held"));
  const { code, stdout, stderr } = await box.call();
  assert.deepEqual([code, stdout], [0, "OK\n"]);
  assert.match(stderr, ONE_LINE);
  assertHas(stderr, "stuck holding the lock");
  assert.equal((await box.run(["--reset"])).code, 1);
  await box.run(["tick"]);
  assert.deepEqual(box.alerts, []);
  assertStillStored(box);
});

function keptAside(box) {
  const folder = `${box.home}/.claude/state`;
  return box.read(`${folder}/${namesIn(folder).find((name) => name.includes(".damaged-"))}`);
}

e2e("a state file that is truncated is told of once, and kept aside", async (box) => {
  const text = '{"consecutive_failures": [], "open_u';
  box.write(box.stateFile, text);
  const { code, stdout, stderr } = await box.call();
  assert.deepEqual([code, stdout], [0, "OK\n"]);
  assert.match(stderr, ONE_LINE);
  assert.equal(keptAside(box), text);
  assert.deepEqual([(await box.call()).stderr, statusOf(box).last_success], ["", NOW]);
});

for (
  const [what, text] of [
    ["empty", ""],
    ["mistyped", '{"open_until": "tomorrow", "version": 1}'],
    ["not an object", "[1]"],
  ]
) {
  e2e(`a state file that is ${what} is found damaged once, and kept aside`, async (box) => {
    const problem = () => circuitStore({ paths: box.paths }).load().problem;
    box.write(box.stateFile, text);
    assert.match(problem().message, /^[^\n]+ is damaged [^\n]+$/);
    assert.equal(await recordCall(box, OK), undefined);
    assert.equal(keptAside(box), text);
    assert.deepEqual([problem(), statusOf(box).last_success], [undefined, NOW]);
  });
}

e2e("a state file from a newer version is told of, and left as it is", async (box) => {
  const text = '{"version": 2, "circuits": {"new": "shape"}}';
  box.write(box.stateFile, text);
  const { stdout, stderr } = await box.call();
  assert.deepEqual([stdout, box.read(box.stateFile)], ["OK\n", text]);
  assert.match(stderr, ONE_LINE);
  assertHas(stderr, "upgrade");
});

e2e("a damaged job file or outbox of format 1 stops no job", async (box) => {
  box.write(`${box.dataDir}/jobs/j.json`, '{"streak": "many"}');
  box.write(`${box.dataDir}/outbox.json`, "{");
  const { stdout, stderr } = await box.job("j", "echo ran; false");
  assert.deepEqual([stdout, box.titles], ["ran\n", ["job j FAILED"]]);
  assertHas(stderr, "j.json is damaged (bad streak)", "outbox.json is damaged");
});

for (const [way, jump] of [["forward", 20 * DAY], ["back", -400 * DAY]]) {
  e2e(`after the clock jumps ${way}, work goes on and the outage's end is told`, async (box) => {
    const options = ["--degrade-after", "1"];
    await repeat(2, () => box.job("j", "false", options));
    const told = box.titles.length;
    box.claude(WEEKLY_LIMIT);
    box.webhook.answer = () => new Response("", { status: 500 });
    await box.call();
    box.webhook.answer = () => new Response("ok");
    box.claude(OK);
    box.now += jump;
    assert.equal((await box.job("j", "claude -p hi", options)).stdout, "OK\n");
    assert.deepEqual(box.titles.slice(told).map((title) => title.split(" (")[0]), [
      "circuit OPEN",
      "circuit CLOSED",
      "job j RECOVERED",
    ]);
  });
}

e2e("a job outlives the replacing of the executable and the loss of its cache", async (box) => {
  // A copy of the runtime that is unpacked already. What is missing from it is unpacked anew.
  await box.shell(`cp "$GUARD" guard; cp -pR "$XDG_CACHE_HOME" ${box.root}/cache`);
  box.env.XDG_CACHE_HOME = `${box.root}/cache`;
  const code = `${PAUSE}; claude -p hi; rm -rf ${box.root}/cache; exit 3`;
  const job = box.launch([box.path("guard"), "--job", "j", "--", "sh", "-c", code]);
  await until(() => box.read("started"));
  await box.shell(`cp "$GUARD" new && mv new guard && rm -rf ${box.root}/cache && touch go`);
  const { code: exit, stdout, stderr } = await job.done;
  assert.deepEqual([exit, stdout, stderr, box.titles], [3, "OK\n", "", ["job j FAILED"]]);
});

e2e("with no state folder at all, an expired login is still probed and told once", async (box) => {
  box.env.CLAUDE_GUARD_STATE_DIR = `${box.write("file", "")}/state`;
  box.claude(LOGGED_OUT);
  await repeat(3, () => box.call());
  assert.deepEqual(box.titles, ["circuit OPEN (reason=auth)"]);
});
