import assert from "node:assert/strict";
import { alertFor } from "../../lib/alert/circuit_alerts.ts";
import { decodeState } from "../../lib/circuit/file.ts";
import { step } from "../../lib/circuit/machine.ts";
import { HOUR, NOW } from "../support/replies.ts";

const rules = { cooldownSeconds: 6 * HOUR, failureThreshold: 3, failureWindowSeconds: 600 };
const caller = { account: "default", model: null };
const key = "default/all";
const outage = { reason: "quota-message", model: null, resetsAt: NOW + HOUR, detail: "" };
const LIMIT = { type: "outage", caller, startedAt: NOW, outage };
const ANSWERED = { type: "probed", caller, key, result: "answered" };

const item = (job, steps, continues) => ({ job, steps, continues, command: `resume ${job}` });
const cut = (...facts) => ({ type: "cut-short", caller, item: item(...facts) });

/** For each alert that these batches of events raise, its lines on what was cut short. */
function told(...batches) {
  let state = decodeState({}, NOW);
  return batches.flatMap((events) => {
    const after = step(state, events, { now: NOW, rules });
    state = after.state;
    const background = { state, now: NOW, settings: {}, skipsDuring: () => new Map() };
    return after.notices.map((notice) =>
      alertFor(notice, background).lines.filter((line) => /cut short|more, see/.test(line))
    );
  });
}

Deno.test("a limit that cuts three jobs short still costs two alerts", () => {
  const gaveUp = { type: "gave-up", key, item: { ...item("c", 2, false), command: "by hand" } };
  const [opened, closed, ...more] = told(
    [LIMIT, cut("a", 8, true)],
    [LIMIT, cut("b", 1, false), cut("never-began", 0, false)],
    [LIMIT, cut("c", 2, true), gaveUp],
    [ANSWERED],
  );
  assert.deepEqual(opened, ["The job a was cut short after 8 steps; it continues by itself."]);
  assert.deepEqual([closed, more], [[
    "The job a was cut short after 8 steps; it is now continued where it stopped.",
    "The job b was cut short after 1 step; to continue it by hand: resume b",
    "The job c was cut short after 2 steps; to continue it by hand: by hand",
  ], []]);
});

Deno.test("in a long list, those that need a person keep their place", () => {
  const waiting = Array.from({ length: 30 }, (_, i) => cut(`w${i}`, 1, true));
  const [, closed] = told([LIMIT], [cut("manual", 3, false), ...waiting], [ANSWERED]);
  assert.match(closed[0], /resume manual$/);
  assert.deepEqual([closed.length, closed.at(-1).startsWith("For 19 more")], [13, true]);
});
