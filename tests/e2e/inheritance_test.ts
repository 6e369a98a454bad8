// A call or a job's command starts as it would without the guard.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { assertHas, e2e, EXECUTABLE, isPacked } from "../support/sandbox.ts";

const linux = { ignore: Deno.build.os !== "linux" };

/** Runs bash code three times, with $RUN as nothing, a job, and a call, and gives what all print. */
async function sameEveryWay(box, program, code) {
  const ways = [program, `${EXECUTABLE} --job j -- ${program}`, `${EXECUTABLE} claude`];
  const printed = [];
  for (const RUN of ways) {
    const env = RUN.endsWith("claude") ? { RUN, CLAUDE_REAL_BIN: program } : { RUN };
    const { bytes } = await box.launch(["bash", "-c", code], { env }).done;
    printed.push(Buffer.from(bytes).toString("latin1"));
  }
  assert.deepEqual(printed.slice(1), [printed[0], printed[0]]);
  return printed[0];
}

e2e("exported functions and oddly named variables arrive, whatever their size", async (box) => {
  const code = `f() { echo "it's f"; }; export -f f; big=$(head -c 120000 /dev/zero | tr '\\0' x)
    env a.b=1 'c d=e=f' 1st=2 BIG="$big" MORE="$big" $RUN -c 'f; echo \${#BIG}; printenv a.b "c d" 1st'`;
  assert.equal(await sameEveryWay(box, "/bin/bash", code), "it's f\n120000\n1\ne=f\n2\n");
}, linux);

e2e("no shell of ours adds or changes a variable", async (box) => {
  for (const change of ["-u PWD -u SHLVL -u OLDPWD", "PWD=/stale IFS=: OLDPWD=/gone"]) {
    await sameEveryWay(
      box,
      "/usr/bin/env",
      `env ${change} $RUN | grep -vE '^(CLAUDE|RUN=|PATH=|_=)' | sort`,
    );
  }
}, linux);

e2e("arguments keep their carriage returns", async (box) => {
  const code = `$RUN '[%s]' $'a\\r' $'\\r\\r' '' $'b\\r\\n' c.`;
  assert.equal(await sameEveryWay(box, "/usr/bin/printf", code), "[a\r][\r\r][][b\r\n][c.]");
});

e2e("an argument keeps bytes that are not UTF-8", async (box) => {
  const code = `$RUN '[%s]' $'caf\\xe9\\r' '\\n' $'\\xef\\xbf\\xbd\\n' $'\\xed\\xa0\\x8077'`;
  assertHas(await sameEveryWay(box, "/usr/bin/printf", code), "[caf\xe9\r][\\n]");
}, { ignore: linux.ignore || !isPacked() });

e2e("bytes that are not UTF-8 in variables and the folder stop nothing", async (box) => {
  const names = "PATH TERM ANTHROPIC_MODEL NODE_OPTIONS OTHER";
  const code = `mkdir -p $'caf\\xe9'; cd $'caf\\xe9'; export PATH=$PATH:$'/\\xff'
    for name in ${names.slice(5)}; do export $name=$'\\xff\\n'; done
    $RUN -c 'echo "\${PATH##*:}"; printenv ${names.slice(5)}; pwd -P' 2>&1`;
  assertHas(await sameEveryWay(box, "/bin/bash", code), "/\xff\n\xff\n\n", "caf\xe9\n");
  const { stdout } = await box.shell(`folder=$(printf 'caf\\351'); cd "$folder"
    echo 'echo found' > job; chmod +x job; "$GUARD" --job j -- ./job`);
  assert.equal(stdout, "found\n");
}, linux);

e2e("a program runs in a folder that has been deleted, and not in another", async (box) => {
  const code = `mkdir gone; cd gone; rmdir ../gone; $RUN -c 'echo ran; ls; touch x || echo gone'`;
  assert.equal(await sameEveryWay(box, "/bin/sh", code), "ran\ngone\n");
  assert.deepEqual([box.alerts, namesIn(box.work)], [[], []]);
});

e2e("a job that deletes its own folder still goes on to --then", async (box) => {
  const { stdout } = await box.job("j", 'rmdir "$PWD"', ["--then", "echo then"]);
  assert.deepEqual([stdout, box.alerts], ["then\n", []]);
});

e2e("the limit on open files and the ignored signals are the caller's", async (box) => {
  const code = `ulimit -Sn 200; trap '' HUP INT QUIT TERM USR1 USR2
    $RUN -c 'ulimit -Sn; for s in HUP INT QUIT TERM USR1 USR2; do kill -$s $$; done; echo alive'`;
  assert.equal(await sameEveryWay(box, "/bin/sh", code), "200\nalive\n");
});

e2e("with 2>&1 a job's lines stay in order, and without it they stay apart", async (box) => {
  const job = `"$GUARD" --job j -- sh -c 'for n in $(seq 200); do echo $n; echo e$n >&2; done'`;
  const lines = Array.from({ length: 200 }, (_, n) => `${n + 1}\ne${n + 1}\n`).join("");
  assert.equal((await box.shell(`${job} 2>&1`)).stdout, lines);
  assert.equal((await box.shell(`${job} >log 2>&1; cat log`)).stdout, lines);
  assert.doesNotMatch((await box.shell(job)).stdout, /e/);
});

e2e("a script that cannot start is told of with the likely cause", async (box) => {
  box.script("crlf", "#!/bin/sh\r\necho hi\r\n");
  const { code, stderr } = await box.run(["--job", "j", "--", "./crlf"]);
  // Shells differ.
  assert.ok([126, 127].includes(code));
  assertHas(stderr, "CRLF");
});

e2e("a path with .. after a link means what it means to the system", async (box) => {
  box.write("far/T.md", "- [ ] far\n");
  box.write("T.md", "- [ ] near\n");
  await box.shell("mkdir far/inner; ln -s far/inner link");
  await box.job("j", "true", ["--tasks", "link/../T.md"]);
  assert.deepEqual([box.read("far/T.md"), box.read("T.md")], ["- [x] far\n", "- [ ] near\n"]);
});
