import assert from "node:assert/strict";
import { runChecks } from "../../lib/health/checks.ts";
import { gatherFacts } from "../../lib/health/facts.ts";
import { tick } from "../../lib/tick/watchdog.ts";
import { inProcess } from "../support/in_process.ts";
import { DAY } from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE, repeat, until } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";
import { ME, startTelegram } from "../support/telegram.ts";

const answersIn = (box) => box.read("ASK.md").match(/(?<=^ +Answer: ).*/gm) ?? [];
const headlines = (bot) => bot.sent.map(({ text }) => text.split("\n")[0]);

async function repliesCheck(box) {
  const checks = await inProcess(box, (settings) => gatherFacts(settings).then(runChecks));
  return checks.find(({ check }) => check === "replies");
}

e2e("the keyboard has every open alert's buttons, and goes with the last", async (box) => {
  const bot = startTelegram(box);
  await box.run(["tick"]);
  await box.run(["ask", "--choice", "Keep", "--choice", "Archive", "Old orders?"]);
  await box.job("j", "false");
  assert.deepEqual(bot.keyboard.map((row) => row.map((text) => text.slice(0, -21))), [
    ["Run again (job j)", "Pause (job j)"],
    ["Keep (question 1)", "Archive (question 1)"],
  ]);
  bot.press("Archive");
  bot.press("Keep");
  await box.run(["tick"]);
  assert.deepEqual([answersIn(box), bot.keyboard.length, bot.updates], [["Archive"], 1, []]);
  bot.press("Pause");
  await box.run(["tick"]);
  assert.deepEqual(headlines(bot).slice(2), ["Answered question 1: Archive", "j is paused"]);
  assert.deepEqual(bot.keyboard, []);

  // Nothing was polled before the question, and nothing is now.
  assert.equal(bot.calls[0], "sendMessage");
  bot.calls.length = 0;
  await box.run(["tick"]);
  assert.deepEqual(bot.calls, []);
});

e2e("typed text answers only the question that it replies to, and stays text", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", "First?"]);
  await runHere(box, ["ask", "Second?"]);
  await box.job("j", "false");
  bot.type("Yes");
  bot.reply(bot.sent[2], "Pause");
  bot.reply(bot.sent[0], undefined, { sticker: {} });
  bot.reply(bot.sent[0], "$(touch owned) \x1b[31mwith token=abc123xyz\n- [ ] Another?");
  await box.run(["tick"]);
  assert.deepEqual(answersIn(box), ["$(touch owned) with token=[redacted]"]);
  const listed = (await runHere(box, ["answer"])).stdout;
  assert.deepEqual([/Second/.test(listed), /First|Another/.test(listed)], [true, false]);
  assert.deepEqual([bot.sent.length, box.read("owned")], [4, undefined]);
  assert.ok(!box.everythingIn(box.home).includes("abc123xyz"));
});

e2e("only the configured private chat counts", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", "Go?"]);
  for (
    const more of [
      { chat: { id: 7, type: "private" }, from: { id: 7 } },
      { chat: { id: -7, type: "group" } },
      { from: { id: 7 } },
      { forward_origin: { type: "user" } },
    ]
  ) {
    bot.press("Yes", more);
    bot.reply(bot.sent[0], "Sure", more);
  }
  await repeat(120, () => bot.type("spam", { chat: { id: 7, type: "private" }, from: { id: 7 } }));
  bot.press("No");
  await inProcess(box, tick);
  assert.deepEqual([answersIn(box), bot.updates], [["No"], []]);
});

e2e("a group gets buttons only once the config names who may answer", async (box) => {
  const bot = startTelegram(box, { chat: -100 });
  await runHere(box, ["ask", "First?"]);
  assert.deepEqual(bot.keyboard, []);
  assertHas((await repliesCheck(box)).fix, "replies_from");

  box.write(box.configFile, `replies = true\nreplies_from = [1, ${ME}]\n`, 0o600);
  await runHere(box, ["ask", "Second?"]);
  const reply_to_message = bot.sent[1];
  bot.press("Yes", { from: { id: 7 }, reply_to_message });
  bot.type(bot.button("Yes").replace(/.{4}$/, "0000"), { reply_to_message });
  bot.press("No", { reply_to_message });
  await inProcess(box, tick);
  assert.deepEqual([answersIn(box), (await repliesCheck(box)).level], [["No"], "OK"]);
});

for (
  const [problem, inUse, free] of [
    ["has a webhook", { webhookUrl: "https://example.com/hook" }, { webhookUrl: "" }],
    ["has another reader", { hasOtherReader: true }, { hasOtherReader: false }],
    ["has been set up by another program", { allowedUpdates: ["callback_query"] }, {}],
  ]
) {
  e2e(`a bot that ${problem} is left alone until test-alert finds it free`, async (box) => {
    const bot = Object.assign(startTelegram(box), inUse);
    await runHere(box, ["ask", "Go?"]);
    await inProcess(box, tick);
    const { level, message, fix } = await repliesCheck(box);
    assertHas(`${level} ${message} ${fix}`, "RED", problem, "@BotFather", "test-alert");
    assertHas(bot.sent.at(-1).text, problem);
    bot.calls.length = 0;
    await inProcess(box, tick);
    assert.deepEqual(bot.calls, []);

    Object.assign(bot, free);
    const testing = box.run(["test-alert"]);
    await until(() => bot.button("Press me"));
    bot.press("Yes");
    bot.press("Press me");
    assertHas((await testing).stdout, "the press came back");
    await inProcess(box, tick);
    assert.deepEqual([answersIn(box), (await repliesCheck(box)).level], [["Yes"], "OK"]);
  });
}

e2e("a press for another machine is left in the bot, and health says so", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", "Go?"]);
  const start = bot.button("Yes").at(-20) === "0" ? "1" : "0";
  bot.type(`Yes (question 1) ${start.repeat(20)}`);
  bot.press("No");
  await inProcess(box, tick);
  assert.deepEqual([answersIn(box), bot.updates.length], [["No"], 2]);
  assertHas((await repliesCheck(box)).message, "another machine");
});

e2e("a reply is read after an idle week, when ids have started anew", async (box) => {
  const bot = startTelegram(box);
  for (const label of ["Yes", "No"]) {
    await runHere(box, ["ask", `Say ${label}?`]);
    bot.press(label);
    await inProcess(box, tick);
    box.now += 8 * DAY;
  }
  assert.deepEqual(answersIn(box), ["Yes", "No"]);
});

for (const arrives of [false, true]) {
  const moment = arrives ? "as the acknowledgement arrives" : "between storing and acknowledging";
  e2e(`kill -9 ${moment} neither loses a reply nor acts twice`, async (box) => {
    const bot = startTelegram(box);
    await runHere(box, ["ask", "Go?"]);
    await runHere(box, ["ask", "Stays open?"]);
    bot.reply(bot.sent[0], "After lunch");
    const killed = box.start(["tick"]);
    bot.beforeConfirming = async () => {
      bot.beforeConfirming = () => true;
      killed.kill("SIGKILL");
      await killed.done;
      return arrives;
    };
    assert.equal((await killed.done).signal, "SIGKILL");
    await until(() => bot.updates.length === (arrives ? 0 : 1));
    assert.deepEqual(answersIn(box), []);
    await box.run(["tick"]);
    await inProcess(box, tick);
    assert.deepEqual(answersIn(box), ["After lunch"]);
    assert.deepEqual([headlines(bot).slice(2), bot.updates], [
      ["Answered question 1: After lunch"],
      [],
    ]);
  });
}

for (const [written, told] of [["Yes", "Answered question 1"], ["Later", "Nothing changed"]]) {
  e2e(`a stored Yes that finds "${written}" written after a crash adds nothing`, async (box) => {
    const bot = startTelegram(box);
    await runHere(box, ["ask", "Go?"]);
    bot.press("Yes");
    const killed = box.start(["tick"]);
    bot.beforeConfirming = () => (killed.kill("SIGKILL"), killed.done);
    await killed.done;
    await runHere(box, ["answer", "1", written]);
    await repeat(2, () => inProcess(box, tick));
    assert.deepEqual([answersIn(box), bot.sent.length], [[written], 2]);
    assertHas(bot.sent[1].text, told);
  });
}

e2e("a stored Pause that finds its job paused after a crash is confirmed", async (box) => {
  const bot = startTelegram(box);
  await box.job("j", "false");
  bot.press("Pause");
  const killed = box.start(["tick"]);
  bot.beforeConfirming = () => (killed.kill("SIGKILL"), killed.done);
  await killed.done;
  await runHere(box, ["pause", "j"]);
  await inProcess(box, tick);
  assert.equal(headlines(bot).at(-1), "j is paused");
});

e2e("a reply that cannot be written is kept, told once, and carried out later", async (box) => {
  const bot = startTelegram(box);
  await box.job("j", "claude-quota-guard ask Go?", ["--tasks", box.write("TODO.md", "- [ ] A\n")]);
  await runHere(box, ["pause", "j"]);
  const whole = box.read("ASK.md");
  box.write("ASK.md", whole.replace("- [ ] ", ""));
  bot.press("Yes");
  await repeat(2, () => runHere(box, ["tick"]));
  assertHas((await runHere(box, ["status"])).stdout, "Your reply about question 1");
  box.write("ASK.md", whole);
  await box.run(["tick"]);
  assert.doesNotMatch((await runHere(box, ["status"])).stdout, /Your reply/);
  assert.deepEqual(headlines(bot).slice(1), [
    "🔴 Your reply about question 1 could not be carried out",
    "Answered question 1: Yes",
  ]);
  assertHas(bot.sent[2].text, "once you resume its job");
});

e2e("buttons that only the script got are sent again when the webhook is back", async (box) => {
  const bot = startTelegram(box);
  box.script(`${box.home}/.discord/notify.sh`, "true");
  const working = box.webhook.answer;
  box.webhook.answer = () => new Response("", { status: 502 });
  await runHere(box, ["ask", "Go?"]);
  await inProcess(box, tick);
  assert.equal((await repliesCheck(box)).level, "WARN");
  box.webhook.answer = working;
  await repeat(2, () => inProcess(box, tick));
  assert.deepEqual([headlines(bot), bot.keyboard.length], [["🔴 Someone asks: Go?"], 1]);
});

e2e("a question that is asked again is shown in full", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", `Tidy up? ${"It is old. ".repeat(20)}This drops the orders table.`]);
  box.now += DAY + 60;
  await inProcess(box, tick);
  const asked = bot.sent.find(({ text }) => text.includes("asks again"));
  assertHas(asked.text, "This drops the orders table.");
});

e2e("buttons that are sent again last a week from then, and are not sent for ever", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", "--choice", "Keep", "--choice", "Archive", "Old orders?"]);
  for (const days of [6, 3]) {
    box.now += days * DAY;
    await inProcess(box, tick);
  }
  assert.equal(bot.sent.filter(({ text }) => text.includes("asks again")).length, 1);
  bot.press("Archive");
  await inProcess(box, tick);
  assert.deepEqual(answersIn(box), ["Archive"]);
});

e2e("a typed line that looks like an entry of ours stays in the reply", async (box) => {
  const bot = startTelegram(box);
  await runHere(box, ["ask", "Which?"]);
  bot.reply(bot.sent[0], "These:\n- [ ] 2027-01-04 09:00 deploy\nand nothing else");
  await inProcess(box, tick);
  assert.doesNotMatch((await runHere(box, ["answer"])).stdout, /deploy/);
  assertHas(
    box.read("ASK.md"),
    "These:\n    \\- [ ] 2027-01-04 09:00 deploy\n    and nothing else",
  );
});

e2e("on another service, an alert shows the command, and health says why", async (box) => {
  box.env.CLAUDE_GUARD_REPLIES = "true";
  await runHere(box, ["ask", "--choice", "Keep", "Go?"]);
  assertHas(box.alerts[0], "claude-quota-guard answer 1 Keep");
  assertHas((await runHere(box, ["health"])).stdout, "only ntfy and Telegram");
});

e2e("install says who could press, and turns replies on only at a yes", async (box) => {
  const bot = startTelegram(box);
  Deno.removeSync(box.configFile);
  const install = ["install", "--scheduler", "none"];
  const { stdout, stderr } = await box.run([...install, "--yes"]);
  assertHas(stdout + stderr, "Whoever can write in your chat", "replies = true");
  assert.doesNotMatch(box.read(box.configFile), /^replies/m);

  const script = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
os.write(terminal, b"y\\ny\\n")
try:
    while data := os.read(terminal, 4096): os.write(1, data)
except OSError: pass`;
  const installing = box.launch(["python3", "-c", script, EXECUTABLE, ...install]).done;
  await until(() => bot.button("Press me"));
  bot.press("Press me");
  assertHas((await installing).stdout, "Whoever can write", "Turn them on?", "the press came back");
  assert.match(box.read(box.configFile), /^replies = true$/m);
});
