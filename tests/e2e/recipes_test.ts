// Runs the guide's recipes as they are printed, after an install, and on the real clock.

import assert from "node:assert/strict";
import { ROOT } from "../../scripts/run.ts";
import { fakeCrontab, fakeUsualScheduler } from "../schedule/fakes.ts";
import { resultsIn } from "../schedule/here.ts";
import { AGENT, untilState } from "../support/agent.ts";
import { DAY, failure, HOUR, streamed } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

/** The shell blocks under each heading. */
const RECIPES = new Map(
  Deno.readTextFileSync(`${ROOT}/docs/guide/6-recipes.md`).split(/^## /m).slice(1).map((part) => [
    part.split("\n")[0],
    [...part.matchAll(/^```sh\n(.*?)^```/gms)].map(([, code]) => code),
  ]),
);

const TYPE_YES = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv("/bin/sh", ["sh", "-ec", sys.argv[1]])
os.write(terminal, b"y\\n" * sys.argv[1].count("guard schedule"))
try:
    while data := os.read(terminal, 4096): os.write(1, data)
except OSError: pass
# bash, which is a Mac's sh, becomes its last command, and so dies by the same signal.
code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit(128 - code if code < 0 else code)`;

const PROJECT = `git config --global user.name Me; git config --global user.email me@example.com
git init -q --bare -b main ../origin; git clone -q ../origin .; git checkout -qB main
mkdir docs; touch docs/a.md docs/b.md "docs/c d.md"
git add -A; git commit -qm "Add the pages"; git push -qu origin HEAD`;

const tested = [];

/** `body` gets a function for each block after the first, which pastes it into a terminal. */
function recipe(heading, behaviour, body) {
  tested.push(heading);
  e2e(`${heading.toLowerCase()} ${behaviour}`, async (box) => {
    box.now = undefined;
    box.env.PATH = `${box.home}/.local/bin:${box.env.PATH}`;
    box.env.GIT_PAGER = "cat";
    fakeUsualScheduler(box);
    const setUp = await box.shell(`set -e; ${PROJECT}`);
    assert.equal(setUp.code, 0, setUp.stderr);
    assert.equal((await runHere(box, ["install", "--yes"])).code, 0);
    const [schedule, ...blocks] = RECIPES.get(heading).map((block) => async (expected = 0) => {
      const { code, stdout } = await box.launch(["python3", "-c", TYPE_YES, block]).done;
      assert.equal(code, expected, stdout);
      return stdout;
    });
    // Before the entry copies the PATH.
    box.script(`${box.root}/bin/mail`, `cat >> ${box.root}/mailed`);
    box.script(`${box.root}/bin/npm`, "[ ! -f broken ]");
    await schedule();
    await body(box, ...blocks);
  });
}

const pushed = async (box) => (await box.shell("git -C ../origin log --format=%s")).stdout;

tested.push("Going on after a limit");
e2e("going on after a limit waits for it, and continues the desk's conversation", async (box) => {
  const crontab = fakeCrontab(box);
  box.env.PATH = `${box.home}/.local/bin:${box.env.PATH}`;
  box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\n`, 0o600);
  await runHere(box, ["install", "--yes", "--scheduler", "cron"]);
  const id = crypto.randomUUID();
  box.write(`${box.home}/.claude/projects/${box.work.replace(/\W|_/g, "-")}/${id}.jsonl`, "{}\n");
  await box.run(["--open", "3600", "limit"]);
  const [block] = RECIPES.get("Going on after a limit");
  await box.launch(["python3", "-c", TYPE_YES, block.replace("--at", "--scheduler cron --at")])
    .done;
  await untilState(box, "waiting");
  await box.run(["--reset"]);
  await until(() => !crontab.text().includes("go-on"));
  assertHas(box.calls.at(-1).args.join(" "), `--resume ${id} -p Go on`);
  assert.ok(box.titles.includes("job go-on RESULT"));
});

recipe("A nightly report", "is mailed after a good run only", async (box, run) => {
  box.claude("grep -o 'Add the pages'");
  assertHas(await run(), "Add the pages");
  box.claude(failure("Error: Reached max turns (2)"));
  await run(1);
  assert.equal(box.read(`${box.root}/mailed`), "Add the pages\n");
});

recipe("A pipeline", "waits out a limit in its second call, and plans once", async (box, run) => {
  box.claude(
    `case "$*" in *"Plan one"*) (${AGENT}) >&2; echo "the plan"; touch limit; exit ;; esac\n${AGENT}`,
    "[ ! -f $HOME/.local/share/claude-quota-guard/worktrees/improve/limit ] && echo OK",
  );
  const running = run();
  await untilState(box, "waiting");
  // The stand-in's switch lies in the repository, which nobody may change during the wait.
  box.claude(AGENT.replace("[ -f limit ]", "false"), "echo OK");
  await box.run(["recover"]);
  await running;
  const [plan, first, second, ...more] = box.calls.filter(({ args }) => args.includes("-p"));
  assertHas(plan.args.join(" "), "Plan one");
  assertHas(first.args.join(" "), "Carry out this plan: the plan");
  assert.deepEqual([second.args.includes("--resume"), more], [true, []]);
  assert.equal(await pushed(box), "Work of job improve\nAdd the pages\n");
});

recipe("A pull request", "is opened once, and anew after it is squashed", async (box, run) => {
  const open = `${box.root}/open`;
  box.script(
    `${box.root}/bin/gh`,
    `if [ "$2" = list ]; then cat ${open} || :; else echo PR >> ${open}; fi`,
  );
  const proposed = async () => (await box.shell("git -C ../origin show guard/deps:lock")).stdout;
  await run();
  assert.equal(box.read(open), undefined);
  box.claude("echo update >> lock; echo Done");
  await run();
  await run();
  assert.deepEqual([box.read(open), await proposed()], ["PR\n", "update\nupdate\n"]);

  await box.shell(`git merge --squash guard/deps; git commit -m Squashed; git push; rm ${open}`);
  await run();
  assert.deepEqual([box.read(open), await proposed()], ["PR\n", "update\n".repeat(3)]);
});

recipe("An endless loop", "pushes its work until it is stopped", async (box, run, end) => {
  box.claude("git commit -q --allow-empty -m Fix; echo Done");
  const [running, before] = [run(143), box.alerts.length];
  await until(async () => (await pushed(box)).startsWith("Fix"));
  await end();
  await running;
  const [{ state, last_result }] = (await viewHere(box, "status")).jobs;
  assert.deepEqual([state, last_result, box.alerts.slice(before)], ["paused", "stopped", []]);
});

recipe("A fan-out", "reads each page once, on one budget", async (box, run) => {
  // Each call stays until all three are at work.
  box.claude(`touch ../at-work.$$
    while [ "$(ls ../at-work.* | wc -l)" -lt 3 ] && [ -d docs ]; do sleep 0.05; done; echo Done`);
  await run();
  const values = (flag) =>
    box.calls.flatMap(({ args }) => args.includes(flag) ? args[args.indexOf(flag) + 1] : []);
  assert.deepEqual(
    values("-p").sort(),
    ["a", "b", "c d"].map((name) => `Proofread docs/${name}.md in place`),
  );
  const shares = values("--max-budget-usd").map(Number);
  assert.ok(shares.length === 3 && shares.reduce((a, b) => a + b) <= 4.001, `${shares}`);
});

recipe("A polling job", "reviews each pull request once", async (box, run) => {
  box.script(`${box.root}/bin/gh`, '[ "$2" = list ] && echo 7 || echo "diff of $3"');
  box.claude("echo Review of the; cat");
  await run();
  await run();
  assert.equal(box.read("reviews/7.md"), "Review of the\ndiff of 7\n");
  assert.equal(box.calls.filter(({ args }) => args.includes("-p")).length, 1);
});

recipe("A chain", "runs the second job after a good run of the first", async (box, run) => {
  const prompts = () => box.calls.flatMap(({ args }) => args.filter((word) => / /.test(word)));
  await run();
  assert.deepEqual(prompts(), ["Replace one deprecated call", "Bring the changelog up to date"]);
  assert.deepEqual(Object.values(await resultsIn(box)), ["ok", "ok"]);
  box.claude(failure("Error: Reached max turns (2)"));
  await run(1);
  assert.deepEqual(prompts().slice(2), ["Replace one deprecated call"]);
});

recipe("A backlog", "ticks what is done, and keeps a task that has asked", async (box, run) => {
  const now = Math.round(Date.now() / 1000);
  const unifiedWindows = {
    five_hour: { utilization: 0.1, resetsAt: now + HOUR },
    seven_day: { utilization: 0.1, resetsAt: now + DAY },
  };
  box.claude(
    `case $CLAUDE_GUARD_TASK in *replied*) ;; Remove*) claude-quota-guard ask "Sure?" ;; esac
    echo "$CLAUDE_GUARD_TASK" >> notes; echo Done`,
    streamed({}, {
      type: "rate_limit_event",
      rate_limit_info: { status: "allowed", unifiedWindows },
    }),
  );
  assertHas(await run(), "backlog has 1 commit", "Sure?");
  assert.match(box.read("TODO.md"), /^- \[x\] Fix.*\n- \[ \] Remove/);
  await box.run(["answer", "1", "Yes"]);
  await run();
  assert.doesNotMatch(box.read("TODO.md"), /\[ \]/);
});

Deno.test("every recipe in the guide has its test", () => {
  assert.deepEqual([...RECIPES.keys()], tested);
});
