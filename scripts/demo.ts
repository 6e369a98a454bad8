// Shows a limit pausing a long agent in its own worktree, and its work being reviewed. It runs in a
// scratch home, with a stand-in claude and a simulated clock.
// It exits 1 if the guard does anything else than what it shows.

import assert from "node:assert/strict";
import { styleText } from "node:util";
import { HOUR, MINUTE } from "../lib/base/clock.ts";
import { discard, readText } from "../lib/base/files.ts";
import { shellWord } from "../lib/base/text.ts";
import {
  ANSWER,
  installAgent,
  STEP_SECONDS,
  STEPS,
  WORK_FILE,
} from "./bench/replay/agent/setup.ts";
import { Clock } from "./bench/replay/clock.ts";
import { EXECUTABLE, ROOT } from "./run.ts";

const START = Date.UTC(2027, 0, 4, 2) / 1000;
const STEPS_BEFORE = 8;
const CUT = START + STEPS_BEFORE * STEP_SECONDS;
const RESET = START + 4 * HOUR;
const OPTIONS = ["--catch-up", "--worktree", "--check", `grep -q 'step ${STEPS}' ${WORK_FILE}`];
const JOB = ["--job", "nightly", ...OPTIONS, "--", "claude", "-p", "Upgrade the nine packages"];

const home = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "claude-quota-guard-demo-" }));
const checkout = `${home}/shop`;
const worktree = `${home}/.local/share/claude-quota-guard/worktrees/nightly`;
const clock = new Clock(`${home}/.claude/state`, START);
const over = new AbortController();
const alerts: string[] = [];
const webhook = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  alerts.push((await request.json()).text);
  return new Response("ok");
});

function scene(time: number, title: string): void {
  const heading = `== ${new Date(time * 1000).toISOString().slice(11, 16)} ${title}`;
  console.log(`\n${styleText("bold", heading)}`);
}

/** The guard's stderr is shown as it comes. */
function runGuard(args: string[], time: string): Promise<Deno.CommandOutput> {
  console.log(styleText("cyan", `$ claude-quota-guard ${args.map(shellWord).join(" ")}`));
  return new Deno.Command(EXECUTABLE, {
    args,
    cwd: checkout,
    clearEnv: true,
    env: {
      HOME: home,
      PATH: `${home}/bin:/usr/bin:/bin`,
      TMPDIR: home,
      TZ: "UTC",
      XDG_CACHE_HOME: `${ROOT}/.cache/bench`,
      CLAUDE_GUARD_NOW: time,
      CLAUDE_GUARD_WEBHOOK_URL: `http://127.0.0.1:${webhook.addr.port}/alerts`,
    },
    stdin: "null",
    stdout: "piped",
    signal: over.signal,
  }).spawn().output();
}

/** Runs the person's own shell code in their checkout, and gives what it printed. */
function shell(code: string): string {
  const env = { HOME: home, PATH: "/usr/bin:/bin" };
  const options = {
    args: ["-ec", code],
    cwd: checkout,
    clearEnv: true,
    env,
    stderr: "inherit" as const,
  };
  const { success, stdout } = new Deno.Command("/bin/sh", options).outputSync();
  assert.ok(success, code);
  return new TextDecoder().decode(stdout);
}

/** Shows what a command prints, which must have each of `parts`. */
async function showCommand(args: string[], time: number, parts: string[]): Promise<void> {
  const text = new TextDecoder().decode((await runGuard(args, `${time}`)).stdout);
  console.log(text.trimEnd());
  for (const part of parts) assert.ok(text.includes(part), `${args[0]} does not say ${part}`);
}

function showAlert(index: number, title: string): void {
  assert.equal(alerts.length, index + 1, "the count of alerts");
  console.log(styleText("yellow", alerts[index].replace(/^/gm, "  alert | ")));
  assert.ok(
    alerts[index].includes(`claude-quota-guard ${title}`),
    `The alert does not say ${title}`,
  );
}

/** Shows what the agent has left on disk, which must be its first `count` steps, once each. */
function showSteps(count: number): void {
  const steps = readText(`${worktree}/${WORK_FILE}`)?.match(/(?<=^step )\d+/gm) ?? [];
  console.log(`Steps on disk: ${steps.join(" ")}`);
  assert.deepEqual(steps, Array.from({ length: count }, (_, index) => String(index + 1)));
}

installAgent(`${home}/bin/claude`, home, [
  { trouble: "5-hour limit", start: CUT, end: RESET, reset: RESET, oldWording: false },
]);
Deno.mkdirSync(checkout);
shell(`git init -q -b main; git config user.name You; git config user.email you@example.com
  echo A shop > README; git add README; git commit -qm Start; echo unfinished >> README`);
scene(START, `A nightly agent starts on ${STEPS} steps, in a worktree of its own`);
const job = clock.follow((file) => runGuard(JOB, file));
try {
  await clock.run(CUT - MINUTE);

  scene(CUT, `The 5-hour limit cuts it off after step ${STEPS_BEFORE}, and the call waits`);
  await clock.run(CUT);
  showAlert(0, "circuit OPEN");
  showSteps(STEPS_BEFORE);
  await clock.run(RESET - MINUTE);

  scene(RESET, "The limit resets, and the same conversation is continued");
  await clock.run();
  showAlert(1, "circuit CLOSED");
  showSteps(STEPS);
  const { code, stdout: bytes } = await job;
  const stdout = new TextDecoder().decode(bytes);
  console.log(`${stdout}${styleText("dim", `(exit ${code})`)}`);
  assert.deepEqual({ code, stdout }, { code: 0, stdout: `${ANSWER}\n` });

  console.log("\nEvery step ran once, the caller got only the answer, and there were two alerts.");

  const morning = START + 6 * HOUR;
  scene(morning, "In the morning, the report");
  await showCommand(["report"], morning, [
    "1 commit to review",
    "nightly: 1 ok",
    ANSWER,
    "nightly waited",
  ]);

  scene(morning, "You accept its work");
  await showCommand(["review", "nightly", "--accept", "--yes"], morning, [
    "check passed",
    "Landed on main",
  ]);
  assert.equal(shell("git status --short; git ls-files"), ` M README\nREADME\n${WORK_FILE}\n`);
  console.log("\nThe work is on main, and your unfinished edit of the README is as you left it.");
} finally {
  over.abort();
  await Promise.all([job, webhook.shutdown()]);
  discard(home);
}
