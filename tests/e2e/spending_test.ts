import assert from "node:assert/strict";
import { storeGoodRuns } from "../db/stored.ts";
import { AGENT } from "../support/agent.ts";
import { OK, STREAM_JSON, WEEKLY_LIMIT, withUsage } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

const TASKS = ["--tasks", "TODO.md"];

const loop = (times) => `for i in $(seq ${times}); do claude -p hi; done`;

e2e("a run that passes its spend factor has its further calls refused", async (box) => {
  box.claude(AGENT);
  storeGoodRuns(box, "j", [1, 1, 1, 1]);
  await box.job("j", "claude -p hi");
  assertHas((await box.job("j", loop(8))).stderr, "reason=held");
  assert.deepEqual([box.calls.length, box.titles], [1 + 6, ["job j HELD"]]);
  assertHas(box.alerts[0], "$6.00, over 5 times its usual $1.00");
});

e2e("--budget gives each call what is left, and refuses those after it", async (box) => {
  box.claude(AGENT);
  assertHas((await box.job("j", loop(5), ["--budget", "2.5"])).stderr, "reason=budget");
  const caps = box.calls.map(({ args }) => args[args.indexOf("--max-budget-usd") + 1]);
  assert.deepEqual([caps, box.titles], [["2.5", "1.5", "0.5"], ["job j FAILED"]]);
});

e2e(
  "--budget leaves the rest of a task list for the next firing, and says so once",
  async (box) => {
    box.claude(AGENT);
    box.write("TODO.md", "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n- [ ] e\n");
    await repeat(2, () => box.job("j", "claude -p hi", [...TASKS, "--budget", "2"]));
    assert.equal(box.read("TODO.md"), "- [x] a\n- [x] b\n- [x] c\n- [x] d\n- [ ] e\n");
    assert.deepEqual(box.titles, ["job j has spent its budget of $2.00"]);
  },
);

e2e("--yield-at is checked before each task, and each further call", async (box) => {
  const call = `claude -p hi ${STREAM_JSON.join(" ")} > /dev/null`;
  box.claude(withUsage(0.85), withUsage(0.7));
  box.write("TODO.md", "- [ ] a\n- [ ] b\n");
  await box.job("tasks", call, [...TASKS, "--yield-at", "80%"]);
  assert.equal(box.read("TODO.md"), "- [x] a\n- [ ] b\n");

  box.claude(withUsage(0.89));
  const { code, stderr } = await box.job("calls", `${call}; ${call}`, ["--yield-at", "88%"]);
  assertHas(stderr, "reason=yield");
  assert.deepEqual([code, (await jobsHere(box))[0].last_result, box.alerts], [75, "deferred", []]);
});

e2e("a run whose last call alone succeeded stays ok, and is told once", async (box) => {
  box.claude(`[ "$2" = 4 ] || exit 2`);
  await repeat(2, () => box.job("j", "for i in 1 2 3 4; do claude -p $i; done"));
  assert.deepEqual([(await jobsHere(box))[0].last_result, box.titles], ["ok", [
    "job j: 3 of 4 calls FAILED",
  ]]);
});

e2e("a limit in the output of a failed run with no call is put to a probe", async (box) => {
  const script = `printf %s "${WEEKLY_LIMIT.stdout}"; exit 1`;
  box.claude(OK);
  await box.job("quoting", script);
  box.claude(WEEKLY_LIMIT);
  await box.job("limited", script);
  assert.deepEqual((await jobsHere(box)).map((job) => job.last_result), ["deferred", "failed"]);
  assert.deepEqual(box.titles, ["job quoting FAILED", "circuit OPEN (reason=quota-message)"]);
});

e2e("a limit that the diagnosis meets leaves the diagnosis for later", async (box) => {
  const fire = () => box.job("j", "false", ["--degrade-after", "1"]);
  await fire();
  box.claude(WEEKLY_LIMIT);
  assertHas((await fire()).stderr, "reason=quota-message");
  assert.deepEqual(box.titles, ["job j FAILED", "circuit OPEN (reason=quota-message)"]);
});

e2e("a transcript that is cut, or in a new format, changes nothing", async (box) => {
  for (const text of ['{"type":"user","message":{"cont', '{"kind":"v2"}\\n[1]\\nnull\\n\\0']) {
    const folder = "$HOME/.claude/projects/work";
    box.claude(`mkdir -p ${folder}; printf '${text}' > ${folder}/$4.jsonl; echo OK`);
    const { stdout, stderr } = await box.job("j", "claude -p hi");
    const [{ last_result, cost_usd }] = await jobsHere(box);
    assert.deepEqual([stdout, stderr, last_result, cost_usd], ["OK\n", "", "ok", null]);
  }
});
