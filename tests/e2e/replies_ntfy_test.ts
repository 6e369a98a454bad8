import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { isLocked } from "../../lib/base/lock.ts";
import { handleReplies } from "../../lib/tick/replies.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { untilState, viewOf } from "../support/agent.ts";
import { inProcess } from "../support/in_process.ts";
import { conversations, endLimit, fireLine, meetLimit } from "../support/limit.ts";
import { NEEDS_NTFY, startNtfy } from "../support/ntfy.ts";
import { DAY, HOUR, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, repeat, Sandbox, until } from "../support/sandbox.ts";
import { jobsHere, runHere } from "../support/subcommands.ts";

function withNtfy(name, body, options) {
  e2e(name, async (box) => {
    const ntfy = await startNtfy(box, options);
    // A job that a reply starts has only the config.
    const webhook = `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\nwebhook_kind = "ntfy"`;
    box.write(box.configFile, `${webhook}\nreplies = true\n`, 0o600);
    const last = async () => (await ntfy.messages()).at(-1);
    const titles = async () => (await ntfy.messages()).map(({ title }) => title);
    await body(box, { ...ntfy, last, titles });
  }, NEEDS_NTFY);
}

const labelsOf = ({ actions = [] }) => actions.map(({ label }) => label);

async function tick(box) {
  const { code, stderr } = await box.run(["tick"]);
  assert.deepEqual([code, stderr], [0, ""]);
}

/** For a tick that starts no job. */
async function tickHere(box) {
  const { code, stderr } = await runHere(box, ["tick"]);
  assert.deepEqual([code, stderr], [0, ""]);
}

async function jobOf(box, label) {
  return JSON.parse((await box.run(["jobs", "--json"])).stdout).jobs.find((job) =>
    job.label === label
  );
}

withNtfy("the first press answers, and the task that asked starts at once", async (box, ntfy) => {
  box.write("TODO.md", "- [ ] Tidy the tables\n");
  const code = `case $CLAUDE_GUARD_TASK in *replied*) echo "$CLAUDE_GUARD_TASK" >> done;;
    *) claude-quota-guard ask --choice Keep --choice 'Archive, "½"; =?UTF-8?B?Ig==?=' 'Old orders?';; esac`;
  await box.job("db", code, ["--tasks", "TODO.md"]);
  const question = await ntfy.last();
  const [keep, archive] = labelsOf(question);
  assert.deepEqual([keep, archive], ["Keep", 'Archive, "½"; =?UTF-8?B?Ig==?=']);
  assert.doesNotMatch(JSON.stringify(question.actions), /alerts|orders/);

  for (const label of [archive, keep, archive]) await ntfy.press(question, label);
  await tick(box);
  await until(() => box.read("TODO.md").includes("[x]"));
  await tick(box);
  assert.deepEqual(box.read("done").match(/replied: .*/g), [`replied: ${archive}`]);
  assert.deepEqual(await ntfy.titles(), [
    "db asks: Old orders?",
    `Answered question 1: ${archive}`,
  ]);
  assertHas((await ntfy.last()).message, "The task that asked runs now.");
});

withNtfy("an answer that comes during a run starts its job after that run", async (box, ntfy) => {
  box.write("TODO.md", "- [ ] Ask\n- [ ] Slow\n");
  const code = `case $CLAUDE_GUARD_TASK in *replied*) ;; Ask) claude-quota-guard ask Sure?;;
    *) touch started; while [ -f started ]; do sleep 0.05; done;; esac`;
  const running = box.job("j", code, ["--tasks", "TODO.md"]);
  await until(() => box.read("started") !== undefined);
  await ntfy.press(await ntfy.last(), "Yes");
  await tick(box);
  assertHas((await ntfy.last()).message, "after the run that is under way");
  Deno.removeSync(box.path("started"));
  await running;
  await tick(box);
  await until(() => box.read("TODO.md") === "- [x] Ask\n- [x] Slow\n");
});

/** Has a task ask, stops Claude by hand, and then presses Yes. */
async function answerDuringStop(box, ntfy) {
  box.write("TODO.md", "- [ ] Ask\n");
  const code =
    `case $CLAUDE_GUARD_TASK in Ask) claude-quota-guard ask Sure?;; *) echo >> starts;; esac`;
  await box.job("j", code, ["--tasks", "TODO.md"]);
  await ntfy.press(await ntfy.last(), "Yes");
  await box.run(["--open", "3600", "stop"]);
  await tick(box);
}

withNtfy("an answer that comes while Claude is stopped starts its job later", async (box, ntfy) => {
  await answerDuringStop(box, ntfy);
  assertHas((await ntfy.last()).message, "The task that asked runs once Claude works.");
  await box.run(["--reset"]);
  await tick(box);
  await until(() => box.read("TODO.md") === "- [x] Ask\n");
});

withNtfy(
  "a tick that could not forget a reply's start leaves it to a later one",
  async (box, ntfy) => {
    await answerDuringStop(box, ntfy);
    await box.run(["--reset"]);
    {
      using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
      db.exec("BEGIN IMMEDIATE");
      await repeat(2, () => box.run(["tick"]));
      assert.equal(box.read("starts"), undefined);
    }
    await tick(box);
    await until(() => box.read("starts") === "\n");
  },
);

withNtfy(
  "an answer for a parked run starts it once, with its cut task first",
  async (box, ntfy) => {
    const crontab = fakeCrontab(box);
    box.write("TODO.md", "- [ ] Ask\n- [ ] Cut\n");
    meetLimit(box);
    const code =
      `case $CLAUDE_GUARD_TASK in Ask) claude-quota-guard ask Sure?;; *) claude -p hi;; esac`;
    const flags = ["--cron", "0 3 * * *", "--tasks", "TODO.md"];
    await schedule(box, "cron", { label: "j", flags, command: ["sh", "-c", code] });
    const job = fireLine(box, crontab.text());
    await untilState(box, "waiting");
    job.kill("SIGKILL");
    await untilState(box, "parked");
    await ntfy.press((await ntfy.messages()).find(({ actions }) => actions), "Yes");
    await endLimit(box);
    await tick(box);
    await until(() => !box.read("TODO.md").includes("[ ]"));
    await until(async () => (await jobOf(box, "j")).last_result === "ok");
    await tick(box);
    const { runs_skipped } = (await viewOf(box, "history")).totals;
    assert.deepEqual([conversations(box), runs_skipped], ["aab", 0]);
  },
);

withNtfy("Resume ends the hold that it was sent for, and no later one", async (box, ntfy) => {
  const fire = () => box.job("j", "exit 1", ["--on-streak=hold", "--degrade-after=1"]);
  await fire();
  const first = await ntfy.last();
  await runHere(box, ["resume", "j"]);
  box.now += 60;
  await fire();
  const second = await ntfy.last();
  assert.deepEqual(labelsOf(second), ["Resume"]);
  await ntfy.press(first, "Resume");
  await tickHere(box);
  assert.equal((await jobsHere(box))[0].state, "held");
  await ntfy.press(second, "Resume");
  await tick(box);
  assert.deepEqual([(await jobsHere(box))[0].state, (await ntfy.last()).title], [
    "idle",
    "j is resumed",
  ]);
  assert.doesNotMatch(box.read("ASK.md"), /\[ \]/);
});

withNtfy("Run again tells how the run went, and Pause pauses", async (box, ntfy) => {
  async function pressAndHear(label, title) {
    const known = (await ntfy.messages()).length;
    await ntfy.press((await ntfy.messages()).findLast(({ actions }) => actions), label);
    await tick(box);
    await until(async () => (await ntfy.titles()).slice(known).includes(title));
    await until(() => !isLocked(box.paths.lock("job-j")));
  }
  const fire = () => box.job("j", "test -f mended");
  await fire();
  assert.deepEqual(labelsOf(await ntfy.last()), ["Run again", "Pause"]);
  await pressAndHear("Run again", "j failed: exit 1");
  box.write("mended", "");
  await pressAndHear("Run again", "j works again");
  Deno.removeSync(box.path("mended"));
  assert.equal((await fire()).code, 1);
  await pressAndHear("Pause", "j is paused");
  assertHas((await fire()).stderr, "reason=paused");
});

withNtfy(
  "text and bad tokens do nothing, and a late press hears what stands",
  async (box, ntfy) => {
    await runHere(box, ["ask", "Old?"]);
    const old = await ntfy.last();
    await repeat(15, () => (box.now += 11.5 * HOUR, inProcess(box, handleReplies)));
    await runHere(box, ["ask", "Overtaken?"]);
    const overtaken = await ntfy.last();
    await runHere(box, ["answer", "2", "By hand"]);
    await box.job("j", "false");
    const recovered = await ntfy.last();
    await box.job("j", "true");
    await runHere(box, ["ask", "Open?"]);
    const [{ url, body: token }] = (await ntfy.last()).actions;
    const [before, titles] = [box.read("ASK.md"), await ntfy.titles()];

    await ntfy.press(old, "Yes");
    await ntfy.press(overtaken, "Yes");
    await ntfy.press(recovered, "Pause");
    for (const body of ["Yes", "answer 3 Yes", `${token} x`, token.slice(1), "0".repeat(20), "{"]) {
      await (await fetch(url, { method: "POST", body })).text();
    }
    await tickHere(box);
    assert.equal(box.read("ASK.md"), before);
    assert.deepEqual((await ntfy.titles()).slice(titles.length), [
      'Nothing changed: the answer to question 2 stays "By hand"',
      "Nothing changed: j works again",
    ]);
    assert.equal((await jobsHere(box))[0].state, "idle");
  },
);

withNtfy("two machines on one topic leave each other's tokens alone", async (box, ntfy) => {
  await using other = new Sandbox();
  for (const name of ["URL", "KIND"]) {
    other.env[`CLAUDE_GUARD_WEBHOOK_${name}`] = box.env[`CLAUDE_GUARD_WEBHOOK_${name}`];
  }
  other.env.CLAUDE_GUARD_REPLIES = "true";
  for (const [machine, label] of [[box, "Yes"], [other, "No"]]) {
    await runHere(machine, ["ask", "Go?"]);
    await ntfy.press(await ntfy.last(), label);
  }
  await tickHere(box);
  await tickHere(other);
  assert.deepEqual([box, other].map((it) => it.read("ASK.md").match(/^ +Answer: .*/gm)), [
    ["  Answer: Yes"],
    ["  Answer: No"],
  ]);
});

withNtfy("after a sleep of over 12 hours, what is open is asked again once", async (box, ntfy) => {
  await runHere(box, ["ask", "Open?"]);
  await runHere(box, ["ask", "Pressed?"]);
  box.now += 11 * HOUR;
  await tickHere(box);
  await ntfy.press(await ntfy.last(), "No");
  box.now += DAY / 2 + 60;
  await repeat(2, () => tickHere(box));
  assert.deepEqual((await ntfy.titles()).slice(2), [
    "Answered question 2: No",
    "Someone asks: Open?",
  ]);
  await ntfy.press(await ntfy.last(), "Yes");
  await tickHere(box);
  assertHas(box.read("ASK.md"), "Answer: Yes");
});

withNtfy("an alert with buttons goes by the webhook as well as the script", async (box, ntfy) => {
  box.script(`${box.home}/.discord/notify.sh`, `echo "$2" >> ${box.path("told")}`);
  await box.run(["ask", "Go?"]);
  box.claude(WEEKLY_LIMIT);
  await box.call();
  const messages = await ntfy.messages();
  assert.deepEqual(messages.map(labelsOf), [["Yes", "No"]]);
  assertHas(box.read("told"), "Go?", "claude-quota-guard answer 1", "Weekly limit");
  assert.ok(!box.read("told").includes(messages[0].actions[0].body));
});

withNtfy("with replies off, there are no buttons, and earlier ones are dead", async (box, ntfy) => {
  await runHere(box, ["ask", "Before?"]);
  await ntfy.press(await ntfy.last(), "Yes");
  Deno.removeSync(box.configFile);
  await runHere(box, ["ask", "After?"]);
  await tickHere(box);
  assert.deepEqual(labelsOf(await ntfy.last()), []);
  assert.doesNotMatch(box.read("ASK.md"), /Answer: Yes/);
});

withNtfy("a press behind a flood is reached over the next ticks", async (box, ntfy) => {
  await runHere(box, ["ask", "Go?"]);
  const question = await ntfy.last();
  const flood = { method: "POST", body: "<".repeat(4000) };
  await repeat(250, async () => await (await fetch(question.actions[0].url, flood)).text());
  await ntfy.press(question, "Yes");
  await tickHere(box);
  assert.doesNotMatch(box.read("ASK.md"), /Answer: Yes/);
  await tickHere(box);
  assertHas(box.read("ASK.md"), "Answer: Yes");
});

withNtfy(
  "test-alert says what a protected server must allow, and sees a press",
  async (box, ntfy) => {
    const refused = await box.run(["test-alert"]);
    assert.equal(refused.code, 1);
    const [everyone, user] = [...refused.stdout.matchAll(/ntfy (access \S+ \S+ [\w-]+)/g)]
      .map(([, words]) => words.replace("USER", "me").split(" "));
    assertHas((await runHere(box, ["health"])).stdout, "does not let us read the replies");
    await ntfy.admin(...user);
    assertHas((await box.run(["test-alert"])).stdout, "delivered", "refuses a press");
    await ntfy.admin(...everyone);

    const testing = box.run(["test-alert"]);
    await until(async () => (await ntfy.last()).actions);
    assert.doesNotMatch(JSON.stringify((await ntfy.last()).actions), /password|me:|alerts|headers/);
    assert.equal(await ntfy.press(await ntfy.last(), "Press me"), 200);
    const { code, stdout } = await testing;
    assert.deepEqual([code, stdout], [
      0,
      "webhook (ntfy): delivered\nreplies: the press came back\n",
    ]);

    await runHere(box, ["ask", "Go?"]);
    await ntfy.press(await ntfy.last(), "No");
    await tickHere(box);
    assertHas(box.read("ASK.md"), "Answer: No");
  },
  { guarded: true },
);

withNtfy("test-alert says when no press came, and tick confirms a later one", async (box, ntfy) => {
  const clock = box.write(`${box.dataDir}/clock`, `${box.now}`);
  const testing = box.start(["test-alert"], { env: { CLAUDE_GUARD_NOW: clock } });
  await until(() => box.read(`${clock}.${testing.pid}`));
  box.write(clock, `${box.now += 60}`);
  assertHas((await testing.done).stdout, "no press came back");
  await ntfy.press(await ntfy.last(), "Press me");
  await tickHere(box);
  assert.equal((await ntfy.last()).title, "Your press came back");
});

for (
  const [what, answer] of [
    ["never answers", (box) => box.webhook.hang()],
    ["fails", () => new Response("", { status: 502 })],
    ["never stops sending", () => {
      const pull = (stream) => stream.enqueue(new TextEncoder().encode("{x\n".repeat(9999)));
      return new Response(new ReadableStream({ pull }));
    }],
  ]
) {
  e2e(`a reply topic that ${what} stops none of a tick's other work`, async (box) => {
    Object.assign(box.env, {
      CLAUDE_GUARD_WEBHOOK_KIND: "ntfy",
      CLAUDE_GUARD_REPLIES: "true",
      CLAUDE_GUARD_HEARTBEAT_URL: `${box.webhook.origin}/ping`,
    });
    box.webhook.answer = ({ method }) => method === "GET" ? answer(box) : new Response("ok");
    await runHere(box, ["ask", "Go?"]);
    await tick(box);
    const methods = box.webhook.requests.map(({ method }) => method);
    assert.deepEqual(methods, ["POST", "GET", "POST"]);
    assert.equal(box.webhook.requests[2].url.pathname, "/ping");
  });
}
