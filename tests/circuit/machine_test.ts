import * as fc from "fast-check";
import assert from "node:assert/strict";
import { decodeState, encodeState } from "../../lib/circuit/file.ts";
import { step } from "../../lib/circuit/machine.ts";
import { blocking, covers, keyOf, nextProbe, openCircuits } from "../../lib/circuit/state.ts";
import { property } from "../support/property.ts";
import { DAY, HOUR, NOW } from "../support/replies.ts";

const rules = { cooldownSeconds: 6 * HOUR, failureThreshold: 3, failureWindowSeconds: 600 };

const caller = fc.record({
  account: fc.constantFrom("default", "other"),
  model: fc.constantFrom(null, "opus", "claude-sonnet-4-6"),
});
const outage = fc.record({
  reason: fc.constantFrom("quota-message", "auth", "billing", "repeated-exit-1"),
  model: fc.constantFrom(null, "opus", "sonnet"),
  resetIn: fc.constantFrom(null, -600, HOUR, 5 * DAY, 900 * DAY),
});
/** Each move waits (or finds that the clock went back), and then something happens. */
const moves = fc.array(
  fc.record({
    wait: fc.constantFrom(0, 1, 90, HOUR, 7 * HOUR, 6 * DAY, 40 * DAY, -DAY),
    type: fc.constantFrom(
      "answered",
      "failed",
      "outage",
      "outage",
      "probed",
      "probed",
      "pause",
      "reset",
    ),
    caller,
    outage,
    took: fc.constantFrom(0, 2 * HOUR),
    result: fc.constantFrom("answered", "unclear", "outage"),
    pick: fc.nat(),
  }),
  { maxLength: 40, size: "max" },
);

function eventOf(
  { type, caller, outage: { reason, model, resetIn }, took, result, pick },
  state,
  now,
) {
  const limit = reason === "quota-message";
  const resetsAt = limit && resetIn !== null ? now + resetIn : null;
  const outage = { reason, model: limit ? model : null, resetsAt, detail: "" };
  const circuit = state.circuits[pick % state.circuits.length];
  return {
    ...{ type, outage, startedAt: now - took, ours: false, inJob: false, counts: true, detail: "" },
    caller: type === "probed" && circuit ? { ...caller, account: circuit.account } : caller,
    ...{ key: circuit && keyOf(circuit), result: result === "outage" ? outage : result },
    ...{ seconds: HOUR, reason: "pause" },
  };
}

/** Plays the moves, calling `check` after each, and gives the end. */
function play(moves, check = () => {}) {
  let [state, now] = [decodeState({}, NOW), NOW];
  for (const move of moves) {
    now += move.wait;
    const [before, frozen, event] = [state, structuredClone(state), eventOf(move, state, now)];
    const after = step(before, [event], { now, rules });
    assert.deepEqual(before, frozen);
    check({ before, ...after, event, now });
    state = after.state;
  }
  return { state, now };
}

property("no circuit opens, changes much or closes untold", [moves], (moves) => {
  const told = new Map();
  play(moves, ({ state, notices }) => {
    for (const { type, circuit } of notices.filter(({ circuit }) => circuit)) {
      if (type === "opened") told.set(keyOf(circuit), circuit);
      else assert.ok(told.delete(keyOf(circuit)), "its end was told, and its start was not");
    }
    assert.deepEqual(state.circuits.map(keyOf).sort(), [...told.keys()].sort());
    for (const circuit of state.circuits) {
      assert.equal(circuit.reason, told.get(keyOf(circuit)).reason);
    }
  });
}, 500);

property("left alone, every circuit ends", [moves], (moves) => {
  let latest = NOW;
  const { state } = play(moves, ({ now }) => latest = Math.max(latest, now));
  assert.deepEqual(openCircuits(state, latest + 5 * DAY + 60), []);
}, 500);

property(
  "once Claude is up, each circuit but a pause is probed soon, and closes",
  [moves],
  (moves) => {
    let { state, now } = play(moves);
    for (const circuit of openCircuits(state, now).filter(({ manual }) => !manual)) {
      assert.ok(nextProbe(circuit, now, 900) <= now + 5 + 900 * 2 ** Math.min(circuit.relapses, 4));
      const caller = { account: circuit.account, model: circuit.probe_model };
      const event = { type: "probed", key: keyOf(circuit), caller, result: "answered" };
      ({ state } = step(state, [event], { now, rules }));
    }
    assert.ok(openCircuits(state, now).every(({ manual }) => manual));
  },
  500,
);

property(
  "only an outage or a pause opens, and only a probe, a reset or a later call closes early",
  [moves],
  (moves) => {
    play(moves, ({ before, state, event, now }) => {
      const [was, is] = [before, state].map((state) => openCircuits(state, now));
      if (event.type === "failed") assert.deepEqual(is, was);
      if (event.type === "answered") {
        const began = (circuit) => event.startedAt > circuit.probed_at;
        const ends = (circuit) =>
          !circuit.manual && covers(circuit, event.caller) && began(circuit);
        assert.deepEqual(is, was.filter((circuit) => !ends(circuit)));
      }
      if (event.type === "outage" && event.startedAt === now) {
        assert.notDeepEqual(blocking(state, event.caller, now), []);
      }
      if (event.type !== "reset" && was.some(({ manual }) => manual)) {
        assert.ok(is.some(({ manual }) => manual));
      }
    });
  },
  500,
);

property("the file keeps every state as it is", [moves], (moves) => {
  play(moves, ({ state, now }) => {
    const stored = JSON.parse(JSON.stringify(encodeState(state, now)));
    for (const later of [now, now + HOUR, now + 10 * DAY]) {
      assert.deepEqual(decodeState(stored, later).circuits, state.circuits);
    }
  });
});

Deno.test("what the classic guard writes over our file is heeded", () => {
  const caller = { account: "default", model: null };
  const outage = { reason: "auth", model: null, resetsAt: null, detail: "" };
  const { state } = step(
    decodeState({}, NOW),
    [{ type: "outage", caller, outage, startedAt: NOW }],
    {
      now: NOW,
      rules,
    },
  );
  const after = (change) =>
    openCircuits(decodeState({ ...encodeState(state, NOW), ...change }, NOW), NOW);
  assert.deepEqual(after({ open_until: 0, opened_at: 0, reason: null }), []);
  const [paused] = after({ open_until: NOW + DAY, reason: "holiday" });
  assert.deepEqual([paused.reason, paused.manual, paused.account], ["holiday", true, "*"]);
});

Deno.test("a call that has worked since before a limit, and meets it late, opens it again", () => {
  const limit = { reason: "quota-message", model: null, resetsAt: NOW + HOUR, detail: "" };
  const met = { type: "outage", caller: { account: "default", model: null }, outage: limit };
  const { state } = step(decodeState({}, NOW), [{ ...met, startedAt: NOW }], { now: NOW, rules });
  const now = NOW + HOUR + 600;

  const late = step(state, [{ ...met, startedAt: NOW - HOUR, progressed: true }], { now, rules });
  assert.equal(openCircuits(late.state, now).length, 1);
  assert.deepEqual(late.notices, []);
});

Deno.test("a login error is probed after 60 s, doubling up to 5 minutes, and is told once", () => {
  const caller = { account: "default", model: null };
  const outage = { reason: "auth", model: null, resetsAt: null, detail: "" };
  const met = { type: "outage", caller, outage, startedAt: NOW };
  let now = NOW;
  let { state } = step(decodeState({}, now), [met], { now, rules });
  for (const gap of [60, 120, 240, 300, 300]) {
    const [circuit] = state.circuits;
    assert.equal(nextProbe(circuit, now, 900), now + gap);
    now += gap;
    const probed = { type: "probed", caller, key: keyOf(circuit), result: outage };
    const after = step(state, [probed], { now, rules });
    assert.deepEqual(after.notices, []);
    state = after.state;
  }
});
