// A call with a /goal exits 0, whether or not the goal was met.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { assertHas } from "../support/sandbox.ts";
import { hoursFromNow, limit, LOGIN_EXPIRED, say } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

const GOAL = "-p '/goal the tests pass'";
const MET = say('{"ok": true, "reason": "They pass"}');
const IMPOSSIBLE = say('{"ok": false, "impossible": true, "reason": "There are none"}');

/** Gives these answers in turn to the requests that check the goal, and the last from then on. */
function checks(...answers) {
  return (request) => {
    if (!request.text.includes('\\"impossible\\"')) return say("Did it.")();
    return (answers.length > 1 ? answers.shift() : answers[0])(request);
  };
}

async function isTicked(box, script) {
  box.write("TODO.md", "- [ ] Do it\n");
  await box.job("j", script, ["--tasks", "TODO.md"]);
  return box.read("TODO.md").includes("[x]");
}

const NOT_MET = {
  "is judged impossible": [`claude ${GOAL}`, IMPOSSIBLE, "judged its /goal impossible"],
  "is judged impossible around the shim": [`${PINNED_CLAUDE} ${GOAL}`, IMPOSSIBLE, "impossible"],
  "gets no judgement": [`claude ${GOAL}`, say("Hmm."), "before its /goal was met"],
  "is still open in a resumed conversation": [
    `claude ${GOAL}; claude -p Again --continue`,
    say("Hmm."),
    "before its /goal was met",
  ],
  "cannot be set": [
    `echo '/goal x' | claude -p --settings '{"disableAllHooks": true}'`,
    MET,
    "could not set or keep its /goal",
  ],
  "leaves no transcript": [`claude ${GOAL} --no-session-persistence`, MET, "no transcript"],
};

for (const [how, [script, answer, cause]] of Object.entries(NOT_MET)) {
  withClaude(`a task stays open if its goal ${how}`, async (box, api) => {
    api.answer = checks(answer);
    assert.equal(await isTicked(box, script), false);
    assertHas(box.titles.join(), cause);
  });
}

withClaude("a task is ticked if its goal is met at the second check", async (box, api) => {
  api.answer = checks(say('{"ok": false, "reason": "Not yet"}'), MET);
  assert.deepEqual([await isTicked(box, `claude ${GOAL}`), box.alerts], [true, []]);
});

withClaude("a goal whose check meets a limit is checked after the wait", async (box, api) => {
  const working = checks(MET);
  const limited = checks(limit("five_hour", hoursFromNow(2)));
  api.answer = (request) => (request.text.includes("was interrupted") ? working : limited)(request);
  const env = { CLAUDE_GUARD_PROBE_SECONDS: "1" };
  const { code, stdout } = await box.job("j", `claude ${GOAL}`, ["--catch-up"], { env });
  assert.deepEqual([code, stdout], [0, "Did it.\n"]);
  assert.deepEqual(box.titles.map((title) => title.split(" ")[1]), ["OPEN", "CLOSED"]);
});

withClaude("a goal that a login error has cleared is not met by continuing", async (box, api) => {
  api.answer = ({ tools, text }) => {
    const isFirstInvocation = tools.length > 0 && !text.includes("was interrupted");
    return isFirstInvocation ? LOGIN_EXPIRED() : say("Did it.")();
  };
  await box.job("j", `claude ${GOAL}`, ["--catch-up", "--retry-delay", "1s"]);
  assertHas(api.requests.at(-1).text, "was interrupted");
  assertHas(box.alerts.at(-1), "could not set or keep its /goal");
});
