import assert from "node:assert/strict";
import { rowOf, runOf } from "../../lib/db/run_rows.ts";
import { advance, MOST_REFUSALS, newRun } from "../../lib/run/machine.ts";
import { DAY, HOUR, NOW } from "../support/replies.ts";

const LIMIT = { reason: "quota-message", circuit: "default/all", incident: "one", passes: true };
const CHECKPOINT = { conversation: { id: "talk", folder: "/work", steps: 2 }, cost: 1 };
const [CATCH_UP, GIVE_UP] = [6 * HOUR, 8 * DAY];

function fired(given = {}, { at = NOW, id = "run" } = {}) {
  const { pid = 1, start_by = at + CATCH_UP, ...command } = given;
  return newRun({ job: "nightly", at }, {
    process: { pid, lock: "job-nightly" },
    command: { folder: "/work", scheduled: true, one_call: true, retry: false, ...command },
    deadlines: { start_by, give_up_at: at + GIVE_UP },
    repository: {},
  }, id);
}

/** Plays events on a run. A number moves the clock to that many seconds after the firing. */
function play(events, run = fired()) {
  let [now, effects] = [NOW, []];
  for (const event of events) {
    if (typeof event === "number") now = NOW + event;
    else {
      const before = structuredClone(run);
      const next = advance(run, event, now);
      assert.deepEqual(run, before, "the run that was given is left as it was");
      [run, effects] = [next.run, [...effects, ...next.effects]];
    }
  }
  return { run, effects };
}

const defined = (value) => JSON.parse(JSON.stringify(value));
const blocked = (blocker = LIMIT) => ({ type: "blocked", blocker });
const call = (state, more = {}, id = "a") => ({ type: "call", id, call: { state, ...more } });
const waits = (id = "a") => call("waiting", { blocker: LIMIT, checkpoint: CHECKPOINT }, id);
const ended = (state, goesOn = false) => ({ type: "ended", outcome: { state }, goesOn });
const invoked = (record, next) => ({ type: "invocation", id: "a", record, next });
const refused = (blocker = LIMIT, gaveUp = false) => ({
  type: "refused",
  id: "a",
  blocker,
  gaveUp,
});
const times = (count, event) => Array(count).fill(event);
const [admitted, gone, stop] = ["admitted", "gone", "stop"].map((type) => ({ type }));
const [tick, superseded] = [{ type: "tick", canWork: true }, { type: "superseded" }];
const callGone = { type: "call-gone", id: "a" };

const CUT = [admitted, call("running"), invoked({ kind: "quota", circuit: "c", cost: 1 }), waits()];
const PARKED = [...CUT, gone];
const SCRIPT = { one_call: false };

/** What happens, the events, the state and effects that follow, and how the run was fired. */
const LIVES = [
  ["a refusal that cannot pass skips it", [blocked({ reason: "held" })], "skipped"],
  ["with --catch-up=0 an outage skips it", [blocked()], "skipped", [], { start_by: NOW }],
  ["an outage has it wait", [blocked()], "waiting"],
  ["a call that is blocked has it wait", CUT, "waiting"],
  ["it runs while any call works", [...CUT, call("running", {}, "b")], "running"],
  ["it waits once that call has ended", [...CUT, call("running", {}, "b"), {
    type: "call",
    id: "b",
  }], "waiting"],
  ["the gate admits it", [admitted], "running"],
  ["the gate admits it after a wait", [blocked(), HOUR, admitted], "running"],
  ["its call goes on", [...CUT, HOUR, call("running")], "running"],
  ...["ok", "failed", "deferred"].map((end) => [`it ends as ${end}`, [admitted, ended(end)], end]),
  ["its process goes", [admitted, call("running"), gone], "vanished", ["vanished"]],
  ["its process goes between calls", [admitted, gone], "vanished", ["vanished"]],
  ["it goes with one call at work", [...CUT, call("running", {}, "b"), gone], "vanished", [
    "vanished",
  ]],
  ["a hold speaks for its going", [admitted, { ...gone, held: true }], "vanished"],
  ["it goes during --then", [admitted, ended("ok", true), gone], "ok", ["then-vanished"]],
  ["it waits up to its --catch-up time", [blocked(), CATCH_UP - 1, blocked()], "waiting"],
  ["its --catch-up time is over", [blocked(), CATCH_UP, blocked()], "skipped"],
  ["an earlier run may keep it past --catch-up", [
    blocked(),
    CATCH_UP,
    blocked({ reason: "earlier-run", passes: true }),
  ], "waiting"],
  ["once begun, it outwaits --catch-up", [...CUT, DAY, waits()], "waiting"],
  [
    "its --give-up-after time is over",
    [...CUT, GIVE_UP, ...times(2, refused(LIMIT, true)), ended("deferred")],
    "deferred",
    ["gave-up"],
  ],
  ["it goes while it waits to start", [blocked(), gone], "parked"],
  ["it goes while its call waits", PARKED, "parked"],
  ["its call goes first", [...CUT, callGone, gone], "parked"],
  ["its command ends over a call that was left", [...CUT, callGone, ended("deferred")], "parked"],
  ["its command goes on without that call", [...CUT, callGone, ended("ok")], "ok", [
    "left-unfinished",
  ]],
  [
    "a timeout drops the call that it has ended, and so parks nothing",
    [
      ...CUT,
      callGone,
      { type: "timed-out" },
      ended("deferred"),
    ],
    "deferred",
    ["left-unfinished"],
  ],
  ["a person ends it before it began", [blocked(), gone], "skipped", [], { scheduled: false }],
  ["it goes while it waits for spare quota", [
    blocked({ reason: "no-spare", passes: true }),
    gone,
  ], "skipped"],
  ["something else comes first", [...PARKED, superseded], "deferred", ["superseded"]],
  ["its restart is another call", [...PARKED, { ...superseded, restarted: true }], "deferred", [
    "not-the-same",
  ]],
  ["a hold speaks for its end", [...PARKED, { ...superseded, held: true }], "deferred"],
  ["a firing makes up for one that never began", [blocked(), gone, superseded], "skipped"],
  ["it is parked for too long", [...PARKED, GIVE_UP + 1, tick], "deferred", ["too-late"]],
  ["it is parked for too long to start", [blocked(), gone, CATCH_UP + 1, tick], "deferred", [
    "too-late",
  ]],
  ["tick leaves it during the outage", [...PARKED, { ...tick, canWork: false }], "parked"],
  ["tick restarts one call, once", [...PARKED, tick, 60, tick], "parked", ["restart"]],
  ["tick restarts a script that never began", [blocked(), gone, tick], "parked", [
    "restart",
  ], SCRIPT],
  ["tick restarts a script with --retry", [...PARKED, tick], "parked", ["restart"], {
    ...SCRIPT,
    retry: true,
  }],
  ["tick restarts no other script, and says so once", [...PARKED, tick, tick], "parked", [
    "not-restartable",
  ], SCRIPT],
  [
    "a restart that a pause has skipped is made again",
    [...PARKED, tick, 300, { ...tick, canWork: false }, 600, tick],
    "parked",
    ["restart", "restart"],
  ],
  ["a restart that never comes is told once", [...PARKED, tick, 300, tick, 600, tick], "parked", [
    "restart",
    "no-entry",
  ]],
  ...Object.entries({ waiting: [blocked()], running: [admitted], cut: CUT, parked: PARKED })
    .map(([name, events]) => [`it is stopped when ${name}`, [...events, stop, gone], "stopped"]),
  ["a stop during --then leaves its result", [admitted, ended("ok", true), stop], "ok"],
  ["nothing changes its result", [admitted, ended("failed"), stop, gone, admitted], "failed"],
  ["five calls fail in a row", [admitted, ...times(7, invoked({ kind: "unknown" }))], "running", [
    "calls-failing",
  ]],
  ["outages are no failures", [
    admitted,
    ...times(7, invoked({ kind: "quota", circuit: "c" })),
  ], "running"],
  ["it spins on refusals", [admitted, ...times(MOST_REFUSALS + 3, refused())], "running", [
    "cut-off",
  ]],
];

for (const [name, events, state, effects = [], live] of LIVES) {
  Deno.test(`a run is ${state}: ${name}`, () => {
    const after = play(events, fired(live));
    assert.deepEqual([after.run.state, after.effects], [state, effects]);
    assert.equal("live" in after.run, ["waiting", "running", "parked"].includes(state));
    const stored = JSON.parse(JSON.stringify(rowOf(after.run)));
    assert.deepEqual(defined(runOf(stored)), defined(after.run), "its row holds all of it");
  });
}

Deno.test("the same call takes up a parked run, with its cost, deadline and conversation", () => {
  const by = { ...play([DAY, admitted], fired({ pid: 2 }, { at: NOW + DAY, id: "next" })).run };
  const { run, effects } = play([...PARKED, DAY, { type: "continued", by }]);

  assert.deepEqual(effects, []);
  assert.deepEqual(
    [run.state, run.id, run.at, run.began_at, run.waited, run.cost],
    ["running", "next", NOW, NOW, DAY, 1],
  );
  assert.deepEqual([run.live.process.pid, run.live.deadlines.give_up_at], [2, NOW + GIVE_UP]);
  assert.deepEqual(run.live.calls.a.checkpoint, CHECKPOINT);
});

Deno.test("a run adds up its waits, and a skip names its incident", () => {
  const events = [blocked(), 60, admitted, 100, waits(), 400, call("running"), 500, ended("ok")];
  assert.equal(play(events).run.waited, 360);

  const { reason, incident } = play([blocked(), CATCH_UP, blocked()]).run;
  assert.deepEqual([reason, incident], ["quota-message", "one"]);
});

Deno.test("what a call spends counts, even as its run is stopped or parked", () => {
  const late = invoked({ kind: "killed", cost: 0.5 });
  for (const end of [stop, gone]) assert.equal(play([...CUT, end, late]).run.cost, 1.5);
});

Deno.test("a call that is killed at work forfeits its share of the budget", () => {
  const { run } = play([admitted, call("running", { reserved: 2 }), callGone]);
  assert.deepEqual([run.live.spending.forfeited, run.live.calls], [2, {}]);
});
