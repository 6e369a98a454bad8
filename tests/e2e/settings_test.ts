import assert from "node:assert/strict";
import { inProcess } from "../support/in_process.ts";
import { failure } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

/** Hits a limit with no reset, and gives the cooldown that was used and what we said. */
async function cooldown(box, env) {
  box.claude(failure("You've hit your limit"));
  const { stderr, code } = await box.call([], { env });
  assert.equal(code, 1);
  return [(await box.status()).remaining_seconds, stderr];
}

/** The cooldown that a config gives, and each problem that it has. */
function readAs(box, text) {
  box.write(box.configFile, text);
  return inProcess(box, ({ cooldownSeconds, problems }) => [cooldownSeconds, ...problems]);
}

e2e("the config reads the same with CRLF or a BOM, and the environment beats it", async (box) => {
  assert.deepEqual(await readAs(box, "cooldown_seconds = 90\n"), [90]);
  box.write(box.configFile, "\ufeff# Mine\r\ncooldown_seconds = '1m30s'\r\n");
  assert.deepEqual(await cooldown(box), [90, ""]);
  await box.run(["--reset"]);
  assert.deepEqual(await cooldown(box, { CLAUDE_GUARD_COOLDOWN_SECONDS: "30" }), [30, ""]);
});

e2e("a # at the start of a line in a long string is no comment", async (box) => {
  box.script(`${box.home}/#real`, "echo found");
  box.write(box.configFile, '# Mine\nreal_bin = """~/\\\n#real"""\n');
  assert.equal((await box.call([], { env: { CLAUDE_REAL_BIN: undefined } })).stdout, "found\n");
});

e2e("a leading ~ or $HOME in a path is expanded", async (box) => {
  box.script(`${box.home}/bin/real`, "echo found");
  box.write(`${box.home}/my.toml`, 'real_bin = "$HOME/bin/real"\nstate_dir = "~/elsewhere"');
  const env = { CLAUDE_GUARD_CONFIG: "~/my.toml", CLAUDE_REAL_BIN: undefined };
  assert.equal((await box.call([], { env })).stdout, "found\n");
  assertHas(box.read(`${box.home}/elsewhere/claude-quota-circuit.json`), "last_success");
});

e2e("a line that is not TOML gets one clear line, and the call runs", async (box) => {
  box.write(box.configFile, "\nwebhook_url = https://hush.example/hush");
  const [seconds, stderr] = await cooldown(box);
  assert.equal(seconds, 21600);
  assert.match(stderr, /^claude-quota-guard: [^\n]+\n$/);
  assertHas(stderr, "line 2", "config.toml");
  assert.doesNotMatch(stderr, /hush/);
});

for (
  const [what, text, message] of [
    ["a misspelt key", "cooldown_second = 5", 'Did you mean "cooldown_seconds"?'],
    ["a bad value", "cooldown_seconds = -5", "use a number of seconds"],
    ["a bad URL", 'heartbeat_url = "hush.example/hush"', "starts with https://"],
    ["a mistake after comments", "# One\r\n# Two\r\ncooldown_seconds 90\r\n", "line 3"],
    ["a file with lines that end in CR", "# Mine\rcooldown_seconds = 90\r", "line 1"],
    ["a file over the limit", `#${"x".repeat(70_000)}`, "limit of 64 KiB"],
  ]
) {
  e2e(`${what} gets one clear line, and the default holds`, async (box) => {
    const [seconds, problem, ...more] = await readAs(box, text);
    assert.deepEqual([seconds, more], [21600, []]);
    assertHas(problem, message, "config.toml");
    assert.doesNotMatch(problem, /hush|\n/);
  });
}

e2e("a home whose .claude is a link works as any other", async (box) => {
  await box.shell("mkdir ../dotfiles && ln -s ../dotfiles ../home/.claude && ln -s work ../here");
  box.write("TODO.md", "- [ ] one\n");
  const here = `${box.root}/here`;
  const options = ["--tasks", `${here}/TODO.md`, "--ask-file", `${here}/ASK.md`];
  const { stderr } = await box.job("j", "claude -p hi", options);
  await box.job("k", "claude-quota-guard ask Why?", options.slice(2));
  assert.deepEqual([stderr, box.read("TODO.md")], ["", "- [x] one\n"]);
  assertHas(box.read("ASK.md"), "Why?");
  assertHas(box.read(`${box.root}/dotfiles/state/claude-quota-circuit.json`), "last_success");
});

e2e("what we store is private to the user", async (box) => {
  await box.job("j", "claude -p hi; false");
  const open = await box.shell(
    `find ${box.dataDir} ${box.stateFile} ! -type l \\( -perm -040 -o -perm -004 \\)`,
  );
  assert.deepEqual([open.code, open.stdout], [0, ""]);
});
