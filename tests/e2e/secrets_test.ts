import assert from "node:assert/strict";
import * as fc from "fast-check";
import { dressedSecret, LEAK } from "../base/dresses.ts";
import { streamed } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";

/** All that is stored or sent. Long numbers, as in a time or an id, are no secret. */
function assertNoLeak(box, ...more) {
  const texts = [box.everythingIn(box.home), ...box.alerts, ...more];
  assert.doesNotMatch(texts.join("\n").replace(/(?<![QZXJ\d])\d+(?![QZXJ\d])/g, ""), LEAK);
}

e2e("no secret that a job prints is stored, sent or shown to the diagnosis", async (box) => {
  const secrets = await fc.sample(dressedSecret, { seed: 20270101, numRuns: 60 });
  box.write("output", `${secrets.join("\n")}\nthe real error\n`);
  await repeat(2, () => box.job("leaky", "cat output; exit 1", ["--degrade-after", "1"]));
  assertHas(box.alerts[0], "the real error");
  assertHas(box.probes[0].args.join(" "), "the real error");
  assertNoLeak(box, ...box.probes[0].args);
});

e2e("a quarantined task leaves no line of a private key behind", async (box) => {
  const body = `${"QZXJ".repeat(16)}\n`.repeat(24);
  box.write("key", `-----BEGIN RSA PRIVATE KEY-----\n${body}-----END RSA PRIVATE KEY-----\n`);
  box.write("TASKS.md", "- [ ] Deploy\n");
  await repeat(3, () => box.job("tasks", "cat key; echo refused; exit 1", ["--tasks", "TASKS.md"]));
  assertHas(box.read("ASK.md"), "refused");
  assertNoLeak(box, box.read("ASK.md"));
});

e2e("the alert for a JSON job quotes Claude's error, and no tool result", async (box) => {
  const content = [{ type: "tool_result", content: "a customer's address" }];
  box.claude(
    streamed({ is_error: true, result: "Prompt is too long" }, {
      type: "user",
      message: { content },
    }),
  );
  await box.job("report", "claude -p hi --output-format stream-json --verbose");
  assertHas(box.alerts[0], "> Prompt is too long");
  assert.doesNotMatch(box.alerts[0], /customer|"type"/);
});

e2e("tick redacts what an earlier version left in a scheduler's log", async (box) => {
  const log = box.write(`${box.dataDir}/scheduler-logs/j.log`, "a\nsk-ant-api03-hush\nb\n");
  await box.run(["tick"]);
  assert.equal(box.read(log), "a\n[redacted]\nb\n");
});

e2e("a scheduler's log gets no output, even once the state has moved", async (box) => {
  const log = box.write(`${box.dataDir}/scheduler-logs/j.log`, "");
  const env = { CLAUDE_GUARD_STATE_DIR: box.path("moved") };
  await box.shell(`"$GUARD" --job j -- sh -c 'echo sk-ant-api03-hush; touch ran' >> ${log}`, {
    env,
  });
  assert.deepEqual([box.read(log), box.read("ran")], ["", ""]);
});
