// The report says neither less nor more than what happened.

import assert from "node:assert/strict";
import { now } from "../../lib/base/clock.ts";
import { shellWord } from "../../lib/base/text.ts";
import { reportLines } from "../../lib/cli/views/report_view.ts";
import { readPeriod } from "../../lib/report/report.ts";
import { AGENT, untilState } from "../support/agent.ts";
import { inProcess, killRun } from "../support/in_process.ts";
import { endLimit, meetLimit, useClock } from "../support/limit.ts";
import {
  DAY,
  HOUR,
  LOGGED_OUT,
  OK,
  OPUS_LIMIT,
  SESSION_LIMIT,
  STREAM_JSON,
  streamed,
} from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const GIT = "git -c user.name=T -c user.email=t@example.com";
const PRICED = `claude -p hi ${STREAM_JSON.join(" ")}`;

/** The report in a terminal, without the line breaks that fit it to the width. */
function reportOf(box, seconds = DAY) {
  return inProcess(box, async (settings) => {
    const { report } = await readPeriod(settings, now() - seconds);
    return reportLines(report).join(" ").replace(/\s+/g, " ");
  });
}

e2e("a login is an outage that goes on until it is seen to work", async (box) => {
  box.claude(LOGGED_OUT);
  await box.job("j", "claude -p hi");
  box.now += 3 * DAY;
  assertHas(
    await reportOf(box),
    "All work has been stopped since Fri Jan 1 12:00, by a failed login.",
    "which is not over",
  );
  box.claude(OK);
  await box.job("j", "claude -p hi");
  assertHas(await reportOf(box, 7 * DAY), "a failed login, for 3d. It stopped j.");
});

e2e(
  "a model's limit names its model, and is drawn only on the jobs that it stopped",
  async (box) => {
    box.claude(`case "$*" in *opus*) echo "${OPUS_LIMIT.stdout}"; exit 1 ;; esac; echo OK`);
    await box.job("big", "claude -p hi --model opus");
    box.now += HOUR;
    await box.job("small", "claude -p hi --model sonnet");
    const text = await reportOf(box);
    assertHas(text, "Work on opus has been stopped since Fri Jan 1 12:00", "It has stopped big.");
    assert.doesNotMatch(text, /All work|was stopped/);
    await runHere(box, ["report", "--html", "r.html"]);
    const [behind, big, small] = box.read("r.html").split('class="legend"')[0].split('class="row"');
    assert.deepEqual([behind, big, small].map((part) => part.includes('"outage"')), [
      false,
      true,
      false,
    ]);
  },
);

e2e("last words keep their lines, and are dated against later failures", async (box) => {
  const content = [{ type: "text", text: "All tests pass.\n\nDeployed." }];
  const row = shellWord(JSON.stringify({ type: "assistant", message: { content } }));
  box.claude(`${AGENT}\necho ${row.replaceAll("\\", "\\\\")} >> "$transcript"`);
  await box.job("j", "claude -p hi");
  box.now += HOUR;
  await box.job("j", "exit 3");
  await runHere(box, ["report", "--send"]);
  assertHas(
    box.alerts.at(-1),
    "Failed Fri Jan 1 13:00: exit 3\n" +
      "Said Fri Jan 1 12:00, before 1 later failure:\n> All tests pass.\n> Deployed.\n",
  );
});

e2e("the daily message has all that ran or is paused, and no empty figures", async (box) => {
  box.claude(streamed({ total_cost_usd: 0.5 }));
  await box.job("mixed", PRICED);
  box.claude(OK);
  await box.job("mixed", "claude -p hi");
  await box.job("unpriced", "claude -p hi");
  await box.job("backup", "true");
  await box.call();
  await runHere(box, ["pause", "backup"]);
  await runHere(box, ["report", "--send"]);
  assertHas(
    box.alerts.at(-1),
    "Jobs: 4 runs, at least $0.50\n",
    "backup: 1 ok\n",
    "mixed: 2 ok, at least $0.50\n",
    "unpriced: 1 ok, cost unknown\n",
    "Paused: backup.\n",
    "Outside jobs: 1 call, cost unknown.\n",
  );
});

e2e("a wait for a repository names the job in the way, also if it ends in a skip", async (box) => {
  await box.shell("git init -q");
  const clock = useClock(box);
  const first = box.job("first", PAUSE, ["--repo", "."]);
  await until(() => box.read("started"));
  const patient = box.job("patient", "true", ["--repo", "."]);
  const hasty = box.start(["--job", "hasty", "--repo", ".", "--catch-up=30m", "--", "true"]);
  await untilState(box, "waiting", "patient");
  await until(() => box.read(`${box.now}.${hasty.pid}`));
  clock.advance(HOUR);
  await hasty.done;
  assertHas(
    await reportOf(box),
    "patient has been waiting since Fri Jan 1 12:00 for job first to leave its repository.",
    "Skipped for a busy repository: 1 run of hasty, after waiting 1h.",
  );
  box.write("go", "");
  await first;
  await clock.during(patient);
  assert.match(await reportOf(box), /patient waited 1h.* for job first to leave its repository, /);
});

/** Shell code for a commit of the person's, in a second that no edge of a call or wait shares. */
const PERSONS_COMMIT = `sleep 1; ${GIT} commit -q --allow-empty -m Mine; sleep 1`;

async function commitsIn(box) {
  return (await viewHere(box, "report")).jobs.flatMap(({ commits }) =>
    commits.map(({ subject }) => subject)
  );
}

e2e("a commit that is made while the agent only reads is not the job's", async (box) => {
  await box.shell("git init -q");
  box.claude(`${AGENT.replace('"Edit"', '"Read"')}\n${PAUSE}`);
  const job = box.job("j", `claude -p hi; ${GIT} commit -q --allow-empty -m Script`);
  await until(() => box.read("started"));
  await box.shell(`${PERSONS_COMMIT}; touch go`);
  await job;
  assert.deepEqual(await commitsIn(box), ["Script"]);
});

e2e("a commit that is made while the run waits is not the job's", async (box) => {
  box.now = undefined;
  await box.shell("git init -q");
  box.claude(AGENT, SESSION_LIMIT);
  box.write("limit", "");
  const job = box.job("j", "claude -p hi", ["--catch-up"]);
  await untilState(box, "waiting");
  await box.shell(PERSONS_COMMIT);
  await box.run(["stop", "j"]);
  await job;
  assert.deepEqual(await commitsIn(box), []);
});

e2e("edits that a run leaves uncommitted are told, until a run commits", async (box) => {
  box.now = undefined;
  await box.shell("git init -q; touch -t 202001010000 mine");
  box.claude(AGENT);
  await box.job("j", "claude -p hi");
  assertHas(await reportOf(box), "left 1 changed file uncommitted.");
  await box.job("j", "claude -p hi", ["--then", `git add steps; ${GIT} commit -qm Steps`]);
  assert.doesNotMatch(await reportOf(box), /uncommitted/);
});

const commitAt = (time, subject) =>
  `GIT_COMMITTER_DATE='@${time} +0000' ${GIT} commit -q --allow-empty -m ${subject}`;

for (
  const [end, next] of [["expires", ["tick"]], ["is superseded", ["--job", "j", "--", "true"]]]
) {
  e2e(`the commits of a parked run that ${end} are reported`, async (box) => {
    await box.shell(`git init -q; ${GIT} commit -q --allow-empty -m First`);
    meetLimit(box);
    const code = `${commitAt(box.now, "Half")}; claude -p hi`;
    const options = ["--catch-up", "--give-up-after", "1d"];
    const job = box.start(["--job", "j", ...options, "--", "sh", "-c", code]);
    await untilState(box, "waiting");
    await killRun(box, "j");
    await job.done;
    await box.shell(commitAt(box.now + 60, "Mine"));
    box.now += end === "expires" ? 2 * DAY : HOUR;
    await endLimit(box);
    await box.run(next);
    const text = await reportOf(box, 7 * DAY);
    assertHas(text, "Half");
    assert.doesNotMatch(text, /Mine/);
  });
}
