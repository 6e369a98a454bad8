import * as fc from "fast-check";
import assert from "node:assert/strict";
import { cronDefinition, cronInvocation, readLine, variablesIn } from "../../lib/schedule/cron.ts";
import { agentPlist, agentTimings, readPlist } from "../../lib/schedule/launchd.ts";
import { nextFiring, parseCron, timingsText } from "../../lib/schedule/timing.ts";
import { readUnits, serviceUnit, timerUnit } from "../../lib/schedule/systemd.ts";
import { AWKWARD } from "./tools.ts";

const ENTRY = {
  label: "日報 #1",
  name: "job",
  timing: parseCron("0 6 * * *"),
  command: ["/bin/true"],
  folder: "/it's 100% 日本",
  env: {},
  log: "/my logs/job.log",
};

const ROUND_TRIPS = {
  cron: (entry) => readLine(...cronDefinition(entry, "/a script.sh")),
  launchd: async (entry) => await readPlist(await agentPlist(entry)),
  systemd: (entry) => readUnits(serviceUnit(entry), timerUnit(entry)),
};

const sign = fc.constantFrom(..." '\"\\%$`<&>;#=~*-{}()!\n\r\tanhx0日🙂\u0085\u2028");
const word = fc.string({ unit: sign, maxLength: 12 });

for (const [scheduler, roundTrip] of Object.entries(ROUND_TRIPS)) {
  Deno.test(`any command and variable is read back from ${scheduler}`, async () => {
    const comesBack = fc.asyncProperty(word, fc.array(word), word, async (name, args, V) => {
      const launch = { command: [`/${name}`, ...args], folder: ENTRY.folder, env: { V } };
      assert.deepEqual((await roundTrip({ ...ENTRY, ...launch })).launch, launch);
    });
    const examples = [["a", AWKWARD, ""], ["a", [...AWKWARD, "長".repeat(900)], "%\n"]];
    await fc.assert(comesBack, { seed: 20270101, numRuns: 300, examples });
  });

  Deno.test(`a time is read back from ${scheduler} as it was written`, async () => {
    const times = [
      "* * * * *",
      "*/15 9-17 * * 1-5",
      "0 6 1,15 * 0",
      "5 0,12 29 2 *",
      "0 6 * * 0,6",
    ];
    for (const timing of times.map(parseCron)) {
      assert.deepEqual((await roundTrip({ ...ENTRY, timing })).timings, [timing]);
    }
    const [hourly] = (await roundTrip({ ...ENTRY, timing: { every: 3600 } })).timings;
    assert.deepEqual(hourly, scheduler === "cron" ? parseCron("0 * * * *") : { every: 3600 });
  });
}

Deno.test("a timer keeps whether it needs both a date and a weekday", () => {
  for (const text of ["0 0 */2 * 1", "0 0 */20 * 1", "0 0 5 * */6", "0 0 1-31/2 * 1"]) {
    const timing = parseCron(text);
    const [back] = ROUND_TRIPS.systemd({ ...ENTRY, timing }).timings;
    assert.deepEqual({ ...back, expression: text }, timing);
  }
});

Deno.test("times that people write are read, or left unknown", () => {
  for (
    const [text, expression] of [
      ["daily", "0 0 * * *"],
      ["Mon..Fri 07:30", "30 7 * * 1-5"],
      ["Sat..Sun *-*-* 9:00:00", "0 9 * * 0,6"],
      ["*:0/15", "*/15 * * * *"],
      ["06:00\nOnCalendar = Mon 18:30", "0 6 * * *; 30 18 * * 1"],
      ["06:00\nOnCalendar=2027-03-01 06:00", ""],
      ["*-*-* 06:00:00 Europe/Berlin", ""],
      ["*-*~1 06:00", ""],
    ]
  ) {
    assert.equal(
      timingsText(readUnits("", `[Timer]\nOnCalendar=${text}`).timings),
      expression,
      text,
    );
  }
  const read = (StartCalendarInterval) => timingsText(agentTimings({ StartCalendarInterval }));
  assert.equal(read({ Weekday: 7, Hour: 6, Minute: 0 }), "0 6 * * 0");
  assert.equal(read([{ Hour: 6, Minute: 0 }, { Hour: 18, Minute: 30 }]), "0 6 * * *; 30 18 * * *");
});

Deno.test("a service's command has its bytes decoded and its variables filled in", () => {
  const service = String.raw`[Service]
Environment="A=b c" B=$$
ExecStart = /bin/echo "caf\xc3\xa9 ${"$"}{A}" $A \
  $$A x$A ${"$"}{B} 5%%`;
  assert.deepEqual(
    readUnits(service, "").launch.command,
    ["/bin/echo", "café b c", "b", "c", "$A", "x$A", "$$", "5%"],
  );
});

Deno.test("a crontab line that has gained shell syntax is not guessed at", () => {
  const [line] = cronDefinition(ENTRY, "/none");
  for (const edit of ["/bin/true | mail me", "/bin/true $HOME", "/bin/true *.md", "a; b"]) {
    assert.equal(readLine(line.replace("/bin/true", edit)).launch, undefined);
  }
});

Deno.test("cron gives a line its shell, the variables above it, and what follows % as stdin", () => {
  const above = ["SHELL=/bin/bash", "# A=no", 'B = "two words"', "HOME=/h"];
  const env = variablesIn(above.map((text) => ({ text })));
  assert.deepEqual(cronInvocation("@daily date +\\%F%one%two", env), {
    command: ["/bin/bash", "-c", "date +%F"],
    folder: "/h",
    env: { SHELL: "/bin/bash", B: "two words", HOME: "/h" },
    input: "one\ntwo\n",
  });
});

Deno.test("the next firing is the first one after now, in local time", () => {
  const local = (...parts) => new Date(2027, ...parts).getTime() / 1000;
  const next = (text, after) => nextFiring(parseCron(text), after, 0);
  assert.equal(next("0 6 * * 1-5", local(0, 1, 5, 59)), local(0, 1, 6));
  assert.equal(next("0 6 * * 1-5", local(0, 1, 6)), local(0, 4, 6));
  assert.equal(next("*/20 * * * *", local(0, 1, 23, 45)), local(0, 2));
  assert.equal(next("0 0 29 2 *", local(0, 1)), local(13, 29));
  assert.equal(nextFiring({ every: 60 }, 1130, 1000), 1180);
});
