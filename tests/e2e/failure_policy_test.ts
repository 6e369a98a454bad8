import assert from "node:assert/strict";
import { statusOf } from "../circuit/stored.ts";
import { storeGoodRuns, storeJob } from "../db/stored.ts";
import { OFFLINE, STREAM_JSON, streamed } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";

const FAILING = "echo ran; echo 'no such table, token=abc123xyz' >&2; exit 1";

/** A third failure in a row, and the firing that explains it. */
async function degrade(box) {
  storeJob(box, "j", { streak: 2 });
  await repeat(2, () => box.job("j", FAILING));
}

e2e("after three failures a job explains instead of running", async (box) => {
  box.claude(streamed({ result: "Create the table. The key is sk-ant-oat01-leaked" }));
  await repeat(3, () => box.job("j", FAILING));
  const { code, stdout, stderr } = await box.job("j", FAILING);
  assert.deepEqual([code, stdout], [0, ""]);
  assert.equal(stderr, "CLAUDE_QUOTA_JOB_SKIPPED job=j reason=degraded remaining=900s\n");
  assertHas(box.alerts[1], "job j DEGRADED", "Create the table. The key is [redacted]");

  const [{ cwd, args }] = box.probes;
  assert.equal(cwd, box.work);
  assertHas(
    args.join(" "),
    "no such table",
    "echo ran",
    "--tools Read,Glob,Grep",
    "--max-budget-usd",
  );
  assert.doesNotMatch(args.join(" "), /abc123xyz/);
  assert.equal(statusOf(box).last_success, 0);
});

for (const folder of ["/", "home"]) {
  e2e(`a diagnosis in ${folder} has no tools`, async (box) => {
    const cwd = folder === "/" ? "/" : box.home;
    await repeat(2, () => box.job("j", FAILING, ["--degrade-after", "1"], { cwd }));
    const [{ args }] = box.probes;
    assert.equal(args[args.indexOf("--tools") + 1], "");
  });
}

e2e("if the diagnosis fails or is refused its flags, the plain facts are sent", async (box) => {
  for (const reply of [OFFLINE, { stderr: "error: unknown option '--restricted'\n", exit: 1 }]) {
    box.claude(reply);
    await degrade(box);
    assertHas(box.alerts.at(-1), "DEGRADED", "There is no diagnosis", "exit 1", "no such table");
    await box.run(["resume", "j"]);
  }
  assert.equal(box.probes.length, 2);
});

e2e("the back-off doubles, in silence, and a success clears it", async (box) => {
  await degrade(box);
  for (const minutes of [15, 30]) {
    assertHas((await box.job("j", FAILING)).stderr, `reason=backoff remaining=${minutes * 60}s`);
    box.now += minutes * 60;
    assert.equal((await box.job("j", FAILING)).stdout, "ran\n");
  }
  box.now += 60 * 60;
  await box.job("j", "true");
  assert.equal((await box.job("j", FAILING)).stdout, "ran\n");
  assert.deepEqual(box.titles.slice(1), ["job j DEGRADED", "job j RECOVERED", "job j FAILED"]);
});

e2e("--on-streak hold waits for resume, which ticks the entry in ASK.md", async (box) => {
  const fire = () => box.job("j", FAILING, ["--on-streak", "hold", "--degrade-after", "2"]);
  await repeat(2, fire);
  box.now += 7 * 86400;
  await repeat(2, async () => assertHas((await fire()).stderr, "reason=held"));
  assert.deepEqual([box.titles, box.probes], [["job j FAILED", "job j HELD"], []]);
  assert.match(box.read("ASK.md"), /^- \[ \] 2027-01-01 12:00 \(j\) .*failed 2 times.*resume j$/m);

  assert.equal((await box.run(["resume", "j"], { cwd: "/" })).code, 0);
  assert.match(box.read("ASK.md"), /^- \[x\] /m);
  await fire();
  assertHas(box.alerts.at(-1), "1 failure in a row");
});

e2e("resume of an unknown job suggests a known one", async (box) => {
  storeJob(box, "nightly");
  const { code, stderr } = await box.run(["resume", "nighty"]);
  assert.equal(code, 2);
  assertHas(stderr, 'Did you mean "nightly"?');
});

e2e(
  "a run that costs over five times the median, with all its calls, holds the job",
  async (box) => {
    const call = `claude -p hi ${STREAM_JSON.join(" ")}`;
    storeGoodRuns(box, "j", [0.5, 0.4, 9, 0.6, 0.5]);
    box.claude(streamed({ total_cost_usd: 1.3 }));
    await box.job("j", `${call}; ${call}`);
    assert.deepEqual([(await box.job("j", "echo ran")).stdout, box.alerts.length], ["", 1]);
    assertHas(box.alerts[0], "HELD", "$2.60", "$0.50");
  },
);

e2e("ask files a dated question once, alerts once, and lets the job go on", async (box) => {
  const code = `mkdir -p sub; cd sub; claude-quota-guard ask "Drop the  table?" && echo went on`;
  await repeat(2, async () => assertHas((await box.job("j", code)).stdout, "went on"));
  assert.equal(
    box.read("ASK.md").match(/- \[ \] 2027-01-01 12:00 \(j\) Drop the table\?\n/g).length,
    1,
  );
  assert.deepEqual(box.titles, ["QUESTION from job j"]);

  box.write("ASK.md", box.read("ASK.md").replace("[ ]", "[X]"));
  await box.job("j", code);
  assert.equal(box.alerts.length, 2);
});

e2e("questions go to --ask-file, or to our folder from / or an unwritable place", async (box) => {
  await box.job("j", "claude-quota-guard ask One?", ["--ask-file", "~/inbox.md"]);
  assertHas(box.read(`${box.home}/inbox.md`), "One?");
  await box.job("j", "claude-quota-guard ask Two?", [], { cwd: "/" });
  await box.run(["ask", "Three?", "--ask-file", `${box.write("file", "")}/ASK.md`]);
  assertHas(box.read(`${box.dataDir}/ASK.md`), "Two?", "Three?");
});
