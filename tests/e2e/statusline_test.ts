import assert from "node:assert/strict";
import { DAY, HOUR, NOW, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

/** Three days into the week. */
function json(fiveHour, weekly) {
  const rate_limits = {
    five_hour: { used_percentage: fiveHour, resets_at: NOW + HOUR },
    seven_day: { used_percentage: weekly, resets_at: NOW + 4 * DAY },
  };
  return JSON.stringify({ model: { display_name: "Opus é" }, rate_limits });
}

const redraw = (box, input, args = [], env = {}) =>
  box.run(["statusline", ...args], { input, env });
const windows = async (box) => JSON.parse((await runHere(box, ["usage", "--json"])).stdout).windows;

e2e("it shows both windows and the forecast, and stores the reading at no cost", async (box) => {
  assert.equal((await redraw(box, json(23.5, 30))).stdout, "5h 24% · week 30%, will last\n");
  const { stdout } = await redraw(box, json(42, 60));
  assert.equal(stdout, "5h 42% · week 60%, runs out Sun 12:00\n");
  assert.deepEqual(
    (await windows(box)).map(({ utilization, runs_out_at }) => [utilization, runs_out_at]),
    [[0.42, null], [0.6, NOW + 2 * DAY]],
  );
  assertHas((await runHere(box, ["status"])).stdout, "60%", "runs out Sun Jan 3 12:00, 2d early");
  assert.deepEqual([box.calls, box.probes], [[], []]);
});

e2e("a redraw with nothing new writes nothing, and an old reading goes stale", async (box) => {
  await redraw(box, json(42, 30));
  const file = () => Deno.statSync(box.paths.database);
  const before = file();
  box.now += HOUR - 60;
  await redraw(box, json(42, 30));
  assertHas((await redraw(box, json(35, 30))).stdout, "week 30% (stale)");
  assert.deepEqual([file().ino, file().mtime], [before.ino, before.mtime]);
  assertHas((await runHere(box, ["status"])).stdout, "stale: 59m old");
});

e2e("a limit shows as a stop, and its window as full", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.call();
  assertHas(
    (await redraw(box, json(5, 97))).stdout,
    "week 100%, full",
    "stopped (limit) until Wed",
  );
  assert.match((await runHere(box, ["status"])).stdout, /weekly \[#{20}\] 100% .*full/);
});

e2e("an open question shows in the line and in status", async (box) => {
  await runHere(box, ["ask", "Delete the branch?"]);
  assertHas((await redraw(box, json(5, 9))).stdout, " · 1 question\n");
  assertHas((await runHere(box, ["status"])).stdout, "Delete the branch?");
});

e2e("each account has its own readings", async (box) => {
  await redraw(box, json(1, 10));
  await redraw(box, json(2, 20), [], { CLAUDE_CONFIG_DIR: `${box.home}/work` });
  const weeks = (await windows(box)).filter(({ window }) => window === "seven_day");
  assert.deepEqual(weeks.map((week) => [week.account_name, week.utilization]).sort(), [
    ["default login", 0.1],
    ["login in ~/work", 0.2],
  ]);
});

e2e("the person's own status line gets the JSON, and is shown instead", async (box) => {
  const input = json(42, 30);
  assert.equal((await redraw(box, input, ["--", "cat"])).stdout, input);
  assert.equal((await redraw(box, input, ["--", "cat | wc -l | tr -d ' '"])).stdout, "0\n");
  assert.equal((await windows(box)).length, 2);
  for (const broken of ["false", "no-such-program"]) {
    const { code, stdout } = await redraw(box, input, ["--", broken]);
    assert.deepEqual([code, stdout], [0, "5h 42% · week 30%, will last\n"]);
  }
});

e2e("it never fails", async (box) => {
  const odd = { five_hour: { used_percentage: "9" }, seven_day: { used_percentage: -1 } };
  for (const input of ["", "{", "null", "[]", "{}", JSON.stringify({ rate_limits: odd })]) {
    const { code, stdout } = await redraw(box, input);
    assert.deepEqual([code, stdout], [0, "no quota reading\n"]);
  }
  box.write(box.configFile, "not = = toml");
  box.write(box.paths.database, "damaged");
  const unwritable = { CLAUDE_GUARD_STATE_DIR: `${box.write("a-file", "")}/state` };
  for (const [args, env] of [[["--oops"], {}], [[], unwritable]]) {
    const { code, stdout } = await redraw(box, `\ufeff${json(42, 30)}\r\n`, args, env);
    assert.deepEqual([code, stdout], [0, "5h 42% · week 30%, will last\n"]);
  }
});
