import assert from "node:assert/strict";
import { namesIn, statOf } from "../../lib/base/files.ts";
import { adopt, fire, guard, shim, withCrontab } from "../schedule/adopt/support.ts";
import { adoptHere, resultsIn } from "../schedule/here.ts";
import { needs } from "../schedule/tools.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

/** Says what it was asked, where and with what. A job may add options, but no prompt. */
const TELLS_ALL = `while [ $# -gt 0 ] && [ "$1" != -p ]; do shift; done
echo "[$2] in $PWD, FOO=$FOO, input: $(cat)"; echo complaint >&2`;

/** Each is a way in which people write such a line. Every file that it writes is in ~/out. */
const SHAPES = {
  "plain calls": [
    `claude -p "Sum up the inbox" >> out/log 2>&1`,
    `~/.local/bin/claude -p 'full path' > out/answer 2> out/errors`,
    `"$HOME/.local/bin/claude" -p "quoted path"   # Weekly review`,
    `"$HOME"/.local/bin/claude -p "half quoted"`,
    `FOO="a b" claude -p "with a variable" < prompt.md`,
    `claude -p "for $(date +\\%Y), 100\\% it's" >> out/log-$(date +\\%Y)`,
    `claude -p "reads stdin"%line one%line two`,
    `$(which claude) -p "looked up"`,
    `exec claude -p "by exec"`,
  ],
  "steps before the call": [
    `cd project && claude -p "$(cat ../prompt.md)" >> ../out/log 2>&1`,
    `. ./vars; cd ~/project; claude -p "$UNEXPORTED" > ../out/answer`,
    `export FOO=set && sleep 0 && claude -p exported`,
    `C=$HOME/.local/bin/claude; $C -p "by variable"`,
    `. ./vars && greet > out/greeting && claude -p "after a function"`,
    `umask 077; echo first > out/first && claude -p "after work" >> out/log 2>&1`,
    `FOO=$(tee out/copy < prompt.md) claude -p "substituted"`,
    `FOO=own claude -p "not [$FOO]" > out/answer`,
    `exec >> out/log 2>&1; claude -p "after exec"`,
    `cat prompt.md | claude -p piped >> out/log 2>&1`,
    `claude -p "or else" >> out/log 2>&1 || echo failed >> out/log`,
  ],
  "steps after the call": [
    `cd project && claude -p "it's first" > ../out/answer && echo done >> ../out/after`,
    `~/.local/bin/claude -p "teed \\%" 2>&1 | tee -a out/log`,
    `. ./vars && claude -p "$UNEXPORTED" | sed "s/^/$UNEXPORTED /" > out/answer`,
    `(cd project && claude -p grouped; echo more) >> out/log 2>&1`,
    `{ echo start; claude -p braced; } > out/log 2>&1;`,
    `for n in 1 2; do claude -p "turn $n"; done > out/log`,
    `echo "said: $(claude -p inside)" >> out/log`,
    `claude -p one > out/one; claude -p two > out/two # both`,
    `true || echo no && claude -p mixed; echo $? > out/status`,
  ],
  "wrappers and scripts": [
    `/bin/sh -c 'cd project && ~/.local/bin/claude -p "nested"' >> out/log 2>&1`,
    `sh -c "\\$HOME/.local/bin/claude -p \\"twice quoted\\""`,
    `/usr/bin/env FOO=env nice -n 5 $HOME/.local/bin/claude -p wrapped`,
    `~/bin/report.sh weekly >> out/log 2>&1`,
    `cd bin && sh ./report.sh relative`,
    `. ./bin/report.sh`,
    `bin/no-shebang`,
    `~/bin/through ~/.local/bin/claude -p "own wrapper"`,
  ],
};

function furnish(box) {
  box.claude(TELLS_ALL);
  box.script(`${box.home}/.local/bin/claude`, `exec ${box.realClaude} "$@"`);
  box.write(`${box.home}/project/README`, "");
  box.write(`${box.home}/prompt.md`, "a prompt in a file\n");
  box.write(`${box.home}/vars`, "UNEXPORTED=kept\ngreet() { echo hello; }\n");
  box.script(`${box.home}/bin/report.sh`, 'claude -p "report $1"');
  box.script(`${box.home}/bin/through`, '"$@"');
  box.write(`${box.home}/bin/no-shebang`, "claude -p bare\n", 0o755);
  return { PATH: `${box.home}/.local/bin:${box.env.PATH}` };
}

/** All that firing a line does. */
async function effectsOf(box, line, options) {
  const out = `${box.home}/out`;
  Deno.mkdirSync(out);
  const { code, stdout, stderr } = await fire(box, line, options);
  // Claude's two streams are relayed apart, so under 2>&1 its stderr may come at another place.
  const linesOf = (text) =>
    text.split("\n").sort((a, b) => (a === "complaint") - (b === "complaint")).join("\n");
  const files = Object.fromEntries(
    namesIn(out).map((name) => [name, linesOf(box.read(`${out}/${name}`))]),
  );
  Deno.removeSync(out, { recursive: true });
  return { code, stdout: linesOf(stdout), stderr, files };
}

for (const [kind, commands] of Object.entries(SHAPES)) {
  e2e(`adopted lines with ${kind} do what they did, and nothing in an outage`, async (box) => {
    const env = furnish(box);
    const lines = commands.map((command) => `0 6 * * 1-5 ${command}`);
    const crontab = withCrontab(box, [`PATH=${env.PATH}`, ...lines]);
    const original = crontab.text();
    await adoptHere(box);
    const adopted = crontab.text().trimEnd().split("\n").slice(1);
    for (const [index, line] of adopted.entries()) {
      assert.ok(line.startsWith("0 6 * * 1-5 ") && !line.includes(".local/bin/claude "), line);
      const before = await effectsOf(box, lines[index], { env });
      assertHas(JSON.stringify(before), "FOO=");
      assert.deepEqual(await effectsOf(box, line, { env }), before, line);
    }
    assert.deepEqual(Object.values(await resultsIn(box)), lines.map(() => "ok"));

    assert.equal((await box.run(["--open", "3600", "maintenance"])).code, 0);
    const calls = box.calls.length;
    for (const [index, line] of adopted.entries()) {
      // The first shows that a guard which skips does what `true` does.
      const skips = index === 0
        ? line.replace(/--catch-up=\w+/, "--catch-up=0")
        : line.replace(`${guard(box)} --job`, "true --job");
      const { code, stdout, files } = await effectsOf(box, skips, { env });
      const written = Object.keys(files).filter((name) =>
        !/>> \S*log/.test(line) || name !== "log"
      );
      assert.deepEqual([code, stdout, written, box.calls.length], [0, "", [], calls], line);
    }
    assertHas(await adoptHere(box), "Nothing to adopt");
    await adoptHere(box, "--undo");
    assert.equal(crontab.text(), original);
  });
}

e2e("the job goes before the command, and the rest of the line stays", async (box) => {
  furnish(box);
  const real = `${box.home}/.local/bin/claude`;
  const crontab = withCrontab(box, [
    `*/30\t9-17 * * *  cd ~/project && ${real} -p "/triage ${real}" >> log 2>&1`,
    `@daily ~/bin/report.sh`,
    `@weekly ~/bin/report.sh # again`,
    `@reboot (claude -p "$(cat prompt.md)") >> log # Warm up`,
    `@hourly . ./vars; A=1 claude -p "$(cat todo.md)" >/dev/null 2>&1`,
  ]);
  assertHas(
    await adopt(box),
    "--job report --catch-up=23h59m",
    "- @daily ~/bin/report.sh",
    "Adopted 5 entries",
  );
  const job = (label, wait) => `${guard(box)} --job ${label} --catch-up=${wait} --`;
  const [first, ...rest] = crontab.text().split("\n");
  assert.equal(
    first,
    `*/30\t9-17 * * *  cd ~/project && ${job("triage", "15h29m")} ${
      shim(box)
    } -p "/triage ${real}" >> log 2>&1`,
  );
  assert.deepEqual(rest, [
    `@daily ${job("report", "23h59m")} ~/bin/report.sh`,
    `@weekly ${job("report-2", "6d23h59m")} ~/bin/report.sh # again`,
    `@reboot ${job("warm-up", "6h")} /bin/sh -c '(claude -p "$(cat prompt.md)")' >> log # Warm up`,
    `@hourly . ./vars; A=1 ${
      job("todo", "6h")
    } /bin/sh -c 'claude -p "$(cat todo.md)"' >/dev/null 2>&1`,
    "",
  ]);
});

e2e("a line that needs a shell inside its job keeps the crontab's shell", async (box) => {
  const env = furnish(box);
  const line = `0 6 * * * set -o pipefail; claude -p "\${BASH_VERSION:0:1}" |& cat &> out/log`;
  const crontab = withCrontab(box, ["SHELL=/bin/bash", line]);
  await adoptHere(box);
  const [adopted, options] = [crontab.text().split("\n")[1], { shell: "/bin/bash", env }];
  assertHas(adopted, "-- /bin/bash -c 'set -o pipefail;");
  assert.deepEqual(await effectsOf(box, adopted, options), await effectsOf(box, line, options));
}, needs("/bin/bash"));

e2e("lines that only mention claude are not touched", async (box) => {
  furnish(box);
  box.script(
    `${box.home}/bin/tidy.sh`,
    "# claude -p old\nrm -f ~/.claude/x\ncase $1 in claude) L=(claude x);; esac\ncat <<E\nclaude -p x\nE",
  );
  const crontab = withCrontab(box, [
    "MAILTO=claude@example.com",
    "# 0 1 * * * claude -p off",
    "0 1 * * * claude update",
    "@reboot claude remote-control",
    "@reboot tmux new -d claude",
    "@daily mkdir claude -p",
    `0 2 * * * echo "claude -p hi" | logger -t claude`,
    "0 3 * * * tar czf /tmp/claude ~/.claude ~/bin/report.sh",
    "0 4 * * * ~/bin/tidy.sh # not claude -p",
    "0 5 * * * flock /tmp/claude cp ~/bin/report.sh /tmp",
    "0 6 * * * ssh elsewhere claude -p hi",
    "0 7 * * * claude-quota-guard --job mine -- claude -p hi",
  ]);
  assertHas(await adoptHere(box), "Nothing to adopt");
  assert.deepEqual([crontab.calls.includes("-"), statOf(guard(box))], [false, undefined]);
});

e2e("what cannot be rewritten safely is left, with the reason", async (box) => {
  const reasons = {
    [`claude -p "for $(date +%F)"`]: "not closed",
    "nohup claude -p hi &": "with &",
    "tmux new -d 'claude -p hi'": "with tmux",
    [`claude -p ${"long".repeat(235)}`]: "990 bytes",
    [String.raw`claude -p "a\\"`]: "two backslashes",
  };
  const lines = Object.keys(reasons).map((command) => `0 6 * * * ${command}`);
  const crontab = withCrontab(box, [...lines, "SHELL=/usr/bin/fish", "@daily claude -p hi"]);
  const said = await adoptHere(box);
  for (const [index, reason] of Object.values(reasons).entries()) {
    assert.match(said, new RegExp(`line ${index + 1}: .*${reason}`));
  }
  assert.match(said, /line 7: .*fish/);
  assert.ok(!crontab.calls.includes("-"));
});

e2e("a script is never edited, and each line to change in it is named", async (box) => {
  furnish(box);
  const scripts = {
    "direct.sh": `#!/bin/sh\nset -e\n~/.local/bin/claude \\\n  -p hi\n`,
    "variable.sh": `#!/bin/bash\nBIN="$HOME/.local/bin/claude"\nout=$("$BIN" -p hi)\n`,
    "outer.sh": `#!/bin/sh\n"$(dirname "$0")/inner.sh"\n`,
    "inner.sh": `#!/bin/sh\n\n\nexport PATH=/opt/bin:$PATH\nclaude -p hi\n`,
    "fine.sh": `#!/bin/sh\n"\${CLAUDE:-/usr/bin/claude}" -p hi\nclaude -p hi\n`,
    "tool.py":
      `#!/usr/bin/env python3\nimport subprocess\nsubprocess.run(["/opt/x/claude", "-p", "hi"])\n`,
  };
  for (const [name, text] of Object.entries(scripts)) box.script(`${box.home}/s/${name}`, text);
  withCrontab(
    box,
    Object.keys(scripts).filter((name) => name !== "inner.sh").map((name) => `@daily ~/s/${name}`),
  );
  const said = await adoptHere(box);
  assertHas(said, "Adopted 5 entries", shim(box));
  assert.deepEqual(said.match(/Line \d+ of \S+/g), [
    "Line 3 of ~/s/direct.sh",
    "Line 2 of ~/s/variable.sh",
    "Line 5 of ~/s/inner.sh",
    "Line 3 of ~/s/tool.py",
  ]);
  for (const [name, text] of Object.entries(scripts)) {
    assert.equal(box.read(`${box.home}/s/${name}`), text);
  }
  assertHas(await adoptHere(box), "direct: Line 3");
});

e2e("a claude that only the entry could find is stored for the shim", async (box) => {
  const other = box.script(`${box.root}/other/claude`, "echo other");
  const crontab = withCrontab(box, [`0 6 * * * ${box.realClaude} -p a`, `0 7 * * * ${other} -p b`]);
  assertHas(await adopt(box), "not the claude that the shim would run");
  const [first, second] = crontab.text().split("\n");
  assertHas(first, shim(box));
  assert.deepEqual([(await fire(box, first)).code, box.calls.length], [0, 1]);
  assert.equal((await fire(box, second)).stdout, "other\n");
});

e2e("a home with a space and a quote in its name is no obstacle", async (box) => {
  box.env.HOME = box.home = `${box.root}/it's 100% home`;
  const env = furnish(box);
  const lines = [`"$HOME/.local/bin/claude" -p a | cat`, `sh -c '~/.local/bin/claude -p b'`]
    .map((command) => `0 6 * * * ${command}`);
  const crontab = withCrontab(box, lines);
  await adoptHere(box);
  for (const [index, line] of crontab.text().trimEnd().split("\n").entries()) {
    assertHas(line, "--job", "claude-quota-guard/bin/claude");
    assert.deepEqual(
      await effectsOf(box, line, { env }),
      await effectsOf(box, lines[index], { env }),
    );
  }
});
