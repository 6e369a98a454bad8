import assert from "node:assert/strict";
import { dirname, namesIn } from "../../lib/base/files.ts";
import { shellWord } from "../../lib/base/text.ts";
import { plan } from "../../lib/cli/commands/report.ts";
import { sendDailyReport } from "../../lib/report/message.ts";
import { readNeeds } from "../../lib/report/needs.ts";
import { readPeriod } from "../../lib/report/report.ts";
import { EXECUTABLE } from "../../scripts/run.ts";
import { writeSample } from "../../scripts/sample/history.ts";
import { SAMPLE_JOBS } from "../../scripts/sample/jobs.ts";
import { AGENT } from "../support/agent.ts";
import { inProcess } from "../support/in_process.ts";
import { useClock } from "../support/limit.ts";
import {
  DAY,
  HOUR,
  LOGGED_OUT,
  NOW,
  OK,
  SESSION_LIMIT,
  STREAM_JSON,
  withUsage,
} from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const SECRET = `sk-ant-api03-${"a1B2".repeat(12)}`;
const GIT = "git -c user.name=T -c user.email=t@example.com";
const said = (text, more = {}) =>
  JSON.stringify({ type: "assistant", message: { content: [{ type: "text", text }] }, ...more });

/** An agent that takes a step, and ends with these words. */
function saying(text) {
  return AGENT.replace(
    /^echo '\{"type":"cost/m,
    (rest) => `echo ${shellWord(said(text))} >> "$transcript"\n${rest}`,
  );
}

function transcriptOf(box) {
  return `${box.home}/.claude/projects/work/${box.read("steps").trim().split("\n").at(-1)}.jsonl`;
}

const needsIn = async (box) =>
  (await inProcess(box, readNeeds)).map(({ label, kind, command }) => [label, kind, command]);

const jobsIn = async (box) =>
  (await inProcess(box, (settings) => readPeriod(settings, box.now - DAY))).report.jobs;

e2e("with nothing to show, the report says so and writes nothing", async (box) => {
  assertHas((await box.run(["report"])).stdout, "Nothing needs you.", "No job ran.");
  assert.match((await box.run(["status"])).stdout, /^Nothing needs you\.\n/);
  assert.deepEqual(namesIn(box.home), []);
});

e2e("a job's runs, cost, commits and last words agree with history and usage", async (box) => {
  await box.shell(`git init -q; ${GIT} commit -q --allow-empty -m Earlier`);
  box.claude(saying(`Fixed it with ${SECRET} today`));
  await box.job("j", `claude -p hi; ${GIT} commit -q --allow-empty -m 'Fix it with ${SECRET}'`);
  await box.job("j", "exit 3");
  const { jobs: [job], totals } = await viewHere(box, "report");
  assert.deepEqual([job.label, job.ok, job.failed, job.cost_usd], ["j", 1, 1, 1]);
  assert.deepEqual(job.commits.map(({ hash }) => `${hash}\n`), [
    (await box.shell("git rev-parse HEAD")).stdout,
  ]);
  assert.match(job.last_words, /^Fixed it with .* today$/);
  assert.deepEqual(totals, (await viewHere(box, "history", "--since", "24h")).totals);
  assert.equal(job.cost_usd, (await viewHere(box, "usage")).jobs[0].cost_usd);
  const { stdout } = await runHere(box, ["report"]);
  assertHas(stdout, "j: 1 ok, 1 failed, $1.00", "Fix it with", "> Fixed it", "logs j");
  assert.equal((await box.run(["report", "--send"])).code, 0);
  assertHas(box.alerts.at(-1), "Needs you: 1 failed job", "> Fixed it", "Fix it with");
  assert.doesNotMatch(stdout + box.alerts + box.everythingIn(box.dataDir), /a1B2a1B2/);
  assert.doesNotMatch(box.everythingIn(box.dataDir), /Fixed it/);
});

e2e("a commit counts for one job, also where two overlap or --then makes it", async (box) => {
  const commit = (subject) => `${GIT} commit -q --allow-empty -m ${subject}`;
  await box.shell("git init -q");
  const slow = box.job("slow", `${commit("Slow")}; ${PAUSE}`);
  await until(() => box.read("started"));
  box.now += 60;
  await box.job("quick", commit("Quick"), ["--then", commit("Then")]);
  box.write("go", "");
  await slow;
  const jobs = await jobsIn(box);
  assert.deepEqual(
    jobs.map(({ label, commits }) => [label, ...commits.map(({ subject }) => subject)]),
    [["quick", "Quick", "Then"], ["slow", "Slow"]],
  );
});

e2e("last words are the job's own, and the report stands without them", async (box) => {
  box.claude(saying("Mine"));
  await box.job("j", "claude -p hi");
  const path = transcriptOf(box);
  const later = said("A person's", { timestamp: new Date(Date.now() + 60_000).toISOString() });
  const filler = `${JSON.stringify({ type: "user", text: "x".repeat(100_000) })}\n`.repeat(20);
  box.write(
    path,
    `${box.read(path)}${filler}${said("Error", { isApiErrorMessage: true })}\n${later}\n`,
  );
  assert.equal((await jobsIn(box))[0].last_words, "Mine");
  for (const spoil of [() => box.write(path, '\0{"text"\n'), () => Deno.removeSync(path)]) {
    spoil();
    const [{ last_words, ok }] = await jobsIn(box);
    assert.deepEqual([last_words, ok], [null, 1]);
  }
});

e2e("git is not started outside a repository, and a broken one fails no job", async (box) => {
  box.script(`${box.root}/bin/git`, `touch ${box.root}/asked; exit 128`);
  await box.job("j", "true");
  assert.equal(box.read(`${box.root}/asked`), undefined);
  box.write(".git", "no repository");
  const { code, stderr } = await box.job("j", "true");
  assert.deepEqual([code, stderr, box.read(`${box.root}/asked`)], [0, "", ""]);
});

e2e(
  "each thing that needs a person has one command, in status too, until it is done",
  async (box) => {
    await box.job("db", `${EXECUTABLE} ask 'Drop the table?'`);
    await box.job("deploy", "false", ["--degrade-after", "1", "--on-streak", "hold"]);
    await box.job("lint", "false");
    box.claude(LOGGED_OUT);
    await box.call();
    assert.deepEqual(await needsIn(box), [
      [null, "login", "claude auth login"],
      ["db", "question", 'claude-quota-guard answer 1 "your reply"'],
      ["deploy", "held", "claude-quota-guard resume deploy"],
      ["lint", "failed", "claude-quota-guard logs lint"],
    ]);
    const { stdout } = await runHere(box, ["status"]);
    assert.match(
      stdout,
      /^Needs you: 1 failed login, 1 open question, 1 held job, 1 failed job\.\n/,
    );
    assertHas(stdout, "db asks: Drop the table?\n    claude-quota-guard answer 1");
    box.claude(OK);
    await box.run(["--reset"]);
    for (const args of [["answer", "1", "No"], ["resume", "deploy"], ["pause", "lint"]]) {
      await runHere(box, args);
    }
    await box.job("deploy", "true");
    assert.deepEqual(await needsIn(box), []);
    assertHas(
      (await runHere(box, ["status"])).stdout,
      "lint is paused.\n    claude-quota-guard resume lint",
    );
  },
);

e2e("a limit needs nobody, but the conversation that it cut short does", async (box) => {
  box.claude(AGENT, SESSION_LIMIT);
  box.write("limit", "");
  await box.job("cut", "claude -p hi");
  await box.job("other", "claude -p hi");
  const [[label, kind, command], ...others] = await needsIn(box);
  assert.deepEqual([label, kind, others], ["cut", "unfinished", []]);
  assertHas(command, `claude --resume ${box.read("steps").trim()}`);
  assertHas(
    (await runHere(box, ["status"])).stdout,
    "other: last skipped because of a usage limit.",
  );
  assertHas((await runHere(box, ["report"])).stdout, "Skipped for a usage limit: 1 run of other.");
});

e2e(
  "a run that waited is reported when it ends, though it fired before the period",
  async (box) => {
    const clock = useClock(box);
    box.claude(saying("Done at last"), SESSION_LIMIT);
    box.write("limit", "");
    const job = box.job("j", "claude -p hi", ["--catch-up"]);
    // Only a guard that is asleep is sure to see the clock move.
    await until(() => namesIn(dirname(box.now)).some((name) => /^now\.\d+$/.test(name)));
    Deno.removeSync(box.path("limit"));
    box.claude(saying("Done at last"), OK);
    clock.advance(4 * HOUR);
    await job;
    const { jobs: [{ ok, from_earlier, last_words }], late, outages } = await viewHere(
      box,
      "report",
      "--since",
      "2h",
    );
    assert.deepEqual([ok, from_earlier, last_words], [0, 1, "Done at last"]);
    assert.deepEqual([late[0].waited_seconds, outages[0].opened_at], [4 * HOUR, NOW]);
    await box.run(["report", "--since", "8h", "--html", "r.html"]);
    assertHas(box.read("r.html"), 'class="waiting" style="left:50%;width:50.00%"');
    assert.equal(Deno.statSync(box.path("r.html")).mode & 0o777, 0o600);
  },
);

e2e("status says when a --spare backlog has had no quota for days", async (box) => {
  box.claude(withUsage(0.1, 0.95));
  await box.call(STREAM_JSON);
  for (const days of [0, 2, 3]) {
    assert.deepEqual(await needsIn(box), []);
    box.now = NOW + days * DAY;
    await box.job("backlog", "true", ["--spare", "--catch-up=0"]);
  }
  assertHas((await runHere(box, ["status"])).stdout, "backlog has had no spare quota for 3 days");
});

e2e("tick sends one report a day in local time, and one after a sleep", async (box) => {
  box.env.TZ = "Asia/Tokyo";
  const reports = () => box.titles.filter((title) => title.startsWith("report"));
  const setClock = (hours) => box.now = NOW + 3 * HOUR + hours * HOUR;
  const tickAt = (hours) => (setClock(hours), box.run(["tick"]));
  await tickAt(-2);
  box.write(box.configFile, 'report_at = "08:00"\n', 0o600);
  for (const hours of [7.5, 8, 9, 31.5, 105, 106]) {
    setClock(hours);
    await inProcess(box, sendDailyReport);
  }
  box.webhook.answer = () => new Response("", { status: 500 });
  assertHas((await tickAt(128)).stderr, "The report was not sent");
  box.webhook.answer = () => new Response("ok");
  await tickAt(129);
  assert.deepEqual(reports(), [
    "report, Fri Jan 1 08:00 to Sat Jan 2 08:00",
    "report, Sat Jan 2 08:00 to Wed Jan 6 09:00",
    "report, Wed Jan 6 09:00 to Thu Jan 7 09:00",
  ]);
});

e2e("a long report drops the least important to fit each channel, and says so", async (box) => {
  const jobs = Array.from(
    { length: 30 },
    (_, index) => ({ ...SAMPLE_JOBS[0], label: `job-${index}` }),
  );
  const asking = { ...SAMPLE_JOBS[1], asks: "@everyone Drop it?" };
  await writeSample(box.home, { jobs: [...jobs, asking], days: 2, now: NOW });
  const sent = {};
  for (const [kind, field, limit] of [["discord", "content", 2000], ["json", "text", 4000]]) {
    await box.run(["report", "--send"], { env: { CLAUDE_GUARD_WEBHOOK_KIND: kind } });
    const text = sent[kind] = JSON.parse(box.webhook.accepted.at(-1).body)[field];
    assert.ok(text.length <= limit && text.length > limit * 0.9, `${text.length}`);
    assertHas(text, "Drop it?", "answer 1", "job-29:", "All work was stopped", "commits. For all");
    assert.doesNotMatch(text, /@everyone/);
  }
  assert.ok(sent.json.split("\n> ").length > sent.discord.split("\n> ").length);
});

e2e("the report fits a narrow terminal, and a routine job takes one line", async (box) => {
  await writeSample(box.home, { jobs: SAMPLE_JOBS, days: 2, now: NOW });
  const command = ["/bin/sh", "-c", `stty cols 50 rows 20; ${EXECUTABLE} report`];
  const { stdout } = await box.inTerminal(command, { env: { NO_COLOR: "1" } });
  assert.deepEqual(stdout.split("\r\n").filter((line) => line.length > 50), []);
  assertHas(stdout, "inbox: ", "Vite 9");
  assert.doesNotMatch(stdout, /Nothing new needs a reply/);
});

e2e("install offers the daily report, and stores its time", async (box) => {
  const install = (...args) => box.run(["install", "--yes", "--scheduler", "none", ...args]);
  assertHas((await install()).stdout, "install --report-at 08:00");
  assert.doesNotMatch(box.read(box.configFile), /^report_at/m);
  assert.equal((await install("--report-at", "8am")).code, 2);
  assert.doesNotMatch((await install("--report-at", "07:30")).stdout, /--report-at/);
  assert.match(box.read(box.configFile), /^report_at = "07:30"$/m);
});

e2e("a report that cannot be written or sent says why", async (box) => {
  assert.equal((await box.run(["report", "--json", "--send"])).code, 2);
  for (const options of [{ html: box.work }, { html: box.path("no/r.html") }, { since: "x" }]) {
    const planning = inProcess(box, (settings) => plan({ options }, settings));
    await assert.rejects(planning, { exitCode: 2 });
  }
  const { code, stderr } = await box.run(["report", "--send"], {
    env: { CLAUDE_GUARD_WEBHOOK_URL: undefined },
  });
  assert.equal(code, 1);
  assertHas(stderr, "no alert channel is set up");
});
