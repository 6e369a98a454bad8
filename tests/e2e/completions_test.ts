import assert from "node:assert/strict";
import { NAMES } from "../../lib/cli/subcommands.ts";
import { which } from "../../lib/process/programs.ts";
import { assertHas, e2e, EXECUTABLE } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

/** Types each line and a tab into an interactive shell, and presses Enter. */
const TYPIST = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[1], sys.argv[1].split() + sys.argv[2].split())
seen = b""
def prompt(count):
    global seen
    while seen.count(b"READY" + str(count).encode()) == 0: seen += os.read(terminal, 4096)
for count, line in enumerate(sys.argv[3:]):
    os.write(terminal, line.encode() + b"; echo REA''DY%d\\r" % count)
    prompt(count)`;

const SHELLS = {
  bash: ["--norc -i", 'eval "$(claude-quota-guard completions bash)"'],
  zsh: ["-f -i", 'eval "$(claude-quota-guard completions zsh)"'],
  fish: ["--no-config -i", "claude-quota-guard completions fish | source"],
};

/** What is typed before the tab, and the arguments that the command then gets. */
const CASES = [
  ["unsch", "unschedule"],
  ["logs dig", "logs|digest"],
  ["pause two", "pause|two $(words)"],
  ["logs digest --fol", "logs|digest|--follow"],
  ["schedule new --bud", "schedule|new|--budget"],
  ["schedule new --scheduler sys", "schedule|new|--scheduler|systemd"],
  ["--job new --on-streak h", "--job|new|--on-streak|hold"],
  ["help pau", "help|pause"],
  ["completions fi", "completions|fish"],
];

for (const [shell, [flags, setup]] of Object.entries(SHELLS)) {
  e2e(`${shell} completes commands, options, their values and labels`, async (box) => {
    for (const label of ["digest", "two $(words)"]) await box.job(label, "true");
    box.script(
      `${box.root}/bin/claude-quota-guard`,
      `[ "$1" = completions ] && [ ! -f typed -o "$2" = --labels ] && exec ${EXECUTABLE} "$@"
      IFS='|'; echo "$*" >> typed`,
    );
    const lines = [setup, ...CASES.map(([typed]) => `claude-quota-guard ${typed}\t`)];
    const command = ["python3", "-c", TYPIST, which(shell), flags, ...lines];
    await box.launch(command, { env: { TERM: "dumb" } }).done;
    assert.deepEqual(box.read("typed").trimEnd().split("\n"), CASES.map(([, args]) => args));
  }, { ignore: !which(shell) || !which("python3") });
}

e2e("help lists every command, shows one, and knows a misspelt one", async (box) => {
  const { stdout } = await box.run(["help"]);
  assertHas(stdout, ...NAMES.map((name) => `\n  ${name} `));
  for (const name of ["logs", "--job"]) {
    assert.equal(
      (await runHere(box, ["help", name])).stdout,
      (await box.run([name, "--help"])).stdout,
    );
  }
  const { code, stderr } = await box.run(["help", "pasue"]);
  assertHas(stderr, 'Did you mean "pause"?');
  assert.deepEqual([code, box.calls], [2, []]);
});
