import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { sleep } from "../../lib/base/clock.ts";
import { statusOf, storeOutage } from "../circuit/stored.ts";
import { failure, NOW, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE, isAlive, PAUSE, until } from "../support/sandbox.ts";

const started = (box) => until(() => box.read("started")).then(() => box.read("started"));

e2e("both streams pass byte for byte, with stdin and the exit status", async (box) => {
  const bytes = new Uint8Array(randomBytes(12_000_000));
  box.write("bytes", bytes);
  box.claude("cat bytes; cat >&2; exit 42");
  const result = await box.call([], { input: "typed ✓" });
  assert.deepEqual([result.code, result.stderr], [42, "typed ✓"]);
  assert.ok(Buffer.from(result.bytes).equals(bytes));
});

e2e("a flood passes whole, and spares a file that claude has made its stdout", async (box) => {
  box.write("notes", "mine\n");
  box.claude("exec 3>&1 >> notes; head -c 12000000 /dev/zero >&3; echo more");
  const { bytes, stderr } = await box.call();
  assert.deepEqual([bytes.length, stderr, box.read("notes")], [12_000_000, "", "mine\nmore\n"]);
});

e2e("arguments arrive as they were given", async (box) => {
  const args = ["-p", "", "a  b", "--", "--help", "$HOME", "*", "日本語\n", "--allow-all"];
  await box.run(args);
  assert.deepEqual(box.calls[0].args, args);
});

e2e("the environment is the caller's, bar our markers", async (box) => {
  box.claude("env");
  const env = {
    NODE_OPTIONS: "--require /no/such.js",
    DENO_DIR: "/mine",
    GLIBC_TUNABLES: "glibc.malloc.arena_max=2",
    OTHER: "x y",
  };
  const lines = ({ stdout }) =>
    stdout.split("\n").filter((line) =>
      !/^(CLAUDE_GUARD_DEPTH|_|SHLVL|__CF_USER_TEXT_ENCODING)=/.test(line)
    ).sort();
  const direct = await box.launch([box.realClaude], { env }).done;
  assert.deepEqual(lines(await box.call([], { env })), lines(direct));
  const unset = { env: { OTHER: "x y" } };
  const bare = await box.launch([box.realClaude], unset).done;
  assert.deepEqual(lines(await box.call([], unset)), lines(bare));
});

e2e("output arrives while claude is still running", async (box) => {
  box.claude(`printf early; ${PAUSE}`);
  const reader = box.spawn([EXECUTABLE, "-p", "hi"]).stdout.getReader();
  assert.equal(new TextDecoder().decode((await reader.read()).value), "early");
  box.write("go", "");
});

e2e("a stalled reader holds claude back, and a signal still gets through", async (box) => {
  box.claude("echo $$ > started; head -c 50000000 /dev/zero && touch finished");
  const guard = box.spawn([EXECUTABLE, "-p", "hi"]);
  const pid = await started(box);
  // Time enough for 50 MB to go through, if nothing held it back.
  await box.shell("sleep 1");
  guard.kill("SIGTERM");
  await until(() => !isAlive(pid));
  assert.equal(box.read("finished"), undefined);
});

e2e("a non-blocking stdout loses nothing", async (box) => {
  box.claude("seq 300000");
  const script = `import os, subprocess, sys, time
r, w = os.pipe(); os.set_blocking(w, False)
subprocess.Popen([sys.argv[1], "-p", "hi"], stdout=w); os.close(w); time.sleep(0.5)
print(os.fdopen(r).read().split() == [str(n + 1) for n in range(300000)])`;
  assert.equal((await box.launch(["python3", "-c", script, EXECUTABLE]).done).stdout, "True\n");
});

e2e("a limit after a very long line is seen, whatever floods stderr", async (box) => {
  const flood = "head -c 5000000 /dev/zero | tr '\\0' x";
  box.claude(`${flood}; echo; echo "${WEEKLY_LIMIT.stdout.trim()}"; ${flood} >&2; exit 1`);
  await box.call();
  assert.deepEqual([statusOf(box).reason, box.probes], ["quota-message", []]);
});

for (const name of ["TERM", "INT", "HUP", "USR1"]) {
  e2e(`SIG${name} reaches claude, whose exit status stands`, async (box) => {
    box.claude(`trap 'echo caught; exit 7' ${name}; sleep 0.7; ${PAUSE}`);
    const guard = box.start(["-p", "hi"]);
    await started(box);
    guard.kill(`SIG${name}`);
    const { code, stdout, stderr } = await guard.done;
    assert.deepEqual([code, stdout, stderr], [7, "caught\n", ""]);
  });
}

e2e("a claude that dies by a signal makes the guard die by it", async (box) => {
  box.claude("kill -TERM $$");
  assert.equal((await box.call()).signal, "SIGTERM");
});

e2e("under nohup, a hangup ends neither the call nor a job", async (box) => {
  box.claude(`sleep 0.2; ${PAUSE}; echo done`);
  for (const args of [["-p", "hi"], ["--job", "j", "--", "claude", "-p", "hi"]]) {
    const guard = box.launch(["nohup", EXECUTABLE, ...args]);
    await started(box);
    guard.kill("SIGHUP");
    await sleep(0.2);
    box.write("go", "");
    const { code, stdout } = await guard.done;
    assert.deepEqual([code, stdout], [0, "done\n"]);
    await box.shell("rm go started");
  }
});

e2e("kill -9 of the guard ends claude too", async (box) => {
  box.claude(`sleep 1; ${PAUSE}`);
  const guard = box.start(["-p", "hi"]);
  const pid = await started(box);
  guard.kill("SIGKILL");
  await until(() => !isAlive(pid));
});

e2e("a reader that closes early ends the call with a broken pipe", async (box) => {
  box.claude("exec yes");
  const { stdout, stderr } = await box.shell('{ "$GUARD" -p hi; echo $? >&2; } | head -n 1');
  assert.deepEqual([stdout, stderr], ["y\n", "141\n"]);
  assert.deepEqual(statusOf(box).consecutive_failures, []);
});

e2e("a grandchild that keeps the pipes, quiet or not, does not hang the call", async (box) => {
  for (const leftover of ["exec sleep 600", "while echo more; do sleep 0.01; done"]) {
    box.claude(`(${leftover}) & echo $! > leftover; echo answer`);
    const { code, stdout } = await box.call();
    await box.shell("kill $(cat leftover)");
    assert.equal(code, 0);
    assertHas(stdout, "answer\n");
  }
});

e2e("calls that need no quota pass an open circuit, and prove no recovery", async (box) => {
  storeOutage(box, WEEKLY_LIMIT);
  box.claude({ stdout: "fine\n" });
  for (const args of [["--version"], ["-p", "/usage"]]) {
    assert.equal((await box.run(["claude", ...args])).stdout, "fine\n");
  }
  assert.equal((await box.run(["claude", "hi"])).code, 75);
  const { is_open, last_success } = statusOf(box);
  assert.deepEqual([is_open, last_success], [true, 0]);
});

e2e("interactive use has the terminal, and is neither blocked nor judged", async (box) => {
  await box.run(["--open", "60", "pause"]);
  box.claude(
    `[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && echo terminal; echo "You've hit your limit"; exit 1`,
  );
  assertHas((await box.inTerminal([EXECUTABLE, "claude", "hi"])).stdout, "terminal");
  assert.equal(statusOf(box).circuits.length, 1);
  assertHas((await box.inTerminal([EXECUTABLE, "-p", "hi"])).stdout, "CIRCUIT_OPEN");
});

e2e("an answer is not judged by what it says", async (box) => {
  box.claude({ stdout: `The log says:\n${failure("You've hit your limit").stdout}rate limit\n` });
  await box.call();
  assert.deepEqual([statusOf(box).last_success, box.probes, box.alerts], [NOW, [], []]);
});

e2e("under nohup, a job's command ignores a hangup too", async (box) => {
  const { stdout } = await box.shell(`nohup "$GUARD" --job j -- sh -c 'kill -HUP $$; echo alive'`);
  assert.equal(stdout, "alive\n");
});
