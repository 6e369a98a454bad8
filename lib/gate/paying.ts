// Paying on the overflow key: gathering what the decision needs, reserving, and what is alerted.

import type { Alert } from "../alert/alert.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { now, zonedTime } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { dollars, shellWord } from "../base/text.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Circuit, incidentOf } from "../circuit/state.ts";
import { loadSettings, type Settings } from "../config/settings.ts";
import { alertedAt, forgetAlerted } from "../db/alerted.ts";
import { database, startedAnewAt, Stored } from "../db/database.ts";
import { findJob } from "../db/jobs.ts";
import { isUnderWay, monthStart, paymentsOfRun, paymentsSince, totalPaid } from "../db/payments.ts";
import { findRun } from "../db/runs.ts";
import { newId, type Payment, PAYMENTS } from "../db/schema.ts";
import {
  type Cap,
  decideOnOverflow,
  isCapReached,
  isKeyAtRest,
  type OverflowDecision,
  type OverflowFacts,
} from "./overflow.ts";

/** Work that has --overflow. */
export interface Payer {
  job: string;
  /** Its --overflow. */
  dollars: number;
  /** Absent until the run has begun. */
  run?: string;
  call?: string;
  deadline?: number;
}

const KEY_FAILED = "overflow key";

/** The settings that --overflow needs and that are not set. */
export function missingForOverflow(settings: Settings): string[] {
  return [
    ...settings.overflowKeyCommand === undefined ? ["overflow_key_command"] : [],
    ...settings.overflowMonthlyUsd === undefined ? ["overflow_monthly_usd"] : [],
  ];
}

function keyState(settings: Settings): Stored<{ failed_at?: number }> {
  return new Stored<{ failed_at?: number }>(settings, "overflow-key", () => ({}));
}

export function keyFailedAt(settings: Settings): number | undefined {
  return keyState(settings).read().failed_at;
}

/** A database that started anew this month has lost the month's payments. */
function hasWholeRecord(settings: Settings): boolean {
  return database(settings).lasting && (startedAnewAt(settings) ?? 0) < monthStart(now());
}

/** What a call had reserved when it was killed counts as spent, since nobody knows better. */
function capsOf(settings: Settings, { dollars, run, call }: Payer): OverflowFacts["caps"] {
  const ofMonth = paymentsSince(settings, monthStart(now()));
  const ofRun = run === undefined ? [] : paymentsOfRun(settings, run);
  if (!ofMonth || !ofRun || !hasWholeRecord(settings)) return undefined;
  function cap(dollars: number, payments: Payment[]): Cap {
    const open = payments.filter((one) => one.reserved_for !== call && isUnderWay(settings, one));
    return { dollars, spent: totalPaid(payments) - totalPaid(open), reserved: totalPaid(open) };
  }
  return { run: cap(dollars, ofRun), month: cap(settings.overflowMonthlyUsd ?? 0, ofMonth) };
}

function rivalsOf(settings: Settings, { run, call }: Payer): number {
  if (run === undefined) return 0;
  const paying = (paymentsOfRun(settings, run) ?? []).map(({ reserved_for }) => reserved_for);
  return Object.entries(findRun(settings, run)?.live?.calls ?? {})
    .filter(([id, { state }]) => id !== call && state !== "left" && !paying.includes(id)).length;
}

/** Decides on work that `circuits` stop, and alerts of a cap that is in its way. Reserves nothing. */
export function askToPay(settings: Settings, payer: Payer, circuits: Circuit[]): OverflowDecision {
  // Work may wait for days, and what counts is what the person allows now.
  const { overflowKeyCommand, overflowMonthlyUsd } = loadSettings();
  Object.assign(settings, { overflowKeyCommand, overflowMonthlyUsd });
  if (missingForOverflow(settings).length > 0) return { action: "refuse", why: "not-set" };
  const job = findJob(settings, payer.job);
  const decision = decideOnOverflow({
    ...{ now: now(), state: circuitStore(settings).read(), circuits, deadline: payer.deadline },
    isJobStopped: Boolean(job?.hold || job?.paused && now() < (job.paused.until ?? Infinity)),
    keyFailedAt: keyFailedAt(settings),
    caps: capsOf(settings, payer),
    rivals: rivalsOf(settings, payer),
  });
  const why = decision.action === "refuse" ? decision.why : undefined;
  if (why === "unrecorded") warnUnrecorded();
  if (why === "month") alertOfMonthsCap(settings);
  if (why === "run") {
    raiseOnce(
      settings,
      `overflow spent ${payer.job} ${incidentOf(circuits[0])}`,
      runsCapAlert(payer),
    );
  }
  return decision;
}

export function warnUnrecorded(): void {
  warn("The overflow key is not used, since this month's payments cannot be kept", "overflow");
}

/**
 * Decides again, and reserves what may be paid, `most` at most. Call it in a transaction, and start
 * nothing on the key unless that is saved. The reservation counts as spent until `finishPayment`.
 */
export function reservePayment(
  settings: Settings,
  payer: Payer,
  { circuits, most }: { circuits: Circuit[]; most: number },
): Payment | undefined {
  const decision = askToPay(settings, payer, circuits);
  if (decision.action !== "pay") return undefined;
  const { job, run, call } = payer;
  const incident = incidentOf(circuits[0]);
  const dollars = Math.min(decision.dollars, most);
  const payment = { id: newId(), at: now(), job, run: run!, incident, dollars, reserved_for: call };
  PAYMENTS.save(database(settings), payment);
  return payment;
}

/** Puts what was really spent in the place of a reservation. If that is unknown, all of it was. */
export function finishPayment(settings: Settings, payment: Payment, dollars?: number): void {
  database(settings).write(() => {
    const sql = "UPDATE payments SET dollars = ?, more = '{}' WHERE id = ?";
    database(settings).run(sql, dollars ?? payment.dollars, payment.id);
    const month = capsOf(settings, { job: payment.job, dollars: 0 })?.month;
    if (month && isCapReached(month)) alertOfMonthsCap(settings);
  });
}

/** Stops the key for a while. `why` must hold nothing that the key's command has printed. */
export function noteKeyFailed(settings: Settings, why: string): void {
  warn(`The overflow key cannot be used: ${why}`);
  keyState(settings).update((key) => {
    key.failed_at = now();
    raiseOnce(settings, KEY_FAILED, {
      headline: "The overflow key cannot be used",
      title: "overflow key FAILED",
      needsYou: true,
      lines: [
        `Cause: ${why}.`,
        "Jobs with --overflow go without it, like any other job. It is tried again every hour, " +
        "and this is told once.",
        "Next: mend the key or overflow_key_command, and run: claude-quota-guard recover",
      ],
    });
  });
}

export function hasKeyFailed(settings: Settings): boolean {
  return isKeyAtRest(keyFailedAt(settings), now());
}

/** Lets the next call try the key. */
export function retryKey(settings: Settings): void {
  if (keyFailedAt(settings) !== undefined) keyState(settings).remove();
}

export function noteKeyWorked(settings: Settings, { at }: Payment): void {
  // A call that began before the key failed shows nothing.
  const failedAt = keyFailedAt(settings) ?? -Infinity;
  if (failedAt >= at || alertedAt(settings, KEY_FAILED) === undefined) return;
  database(settings).write(() => {
    retryKey(settings);
    forgetAlerted(settings, KEY_FAILED);
    raise(settings, {
      headline: "The overflow key works again",
      title: "overflow key RECOVERED",
      good: true,
      lines: ["Jobs with --overflow pay on it while the plan is at its limit."],
    });
  });
}

/** Once for each job and limit, before the first request. */
export function alertOfPaying(settings: Settings, payer: Payer, circuit: Circuit): void {
  const paid = capsOf(settings, { job: payer.job, dollars: 0 })?.month.spent ?? 0;
  raiseOnce(settings, `overflow paying ${payer.job} ${incidentOf(circuit)}`, {
    headline: `${payer.job} goes on with your API key, for up to ${dollars(payer.dollars)} a run`,
    title: `job ${payer.job} is PAYING on the overflow key`,
    lines: [
      `This costs real money until the plan is back, ${zonedTime(circuit.open_until)}.`,
      `Paid so far this month: ${dollars(paid)} of ${dollars(settings.overflowMonthlyUsd!)}.`,
      `Next: nothing. To end the run: claude-quota-guard stop ${shellWord(payer.job)}`,
    ],
  });
}

function runsCapAlert({ job, dollars: cap, deadline = 0 }: Payer): Alert {
  return {
    headline: `${job} has spent its ${dollars(cap)} on your API key`,
    title: `job ${job} has SPENT its --overflow`,
    lines: [
      deadline > now()
        ? "The run waits for the plan, and then goes on where it stopped."
        : "The run may not wait for the plan, so it is deferred.",
      "Next: nothing, or raise its --overflow.",
    ],
  };
}

function alertOfMonthsCap(settings: Settings): void {
  const cap = settings.overflowMonthlyUsd ?? 0;
  raiseOnce(settings, `overflow month ${monthStart(now())} ${cap}`, {
    headline: `This month's ${dollars(cap)} for your API key is spent`,
    title: "overflow has reached its MONTHLY CAP",
    lines: [
      "Until next month, jobs with --overflow go without the key, like any other job.",
      "Next: nothing, or raise overflow_monthly_usd.",
    ],
  });
}
