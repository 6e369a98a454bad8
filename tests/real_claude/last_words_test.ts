import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { untilState, viewOf } from "../support/agent.ts";
import { assertHas } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, say, useTools } from "./support/answers.ts";
import { FAKE_LOGIN, userSettings, withClaude } from "./support/real.ts";

const CALL = 'claude -p "$CLAUDE_GUARD_TASK" --allowedTools Bash';
const isReading = ({ text }) => text.includes("<last_message>");

withClaude(
  "last words are read with no tools, hooks or files, on the job's login",
  async (box, api) => {
    const hook = { type: "command", command: `echo ran >> ${box.work}/hooks` };
    userSettings(box, { hooks: { UserPromptSubmit: [{ hooks: [hook] }] } });
    box.write(`${box.home}/.claude/CLAUDE.md`, "Walrus");
    box.write("private", "Narwhal");
    box.write("TODO.md", "- [ ] Update the dependencies\n");
    api.answer = (request) =>
      say(isReading(request) ? "NOT DONE" : `I gave up on @${box.path("private")}`)();
    await box.job("j", CALL, ["--tasks", "TODO.md"]);

    const [reading, ...more] = api.requests.filter(isReading);
    assert.deepEqual([reading.family, reading.tools, reading.credential, more], [
      "haiku",
      [],
      FAKE_LOGIN,
      [],
    ]);
    assertHas(reading.text, "Update the dependencies", "I gave up on");
    assert.doesNotMatch(reading.text, /Walrus|Narwhal/);
    assert.deepEqual([box.read("hooks"), box.read("TODO.md")], [
      "ran\n",
      "- [ ] Update the dependencies\n",
    ]);
    assertHas(box.read("ASK.md"), "I gave up on");
    const { cost, tokens } = (await viewOf(box, "history")).records.find(({ type }) =>
      type === "last-words"
    );
    assert.ok(cost > 0 && tokens > 0);
  },
);

for (const [way, claude] of [["by name", "claude"], ["around the shim", PINNED_CLAUDE]]) {
  withClaude(
    `a job that calls claude ${way} is read only after a tool failed`,
    async (box, api) => {
      const fire = (command) => {
        const work = useTools({ a: ["Bash", { command }] }, "I could not reach the registry.");
        api.answer = (request) => (isReading(request) ? say("NOT DONE") : work)(request);
        return box.job("j", `${claude} -p "Update them" --allowedTools Bash`);
      };
      await fire("true");
      assert.deepEqual([api.requests.filter(isReading), box.alerts], [[], []]);
      assert.equal((await fire("exit 7")).code, 0);
      assertHas(api.requests.find(isReading).text, "<task>\\nUpdate them\\n");
      assertHas(box.alerts[0], "NOT DONE", "I could not reach the registry.");
    },
  );
}

withClaude(
  "a task that a limit has cut is checked and read once, after its wait",
  async (box, api) => {
    let isLimited = true;
    const limited = limit("five_hour", hoursFromNow(2));
    api.answer = agent(2, (done, request) => {
      if (isReading(request)) return say("DONE");
      return isLimited && done !== 0 && limited;
    });
    box.write("TODO.md", "- [ ] Take two steps\n");
    const options = ["--tasks", "TODO.md", "--catch-up", "--check", "cat steps.txt >> checked"];
    const running = box.job("j", CALL, options);
    await untilState(box, "waiting");
    isLimited = false;
    await box.run(["recover"]);
    await running;
    assert.deepEqual([box.read("checked"), box.read("TODO.md")], [
      "1\n2\n",
      "- [x] Take two steps\n",
    ]);
    assert.deepEqual(api.requests.filter(isReading).map(({ text }) => text.includes("All done.")), [
      true,
    ]);
  },
);
