import * as fc from "fast-check";
import assert from "node:assert/strict";
import { render, sanitize } from "../../lib/alert/alert.ts";
import { namesIn } from "../../lib/base/files.ts";
import { logTail, RunLog } from "../../lib/run/log.ts";
import { MOST_LOGS, pruneLogs } from "../../lib/run/old_logs.ts";
import { dressedSecret, LEAK } from "../base/dresses.ts";

const MIB = 1024 * 1024;
const bytes = (text) => new TextEncoder().encode(text);
const flushed = () => new Promise((resolve) => setTimeout(resolve, 300));

/** A log in a folder of its own. `everything` is all that is stored or sent of it. */
function openLog() {
  const folder = Deno.makeTempDirSync();
  const log = new RunLog(folder, "run");
  const text = () => Deno.readTextFileSync(log.path);
  function everything(limit = 2000) {
    log.sync();
    const alert = sanitize({
      headline: "j failed",
      title: "failed",
      lines: [],
      quote: logTail(log.path),
    });
    return [text(), log.lastWords(0), render(alert, { limit })].join("\n");
  }
  function close() {
    log[Symbol.dispose]();
    Deno.removeSync(folder, { recursive: true });
  }
  return { log, text, everything, [Symbol.dispose]: close };
}

function test(name, body) {
  Deno.test({ name, sanitizeOps: false, sanitizeResources: false }, body);
}

function samples(count, ...arbitraries) {
  return fc.sample(fc.tuple(dressedSecret, ...arbitraries), { seed: 20270101, numRuns: count });
}

test("a secret that is split anywhere, by a pause or by stderr, reaches nothing", async () => {
  const cases = await samples(100, fc.nat(), fc.integer({ min: 60, max: 600 }));
  await Promise.all(
    cases.map(async ([secret, at, limit]) => {
      using run = openLog();
      const all = bytes(`before\n${secret}\nafter\n`);
      run.log.write(all.subarray(0, at % all.length), "stdout");
      run.log.write(bytes("a warning\n"), "stderr");
      await flushed();
      assert.doesNotMatch(run.text(), LEAK, secret);
      run.log.write(all.subarray(at % all.length), "stdout");
      assert.doesNotMatch(run.everything(limit), LEAK, secret);
      assert.match(run.text(), /^before\n[^]*after\n$|^a warning\n/);
    }),
  );
});

test("a secret that is cut anywhere by a cap on the log's size reaches nothing", async () => {
  const cap = fc.constantFrom(MIB, MIB + 32 * 1024);
  for (
    const [secret, at, size, line] of await samples(40, fc.nat(), cap, fc.constantFrom("\n", " "))
  ) {
    using run = openLog();
    const rest = size - at % secret.length;
    run.log.write(
      bytes(`${secret}${line}${`${".".repeat(99)}${line}`.repeat(20_000).slice(0, rest)}`),
    );
    assert.ok(!LEAK.test(run.everything()), secret);
  }
});

test("a long line of JSON that comes slowly is logged whole", async () => {
  using run = openLog();
  const line = JSON.stringify({ text: `${"word ".repeat(20_000)}PASSWORD="QZXJ79"` });
  run.log.write(bytes(line.slice(0, -8)));
  await flushed();
  run.log.write(bytes(`${line.slice(-8)}\n`));
  run.log.sync();
  assert.match(JSON.parse(run.text()).text, /word PASSWORD="\[redacted\]"$/);
});

test("the last words are those since the mark", () => {
  using run = openLog();
  run.log.write(bytes("first task\n"));
  const mark = run.log.mark();
  run.log.write(bytes("second task\n"), "stderr");
  assert.equal(run.log.lastWords(mark), "second task");
});

test("a log that an alert points to outlasts later ones, within the cap", () => {
  const folder = Deno.makeTempDirSync();
  let told = [];
  for (let run = 0; run < MOST_LOGS + 5; run++) {
    using log = new RunLog(folder, String(run).padStart(2, "0"));
    if (run === 0) told = [log.path];
    pruneLogs(folder, log.path, told);
  }
  const kept = namesIn(folder).map((name) => `${folder}/${name}`);
  Deno.removeSync(folder, { recursive: true });
  assert.deepEqual([kept.length, kept[0]], [MOST_LOGS, told[0]]);
});

test("a job's logs stay within 5 MiB when the current one has filled", () => {
  const folder = Deno.makeTempDirSync();
  for (let run = 0; run < 7; run++) {
    using log = new RunLog(folder, String(run));
    pruneLogs(folder, log.path);
    log.write(bytes("a line of output\n".repeat(MIB / 16)));
  }
  const sizes = namesIn(folder).map((name) => Deno.statSync(`${folder}/${name}`).size);
  Deno.removeSync(folder, { recursive: true });
  assert.deepEqual(sizes.map((size) => size > 0.9 * MIB && size <= MIB), Array(5).fill(true));
});

test("the last words of events in colour hold no tool result", () => {
  using run = openLog();
  const events = [
    { type: "user", message: { content: [{ type: "tool_result", content: "private" }] } },
    { type: "result", is_error: true, result: "API Error: 500" },
  ].map((event) => `${JSON.stringify(event)}\n`).join("");
  run.log.write(bytes(events.replace(/"\w+"/g, "\x1b[34m$&\x1b[0m")));
  assert.equal(run.log.lastWords(0), "API Error: 500");
});
