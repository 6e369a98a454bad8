import assert from "node:assert/strict";
import { eventsAfterProbe, meaningOf } from "../../lib/call/circuit_rules.ts";
import { step } from "../../lib/circuit/machine.ts";
import { blocking, newAccount } from "../../lib/circuit/state.ts";
import { judge } from "../../lib/claude/verdict.ts";

const NOW = 1_800_000_000;
const RULES = { cooldownSeconds: 21600, failureThreshold: 3, failureWindowSeconds: 600 };
const LIMIT = "You've hit your weekly limit · resets Jan 20, 5am (UTC)";

function callThat(stdout, code, more = {}) {
  const verdict = judge({ args: ["-p", "hi"], code, signal: null, stdout, stderr: "", now: NOW });
  const account = { id: "default", name: "default login", env: {} };
  const caller = { account: "default", model: null };
  return { account, caller, startedAt: NOW - 5, inJob: false, code, verdict, ...more };
}

function situation({ failures = 0, probeSeconds = 900 } = {}) {
  const own = { ...newAccount("default login"), failures: Array(failures).fill(NOW - 10) };
  const state = { last_success: 0, circuits: [], accounts: { default: own }, unknown: {} };
  return { state, now: NOW, rules: { ...RULES, probeSeconds } };
}

/** Events in a word each, without those that every call gives. */
function words(events) {
  return events.filter(({ type }) => type !== "seen" && type !== "usage")
    .map(({ type, outage, counts }) => outage?.reason ?? (counts ? "counted" : type)).join(" ");
}

for (
  const [name, stdout, code, given, recorded, asks] of [
    ["an answer is proof", "Hello", 0, {}, "answered", false],
    ["a limit is believed", LIMIT, 1, {}, "quota-message", false],
    ["a limit with exit 0 is a suspicion", LIMIT, 0, {}, "", true],
    ["with probes off, exit 0 is not doubted", LIMIT, 0, { probeSeconds: 0 }, "answered", false],
    ["a login error is a suspicion", "Not logged in", 1, {}, "", true],
    ["with probes off, it is believed", "Not logged in", 1, { probeSeconds: 0 }, "auth", false],
    ["an unknown failure counts", "boom", 1, {}, "counted", false],
    ["exit 2 does not", "boom", 2, { failures: 2 }, "failed", false],
    ["nor does the caller's own", "Prompt is too long", 1, { failures: 2 }, "failed", false],
    ["the third failure is a suspicion", "boom", 1, { failures: 2 }, "counted", true],
    [
      "with probes off, the third failure opens",
      ...["boom", 1, { failures: 2, probeSeconds: 0 }, "counted repeated-exit-1", false],
    ],
  ]
) {
  Deno.test(`settling: ${name}`, () => {
    const { events, suspicion } = meaningOf(callThat(stdout, code), situation(given));
    assert.deepEqual([words(events), suspicion !== undefined], [recorded, asks]);
  });
}

const BILLING = { reason: "billing", model: null, resetsAt: null, detail: "" };

for (
  const [name, stdout, code, result, recorded] of [
    ["an answered probe blames the caller", "Not logged in", 1, "answered", "answered failed"],
    ["a probe's own outage wins", "Not logged in", 1, BILLING, "billing"],
    ["a failed probe leaves a failure believed", "Not logged in", 1, "failed", "auth"],
    ["a failed probe leaves exit 0 a success", LIMIT, 0, "failed", "answered"],
    ["a probe that cannot run is no evidence", "Not logged in", 1, "unusable", "failed"],
    ["an answered probe excuses the third failure", "boom", 1, "answered", "answered excused"],
    ["a failed probe confirms the third failure", "boom", 1, "failed", "repeated-exit-1"],
  ]
) {
  Deno.test(`settling: ${name}`, () => {
    const call = callThat(stdout, code);
    const { suspicion } = meaningOf(call, situation({ failures: 2 }));
    assert.deepEqual(
      words(eventsAfterProbe(call, suspicion, [{ result, startedAt: NOW, model: null }])),
      recorded,
    );
  });
}

const OPUS_LIMIT = "You've hit your Opus limit · resets Jan 20, 5am (UTC)";
const named = (model, more) => ({ caller: { account: "default", model }, ...more });

/** The state and the notices after these calls, a minute apart. */
function after(...calls) {
  let { state, now, rules } = situation();
  const notices = [];
  for (const call of calls) {
    now += 60;
    const { events } = meaningOf({ ...call, startedAt: now - 5 }, { state, now, rules });
    const stepped = step(state, events, { now, rules });
    state = stepped.state;
    notices.push(...stepped.notices);
  }
  const stops = (model) => blocking(state, { account: "default", model }, now).length > 0;
  return { state, notices, stops };
}

for (
  const [name, facts, stopped] of [
    ["a plain call stops the default", named(null), [null, "opus"]],
    ["a plain call on another name stops that", named("best"), ["best", "opus"]],
    ["a Sonnet call does not stop Sonnet", named("sonnet"), ["opus"]],
    ["a skill does not stop the default", named(null, { modelIsSure: false }), ["opus"]],
    ["a subagent does not stop the default", named(null, { ranOn: "claude-sonnet-5" }), ["opus"]],
  ]
) {
  Deno.test(`the Opus limit in ${name}`, () => {
    const { stops } = after(callThat(OPUS_LIMIT, 1, facts));
    assert.deepEqual([null, "best", "sonnet", "opus"].filter(stops), stopped);
  });
}

for (
  const [name, facts, closes] of [
    ["on Opus", named("opus"), true],
    ["that turned out to run on Opus", named("sonnet", { ranOn: "claude-opus-5" }), true],
    ["that named Opus and ran on Sonnet", named("opus", { ranOn: "claude-sonnet-5" }), false],
    ["that may have run on any model", named("opus", { modelIsSure: false }), false],
  ]
) {
  Deno.test(`a later success ${name} ${closes ? "ends" : "leaves"} the Opus limit`, () => {
    const { stops } = after(callThat(OPUS_LIMIT, 1, named("opus")), callThat("Hello", 0, facts));
    assert.equal(stops("opus"), !closes);
  });
}

Deno.test("a turn in the same second ends a limit only if it is known to have followed it", () => {
  const { state } = after(callThat(LIMIT, 1));
  const [circuit] = state.circuits;
  const context = { ...situation(), state, now: circuit.opened_at };
  const left = (more) => {
    const { events } = meaningOf(callThat("Hi", 0, { startedAt: context.now, ...more }), context);
    return step(state, events, context).state.circuits.length;
  };
  assert.deepEqual([left({}), left({ after: circuit })], [1, 0]);
});

Deno.test("a job's passing fault is a suspicion at once, unless it will retry", () => {
  const asks = (more) =>
    meaningOf(callThat("API Error: 529 Overloaded", 1, more), situation()).suspicion !== undefined;
  assert.deepEqual([{}, { job: "j" }, { job: "j", willRetry: true }].map(asks), [
    false,
    true,
    false,
  ]);
});
