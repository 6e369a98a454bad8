import assert from "node:assert/strict";
import { helpFor, NAMES } from "../../lib/cli/subcommands.ts";
import { assertHas, e2e, EXECUTABLE } from "../support/sandbox.ts";
import { refusalOf } from "../support/subcommands.ts";

const SEARCHING = { CLAUDE_REAL_BIN: undefined };
/** With one of these, a search that should fail would find and run the machine's own claude. */
const HAS_CLAUDE = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin"].some((folder) => {
  try {
    return Deno.statSync(`${folder}/claude`).isFile;
  } catch {
    return false;
  }
});

function link(path) {
  Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
  Deno.symlinkSync(EXECUTABLE, path);
  return path;
}

e2e("named claude, everything but the classic flags is Claude's", async (box) => {
  const claude = link(`${box.root}/shim/claude`);
  const theirs = [["--help"], ["--version"], ["status"], ["install"], []];
  for (const args of theirs) await box.launch([claude, ...args]).done;
  assert.deepEqual(box.calls.map(({ args }) => args), theirs);
  assertHas((await box.launch([claude, "--status"]).done).stdout, '"is_open":false');
});

e2e("under our own name, flags and Claude's subcommands are Claude's", async (box) => {
  const theirs = [["--model", "opus", "hi"], ["mcp", "list"], ["hello", "-p"], ["x", "--print"]];
  for (const args of theirs) await box.run(args);
  await box.run(["claude", "status"]);
  assert.deepEqual(box.calls.map(({ args }) => args), [...theirs, ["status"]]);
});

e2e("a mistyped command is a usage error with a suggestion, never a prompt", async (box) => {
  const { code, stderr } = await box.run(["helth"]);
  assert.deepEqual([code, box.calls], [2, []]);
  assertHas(stderr, 'Did you mean "health"?');
});

e2e("--version names the form", async (box) => {
  // The stand-in for a Mac is the compiled form, whichever form the build is asked for.
  const asked = Deno.build.standalone ? "compiled" : Deno.env.get("CLAUDE_GUARD_BUILD");
  const form = asked || "(compiled|packed)";
  assert.match(
    (await box.run(["--version"])).stdout,
    RegExp(`^claude-quota-guard [\\d.]+ \\(${form}\\)`),
  );
});

Deno.test("every command's help leads with an example and fits 80 columns", () => {
  for (const name of [undefined, ...NAMES]) {
    assert.match(helpFor(name), /^Examples?:\n {2}claude-quota-guard /);
    assert.deepEqual(helpFor(name).split("\n").filter((line) => line.length > 80), []);
  }
});

e2e("--help prints that help, whichever way the command is routed", async (box) => {
  const asked = [undefined, "status", "statusline", ...NAMES.filter((name) => name[0] === "-")];
  for (const name of asked) {
    const { code, stdout } = await box.run([name ?? [], "--help"].flat());
    assert.deepEqual([code, stdout], [0, `${helpFor(name)}\n`]);
  }
  assert.equal((await box.run([])).stdout, `${helpFor()}\n`);
});

e2e("the search passes over links to the guard, copies, and the classic script", async (box) => {
  link(`${box.root}/a/claude`);
  await box.shell(`mkdir ${box.root}/b && cp "$GUARD" ${box.root}/b/claude`);
  box.script(
    `${box.root}/c/claude`,
    "# CLAUDE_QUOTA_JOB_SKIPPED claude-quota-circuit.json\nexit 9",
  );
  const PATH = ["a", "b", "c", "real"].map((name) => `${box.root}/${name}:`).join("") +
    box.env.PATH;
  box.claude('echo "$CLAUDE_GUARD_DEPTH"');
  assert.equal((await box.call([], { env: { ...SEARCHING, PATH } })).stdout, "1\n");
});

e2e("with none on PATH, the native installer's newest version runs", async (box) => {
  link(`${box.home}/.local/bin/claude`);
  for (const version of ["2.1.9", "2.1.100", "2.0.300"]) {
    box.script(`${box.home}/.local/share/claude/versions/${version}`, `echo ${version}`);
  }
  assert.equal((await box.call([], { env: SEARCHING })).stdout, "2.1.100\n");
}, { ignore: HAS_CLAUDE });

e2e("a setting that leads nowhere is named, and the search goes on", async (box) => {
  const env = { CLAUDE_REAL_BIN: "~/gone", PATH: `${box.root}/real:${box.env.PATH}` };
  const { stdout, stderr } = await box.call([], { env });
  assert.equal(stdout, "OK\n");
  assertHas(stderr, `CLAUDE_REAL_BIN (${box.home}/gone)`);
});

e2e("a missing claude exits 127 and says where we looked", async (box) => {
  const { code, stderr } = await box.call([], { env: SEARCHING });
  assert.equal(code, 127);
  assertHas(stderr, box.env.PATH, "~/.local/bin/claude", "CLAUDE_REAL_BIN");
}, { ignore: HAS_CLAUDE });

e2e("a loop through a wrapper ends within ten levels, and opens nothing", async (box) => {
  box.claude(`${EXECUTABLE} claude "$@" || exit 1`);
  const { code, stderr } = await box.call();
  assert.notEqual(code, 0);
  assertHas(stderr, "Stopped a loop");
  assert.ok(box.calls.length < 10);
  assert.deepEqual([(await box.status()).is_open, box.probes], [false, []]);
});

e2e("a genuine nested call works", async (box) => {
  box.claude(`if [ "$2" = hi ]; then ${EXECUTABLE} -p inner; else echo "from $2"; fi`);
  assert.equal((await box.call()).stdout, "from inner\n");
});

e2e("help leads with the everyday commands, and schedule's with the main options", async (box) => {
  const listed = async (args) =>
    (await box.run(args)).stdout.split("Usage:")[1].match(/(?<=^ {2})\S+/gm).slice(0, 6).join(" ");
  assert.equal(await listed(["help"]), "install adopt schedule status report logs");
  assert.equal(
    await listed(["schedule", "-h"]),
    "--timeout --budget --worktree --spare --tasks --check",
  );
});

e2e("a subcommand's bad arguments exit 2, with the cause and the fix", async (box) => {
  const { code, stdout, stderr } = await box.run(["install", "--webhok=http://127.0.0.1/private"]);
  assertHas(stderr, 'Did you mean "--webhook"?');
  assert.deepEqual([code, stdout, stderr.includes("private")], [2, "", false]);
  for (
    const [args, cause] of [
      [["status", "--jsn"], 'Unknown option --jsn. Did you mean "--json"?'],
      [["tick", "-x"], "Unknown option -x. The options are: none"],
      [["status", "--json=1"], "--json takes no value"],
      [["usage", "--since"], "--since needs a value"],
      [["usage", "--since="], "--since needs a value"],
      [["usage", "--since", "--json"], "--since needs a value"],
      [["logs"], "An argument is missing. Use: claude-quota-guard logs LABEL"],
      [["jobs", "a", "b"], 'Unexpected "b". Use: claude-quota-guard jobs [LABEL]'],
      [["install", "http://127.0.0.1/private"], "Write --webhook before the URL"],
    ]
  ) {
    const { code, message } = await refusalOf(box, args);
    assertHas(message, cause);
    assert.deepEqual([code, message.includes("private")], [2, false]);
  }
});

e2e("a question and its reply are text, even if they start with a dash", async (box) => {
  await box.run(["ask", "--force or not?"]);
  await box.run(["answer", "1", "--force", "-f"]);
  assertHas(box.read("ASK.md"), "--force or not?", "--force -f");
});
