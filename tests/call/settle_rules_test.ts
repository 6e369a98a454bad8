import assert from "node:assert/strict";
import { decide, resolve } from "../../lib/call/settle_rules.ts";
import { newAccount } from "../../lib/circuit/state.ts";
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
    ["a limit with exit 0 is a doubt", LIMIT, 0, {}, "", true],
    ["with probes off, exit 0 is not doubted", LIMIT, 0, { probeSeconds: 0 }, "answered", false],
    ["a login error is a doubt", "Not logged in", 1, {}, "", true],
    ["with probes off, it is believed", "Not logged in", 1, { probeSeconds: 0 }, "auth", false],
    ["an unknown failure counts", "boom", 1, {}, "counted", false],
    ["exit 2 does not", "boom", 2, { failures: 2 }, "failed", false],
    ["nor does the caller's own", "Prompt is too long", 1, { failures: 2 }, "failed", false],
    ["the third failure is a doubt", "boom", 1, { failures: 2 }, "counted", true],
    [
      "with probes off, the third failure opens",
      ...["boom", 1, { failures: 2, probeSeconds: 0 }, "counted repeated-exit-1", false],
    ],
  ]
) {
  Deno.test(`settling: ${name}`, () => {
    const { events, doubt } = decide(callThat(stdout, code), situation(given));
    assert.deepEqual([words(events), doubt !== undefined], [recorded, asks]);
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
    const { doubt } = decide(call, situation({ failures: 2 }));
    assert.deepEqual(
      words(resolve(call, doubt, [{ result, startedAt: NOW, model: null }])),
      recorded,
    );
  });
}
