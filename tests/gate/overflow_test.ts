import assert from "node:assert/strict";
import { newAccount, newCircuit } from "../../lib/circuit/state.ts";
import { decideOnOverflow } from "../../lib/gate/overflow.ts";
import { DAY, HOUR, NOW } from "../support/replies.ts";

function limit(seconds = 3 * DAY, fields = {}) {
  const ends = { opened_at: NOW, open_until: NOW + seconds + 60 };
  return {
    ...newCircuit({ account: "default", model: null, reason: "quota-message", ...ends }),
    ...{ resets_at: NOW + seconds, detail: "You've hit your weekly limit · resets Jan 4" },
    ...fields,
  };
}

function decide({ run = {}, month = {}, ...facts } = {}) {
  const accounts = { default: newAccount("default login"), key: newAccount("API key 1a2b3c") };
  const cap = (dollars, fields) => ({ dollars, spent: 0, reserved: 0, ...fields });
  const caps = { run: cap(3, run), month: cap(20, month) };
  const usual = { now: NOW, state: { accounts }, circuits: [limit()], caps };
  const { action, dollars, why } = decideOnOverflow({ ...usual, isJobStopped: false, ...facts });
  return dollars ?? why ?? action;
}

Deno.test("each of the plan's own limits is paid for", () => {
  for (
    const detail of [
      "You've hit your session limit · resets 3pm (UTC)",
      "You've hit your Opus limit · resets Jan 6, 5am (UTC)",
      "You've hit your limit · resets 3pm (UTC)",
      "You're out of extra usage · resets 3pm (UTC)",
      "5-hour limit reached ∙ resets 3pm",
      "Opus weekly limit reached ∙ resets Jan 6, 5am",
      "Claude AI usage limit reached|1799211600",
    ]
  ) assert.equal(decide({ circuits: [limit(DAY, { detail })] }), 3, detail);
});

Deno.test("nothing else is paid for, even beside a limit of the plan", () => {
  for (
    const fields of [
      { reason: "auth" },
      { reason: "billing" },
      { reason: "repeated-exit-1" },
      { manual: true },
      { account: "*" },
      { account: "key" },
      { resets_at: null },
      { detail: "You've hit your monthly spend limit · resets Feb 1" },
      { detail: "Your usage allocation has been disabled by your admin" },
      { detail: "API Error: 400 You have reached your specified API usage limits." },
    ]
  ) {
    const other = limit(HOUR, fields);
    for (const circuits of [[other], [limit(), other]]) {
      assert.equal(decide({ circuits }), "not-the-plan", JSON.stringify(fields));
    }
  }
  assert.equal(decide({ isJobStopped: true }), "job-stopped");
});

Deno.test("a run that would go around the shim does not start on the key", () => {
  assert.equal(decide({ goesAroundShim: true }), "around-shim");
});

Deno.test("a reset under 15 minutes away is waited for, by work that may wait that long", () => {
  const deadline = NOW + DAY;
  assert.equal(decide({ circuits: [limit(899)], deadline }), "reset-near");
  assert.equal(decide({ circuits: [limit(900)], deadline }), 3);
  assert.equal(decide({ circuits: [limit(DAY), limit(899)], deadline }), 3);
  assert.equal(decide({ circuits: [limit(899)] }), 3);
  assert.equal(decide({ circuits: [limit(899)], deadline: NOW + 60 }), 3);
});

Deno.test("a call gets all that both caps leave", () => {
  assert.equal(decide({ run: { spent: 1 } }), 2);
  assert.equal(decide({ month: { spent: 18, reserved: 1.5 } }), 0.5);
  assert.equal(decide({ month: { spent: 18, reserved: 2 } }), "queue");
  assert.equal(decide({ run: { spent: 3.01 } }), "run");
  assert.equal(decide({ month: { spent: 20 } }), "month");
  assert.equal(decide({ caps: undefined }), "unrecorded");
});

Deno.test("a call takes its turn only for money that it could then have", () => {
  assert.equal(decide({ mustLetAnotherPay: true }), "take-turns");
  assert.equal(decide({ mustLetAnotherPay: true, run: { spent: 3 } }), "run");
  assert.equal(decide({ mustLetAnotherPay: true, connector: "claude_ai_Gmail" }), "connector");
});

Deno.test("a key that has failed is tried again after an hour", () => {
  assert.equal(decide({ keyFailedAt: NOW - HOUR + 1 }), "key-failed");
  assert.equal(decide({ keyFailedAt: NOW - HOUR }), 3);
});
