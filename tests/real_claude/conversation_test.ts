// What we assume of claude when a call waits, and is then continued.

import assert from "node:assert/strict";
import {
  earlierResultsIn,
  pinConversation,
  withEarlierResults,
} from "../../lib/claude/continuation.ts";
import { findTranscript, hasGap, transcriptLines } from "../../lib/claude/transcript.ts";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { assertHas } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter, say } from "./support/answers.ts";
import { FORMATS, withClaude } from "./support/real.ts";

const TOOLS = ["--allowedTools", "Bash", "--permission-mode", "default"];
const fiveHour = () => limit("five_hour", hoursFromNow(2));
const use = (id, name, input) => () => ({ content: [{ type: "tool_use", id, name, input }] });

function claude(box, args, options) {
  return box.launch([PINNED_CLAUDE, ...args], options).done;
}

/** Gives what `action` does with the sandbox's home, folder and `env` as our own. */
function inside(box, action, { cwd = box.work, env = {} } = {}) {
  const [folder, before] = [Deno.cwd(), Deno.env.toObject()];
  const changes = Object.entries({ HOME: box.home, CLAUDE_CONFIG_DIR: "", ...env });
  Deno.chdir(cwd);
  for (const [name, value] of changes) Deno.env.set(name, value);
  try {
    return action();
  } finally {
    Deno.chdir(folder);
    for (const [name] of changes) {
      if (name in before) Deno.env.set(name, before[name]);
      else Deno.env.delete(name);
    }
  }
}

for (const [where, name] of [["a folder", "a"], ["a folder with a long name", "a".repeat(200)]]) {
  withClaude(`a pinned --continue keeps its meaning in ${where}`, async (box, api) => {
    const cwd = box.path(name);
    Deno.mkdirSync(cwd);
    const args = ["-p", "--fork-session", "--tools", "Read", "-c", "Later"];
    const pin = () => inside(box, () => pinConversation(args), { cwd });
    const heard = async (args) => {
      await claude(box, args, { cwd });
      return [...new Set(api.requests.at(-1).text.match(/Walrus|Narwhal|Manatee|Later/g))];
    };
    const withNone = pin();
    await heard(["-p", "Manatee"]);
    await heard(["-p", "Walrus"]);
    const pinned = pin();
    assert.deepEqual(await heard(args), ["Walrus", "Later"]);
    await heard(["-p", "Narwhal"]);
    assert.deepEqual(await heard(pinned), ["Walrus", "Later"]);
    assert.deepEqual(await heard(withNone), ["Later"]);
  });
}

withClaude("a transcript has a gap only if claude could not write it all", async (box, api) => {
  const start = async (more = [], before = "") => {
    const id = crypto.randomUUID();
    const words = ["-p", "Go", "--session-id", id, ...TOOLS, ...more].join(" ");
    await box.shell(`${before} exec ${PINNED_CLAUDE} ${words}`);
    return [id, findTranscript(`${box.home}/.claude`, box.work, id)];
  };
  api.answer = agent(3, onceAfter([2], fiveHour()));
  const [id, path] = await start();
  assert.equal(hasGap(transcriptLines(path)), false);
  const lines = [...transcriptLines(path)];
  assert.ok(hasGap(lines.filter((line) => !line.includes('"tool_use_id":"step_1"'))));
  for (const prompt of ["Go on", "/compact", "And on"]) {
    await claude(box, ["-p", prompt, "--resume", id, ...TOOLS]);
    assert.equal(hasGap(transcriptLines(path)), false, prompt);
  }
  const [, fork] = await start(["--resume", id, "--fork-session"]);
  assert.equal(hasGap(transcriptLines(fork)), false);

  const kill = use("k", "Bash", { command: "kill $CLAUDE_PID; tail -f /dev/null" });
  api.answer = agent(3, onceAfter([2], kill));
  assert.equal(hasGap(transcriptLines((await start())[1])), false);

  // A cap on the size of files stands in for a disk that fills.
  api.answer = agent(40, onceAfter([39], fiveHour()));
  const blocks = Math.ceil(lines.join("").length / 512);
  const [, cut] = await start([], `trap '' XFSZ; ulimit -f ${blocks};`);
  assertHas(box.read(cut), "step_1");
  assert.ok(hasGap(transcriptLines(cut)));
});

withClaude("the answer from before a limit is kept in json", async (box, api) => {
  const delegate = use("sub", "Agent", { description: "a", prompt: "a", run_in_background: true });
  const answered = Promise.withResolvers();
  const replies = [delegate, () => (answered.resolve(), say("First.")()), fiveHour(), say("Last.")];
  api.answer = (request) =>
    request.text.includes("Walrus") ? replies.shift()(request) : answered.promise.then(say("Sub."));
  const cut = await claude(box, ["-p", "Walrus", ...FORMATS.json]);
  const rest = await claude(box, ["-cp", "Go on", ...FORMATS.json]);
  const whole = JSON.parse(withEarlierResults(rest.stdout, earlierResultsIn(cut.stdout)));
  assert.deepEqual([whole.earlier_results, whole.result], [["First."], "Last."]);
});
