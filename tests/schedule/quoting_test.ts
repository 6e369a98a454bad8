import * as fc from "fast-check";
import assert from "node:assert/strict";
import { isLabel } from "../../lib/job/label.ts";
import { cronDefinition } from "../../lib/schedule/cron.ts";
import { entryId, markedLabel, WATCHDOG } from "../../lib/schedule/entry.ts";
import { agentPlist } from "../../lib/schedule/launchd.ts";
import { serviceUnit, timerUnit, unitName } from "../../lib/schedule/systemd.ts";
import { e2e } from "../support/sandbox.ts";
import { AWKWARD, cronCommand, execStarts, needs, readPlists, run, verifyUnits } from "./tools.ts";

const SEED = 20270101;
const sign = fc.constantFrom(..." '\"\\%$`<&>;#=~*-{}()!\n\r\tanh日🙂\u0085\u2028");
const word = fc.string({ unit: sign, maxLength: 12 });
const words = fc.array(word, { minLength: 1, maxLength: 5 });
const SAMPLES = [AWKWARD, ...await fc.sample(words, { seed: SEED, numRuns: 60 })];

function entryOf(box, command, more = {}) {
  const [folder, log] = [box.work, `${box.work}/logs/job.log`];
  return {
    label: "job",
    name: "job",
    timing: { every: 60 },
    command,
    folder,
    env: {},
    log,
    ...more,
  };
}

e2e(
  "any argument and variable comes back from a crontab line, under either kind of cron",
  async (box) => {
    const show = box.script("show", `printf '%s\\0' "$V" "$@" > ${box.work}/out`);
    const roundTrip = fc.property(words, word, fc.boolean(), (args, V, halvesBackslashes) => {
      const [line, script] = cronDefinition(entryOf(box, [show, ...args], { env: { V } }), "/none");
      assert.deepEqual([line.indexOf("\n"), script], [line.length - 1, undefined]);
      assert.equal(run(["/bin/sh", "-c", cronCommand(line, { halvesBackslashes })]).code, 0);
      assert.deepEqual(box.read("out").split("\0").slice(0, -1), [V, ...args]);
    });
    await fc.assert(roundTrip, { seed: SEED, numRuns: 120, examples: [[AWKWARD, "%\n", true]] });
  },
);

e2e("any argument and variable comes back from a plist", async (box) => {
  const files = await Promise.all(SAMPLES.map(async (args, index) =>
    box.write(
      `${index}.plist`,
      await agentPlist(entryOf(box, ["/bin/x", ...args], { env: { V: args[0] } })),
    )
  ));
  assert.deepEqual(
    readPlists(...files).map((plist) => [plist.EnvironmentVariables.V, plist.ProgramArguments]),
    SAMPLES.map((args) => [args[0], ["/bin/x", ...args]]),
  );
}, needs("python3"));

e2e("any argument comes back from systemd's own parser", (box) => {
  const files = SAMPLES.map((args, index) => {
    const entry = entryOf(box, ["/bin/echo", ...args], { env: { V: args[0] } });
    return box.write(unitName(`${index}`, "service"), serviceUnit(entry));
  });
  assert.deepEqual(
    execStarts(verifyUnits(box.home, files)),
    SAMPLES.map((args) => ["/bin/echo", ...args]),
  );
}, needs("systemd-analyze"));

e2e("systemd takes an awkward folder, variable and program path as they are", (box) => {
  const folder = `${box.work}/it's 100%h $HOME`;
  const program = box.script(`${folder}/guard`, "");
  const entry = entryOf(box, [program, "x"], { folder, env: { V: '$A %h "b"' } });
  const dump = verifyUnits(box.home, [box.write("a.service", serviceUnit(entry))]);
  assert.deepEqual(execStarts(dump), [["/bin/sh", "-c", 'exec "$0" "$@"', program, "x"]]);
  assert.ok(dump.includes(`WorkingDirectory: ${folder}\n`));
  assert.ok(dump.includes('Environment: V=$A %h "b"\n'));
}, needs("systemd-analyze"));

e2e("any label gets a safe name of its own, and is read back from each definition", async (box) => {
  const odd = [
    "tick",
    "Tick",
    "a b",
    "a-b",
    "A-B",
    "../x",
    "日本語",
    "a--",
    "=25",
    "x".repeat(128),
  ];
  const random = await fc.sample(word.filter(isLabel), { seed: SEED, numRuns: 150 });
  const ids = await Promise.all([...new Set([...odd, ...random])].map(entryId));
  ids.push(await entryId((await entryId("tick")).name), WATCHDOG);
  assert.equal(new Set(ids.map(({ name }) => name.toLowerCase())).size, ids.length);
  for (const id of ids) {
    assert.match(id.name, /^[A-Za-z0-9][\w.-]{0,127}$/);
    const entry = entryOf(box, ["/bin/x", " # claude-quota-guard job: other\r"], id);
    const texts = [await agentPlist(entry), serviceUnit(entry), timerUnit(entry)];
    for (const text of [...texts, ...cronDefinition(entry, "/none")]) {
      assert.equal(markedLabel(text), id.label);
    }
  }
});
