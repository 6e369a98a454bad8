// Faults are injected into the packed form's unpacked bundle, so the product has no switch for them.

import assert from "node:assert/strict";
import { DAY, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, isPacked } from "../support/sandbox.ts";

const TOLD = ["has an INTERNAL ERROR"];

/** Gives the sandbox a copy of the shared runtime's bundle, which is cheaper than unpacking one. */
async function ownRuntime(box) {
  await box.run(["--version"]);
  const { stdout } = await box.shell(`
    folder=$(head -c 20000 "$GUARD" | grep -aoE -m 1 'claude-quota-guard/[0-9a-f]{16}')
    mkdir -p "$HOME/.cache/$folder" && cd "$HOME/.cache/$folder" || exit
    ln -s "$XDG_CACHE_HOME/$folder/deno" . && cp "$XDG_CACHE_HOME/$folder"/*.mjs . && pwd`);
  assert.ok(stdout);
  delete box.env.XDG_CACHE_HOME;
  return stdout.trim();
}

/** From now on, the guard's `name` throws where `when` holds of its first argument. */
async function injectInto(box, name, when = "true") {
  const runtime = await ownRuntime(box);
  const [owner] = name.split(/\.(?=\w+$)/);
  const fault = `{ const real = ${name}; ${name} = function (first, ...rest) {
    if (${when}) throw new Error("injected");
    return real.call(this ?? ${owner}, first, ...rest);
  }; }`;
  box.write(`${runtime}/main.mjs`, fault + box.read(`${runtime}/main.mjs`));
  // Or the changed file would be unpacked again.
  box.write(`${runtime}/stamp`, "");
}

function injected(name, body) {
  e2e(name, body, { ignore: !isPacked() });
}

e2e("a setting of the wrong type is ignored, and named", async (box) => {
  box.write(box.configFile, 'fallback_model = { opus = "sonnet" }\n');
  for (const { code, stdout, stderr } of [await box.call(), await box.job("j", "echo OK")]) {
    assert.deepEqual([code, stdout], [0, "OK\n"]);
    assertHas(stderr, "Ignoring fallback_model", "use a model such as sonnet");
  }
  assert.equal((await box.run(["tick"])).code, 0);
});

injected("after an error before the start, the command runs unguarded, told once", async (box) => {
  await injectInto(box, "Deno.permissions.revokeSync");
  box.claude("cat; exit 7");
  const call = await box.call([], { input: "piped\n" });
  assert.deepEqual([call.code, call.stdout], [7, "piped\n"]);
  assertHas(call.stderr, "Internal error: injected", "unguarded");
  const job = await box.job("j", 'echo $CLAUDE_AUTOMATION_GUARD | "$CLAUDE" -p hi');
  assert.deepEqual([job.code, job.stdout, box.calls.length, box.titles], [7, "1\n", 2, TOLD]);

  box.write("TODO.md", "- [ ] a\n");
  const tasks = await box.job("j", "echo ran", ["--tasks", "TODO.md"]);
  assert.deepEqual([tasks.code, tasks.stdout], [1, ""]);
});

injected("an error in how we start programs still leaves the command run", async (box) => {
  await injectInto(box, "Deno.addSignalListener", 'first === "SIGUSR2"');
  const { code, stdout } = await box.call();
  assert.deepEqual([code, stdout, box.calls.length], [0, "OK\n", 1]);
});

injected("after the start, the command is not run again, and keeps its status", async (box) => {
  await injectInto(box, "JSON.stringify", "first?.circuits || first?.streak === 1");
  box.claude("echo ran; exit 7");
  const call = await box.call();
  assert.deepEqual([call.code, call.stdout, box.calls.length], [7, "ran\n", 1]);
  assertHas(call.stderr, "Internal error", "exit status stands");
  const job = await box.job("j", "echo ran; exit 6");
  assert.deepEqual([job.code, job.stdout, box.titles], [6, "ran\n", TOLD]);
  assertHas(job.stderr, "Internal error");
  const listed = "The guard has met a fault of its own";
  assertHas((await box.run(["status"])).stdout, listed);
  box.now += DAY;
  assert.ok(!(await box.run(["status"])).stdout.includes(listed));
});

injected("a refusal stands after an error", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.call();
  await injectInto(box, "Array.prototype.join", "this.includes('exit') && this.includes('cost')");
  const [call, job] = [await box.call(), await box.job("j", "echo ran")];
  assert.deepEqual([call.code, job.code, job.stdout, box.calls.length], [75, 0, "", 1]);
  for (const { stderr } of [call, job]) assertHas(stderr, "Internal error");
});
