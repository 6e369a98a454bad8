// Paying on the overflow key: gathering what the decision needs, and reserving the money.

import { raiseOnce } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Circuit, incidentOf } from "../circuit/state.ts";
import { loadSettings, type Settings } from "../config/settings.ts";
import { alertedAt } from "../db/alerted.ts";
import { database, reading, startedAnewAt } from "../db/database.ts";
import { findJob, isPaused } from "../db/jobs.ts";
import { isUnderWay, monthStart, paymentsOfRun, paymentsSince, totalPaid } from "../db/payments.ts";
import { canContinueByHand, checkpointsOf } from "../db/run_facts.ts";
import { findRun } from "../db/runs.ts";
import { CALLS, jobKey, newId, type Payment, PAYMENTS } from "../db/schema.ts";
import { isCutCallInLine } from "./key_line.ts";
import { keyFailedAt } from "./key_state.ts";
import {
  type Cap,
  decideOnOverflow,
  isCapReached,
  type OverflowDecision,
  type OverflowFacts,
} from "./overflow.ts";
import {
  aroundShimAlert,
  connectorAlert,
  monthsCapAlert,
  type PaidModel,
  payingAlert,
  runsCapAlert,
} from "./paying_alerts.ts";

/** Work that has --overflow: a run that is yet to begin, or a `PayingCall`. */
export interface Payer {
  job: string;
  /** Its --overflow. */
  dollars: number;
  deadline?: number;
  /** A claude.ai connector that its flags name, or that its conversation has used. */
  connector?: string;
  run?: string;
  call?: string;
  /** Whether it has work half done, and so goes before its run's other calls. */
  isCut?: boolean;
}

export interface PayingCall extends Payer {
  run: string;
  call: string;
}

/** The settings that --overflow needs and that are not set. */
export function missingForOverflow(settings: Settings): string[] {
  const missing: string[] = [];
  if (settings.overflowKeyCommand === undefined) missing.push("overflow_key_command");
  if (settings.overflowMonthlyUsd === undefined) missing.push("overflow_monthly_usd");
  return missing;
}

/** Money is only `reserved` while its call is alive. After that it counts as spent. */
function capOf(settings: Settings, dollars: number, payments: Payment[]): Cap {
  const reserved = totalPaid(payments.filter((payment) => isUnderWay(settings, payment)));
  return { dollars, spent: totalPaid(payments) - reserved, reserved };
}

/** Undefined if the month's payments are not all known, as after the database has started anew. */
function monthsCap(settings: Settings): Cap | undefined {
  const since = monthStart(now());
  const payments = paymentsSince(settings, since);
  const isWhole = database(settings).lasting && (startedAnewAt(settings) ?? 0) < since;
  if (!payments || !isWhole) return undefined;
  return capOf(settings, settings.overflowMonthlyUsd ?? 0, payments);
}

function capsOf(settings: Settings, { dollars, run }: Payer): OverflowFacts["caps"] {
  const month = monthsCap(settings);
  const ofRun = run === undefined ? [] : paymentsOfRun(settings, run);
  return month && ofRun && { month, run: capOf(settings, dollars, ofRun) };
}

function mustLetAnotherPay(settings: Settings, { run, call, isCut }: Payer): boolean {
  if (run === undefined) return false;
  const isAnotherPaying = (paymentsOfRun(settings, run) ?? [])
    .some((payment) => payment.reserved_for !== call && isUnderWay(settings, payment));
  return isAnotherPaying || (!isCut && isCutCallInLine(settings, run));
}

/** A query for the ids of a job's runs that called claude. Its one value is the job's label. */
const CALLING_RUNS = `SELECT id FROM runs WHERE job = ? AND (state = 'skipped') = 0
  AND EXISTS (SELECT 1 FROM calls WHERE calls.run = runs.id)`;

/** A connector that was used in this run, or in the last good one of those that called claude. */
function connectorOfRuns(settings: Settings, { job, run = "" }: Payer): string | undefined {
  const lastGoodRun = `${CALLING_RUNS} AND state = 'ok' ORDER BY rowid DESC LIMIT 1`;
  const clause = `run IN (?, (${lastGoodRun})) AND more ->> 'connector' IS NOT NULL LIMIT 1`;
  return CALLS.where(reading(settings), clause, run, job)[0]?.connector;
}

/**
 * Whether the job went around the shim on this account, in its last run that called claude. Such a
 * call can neither pay nor wait, so a run that began in the limit would be lost.
 */
function wentAroundShim(settings: Settings, job: string, { account }: Circuit): boolean {
  const lastRun = `${CALLING_RUNS} ORDER BY rowid DESC LIMIT 1`;
  // A claude that an agent has started has no `began_ms`, and is that agent's to make up for.
  const clause = `run = (${lastRun}) AND account = ?
    AND more ->> 'call' IS NULL AND more ->> 'began_ms' IS NOT NULL LIMIT 1`;
  return CALLS.where(reading(settings), clause, job, account).length > 0;
}

/** Decides on work that `circuits` stop, and alerts of what keeps it from paying. Reserves nothing. */
export function askToPay(settings: Settings, payer: Payer, circuits: Circuit[]): OverflowDecision {
  // Work may wait for days, and what counts is what the person allows now.
  const { overflowKeyCommand, overflowMonthlyUsd } = loadSettings();
  settings.overflowKeyCommand = overflowKeyCommand;
  settings.overflowMonthlyUsd = overflowMonthlyUsd;
  if (missingForOverflow(settings).length > 0) return { action: "refuse", why: "not-set" };
  const job = findJob(settings, payer.job);
  const connector = payer.connector ?? connectorOfRuns(settings, payer);
  const decision = decideOnOverflow({
    now: now(),
    state: circuitStore(settings).read(),
    circuits,
    deadline: payer.deadline,
    isJobStopped: job !== undefined && (job.hold !== undefined || isPaused(job, now())),
    connector,
    goesAroundShim: payer.call === undefined &&
      circuits.some((circuit) => wentAroundShim(settings, payer.job, circuit)),
    keyFailedAt: keyFailedAt(settings),
    caps: capsOf(settings, payer),
    mustLetAnotherPay: mustLetAnotherPay(settings, payer),
  });
  const why = decision.action === "refuse" ? decision.why : undefined;
  if (why === "unrecorded") warnUnrecorded();
  if (why === "month") alertOfMonthsCap(settings);
  if (why === "run") alertOfRunsCap(settings, payer, circuits[0]);
  if (why === "connector" && connector) {
    const key = `overflow connector ${payer.job} ${connector}`;
    raiseOnce(settings, key, connectorAlert(payer.job, connector));
  }
  if (why === "around-shim") {
    raiseOnce(settings, `overflow around ${payer.job}`, aroundShimAlert(payer.job));
  }
  return decision;
}

export function warnUnrecorded(): void {
  warn("The overflow key is not used, since this month's payments cannot be kept", "overflow");
}

interface PaymentRequest {
  circuits: Circuit[];
  /** The most that the run's budget and the call's own flags allow. */
  most: number;
  conversation: Payment["conversation"];
}

/**
 * Decides again, and reserves what may be paid. Call it in a transaction, and start nothing on the
 * key unless that is saved.
 */
export function reservePayment(
  settings: Settings,
  payer: PayingCall,
  { circuits, most, conversation }: PaymentRequest,
): Payment | undefined {
  const decision = askToPay(settings, payer, circuits);
  if (decision.action !== "pay") return undefined;
  const payment = {
    id: newId(),
    at: now(),
    job: payer.job,
    run: payer.run,
    incident: incidentOf(circuits[0]),
    dollars: Math.min(decision.dollars, most),
    reserved_for: payer.call,
    conversation,
  };
  PAYMENTS.save(database(settings), payment);
  return payment;
}

/** Puts what was spent in the place of a reservation. */
export function finishPayment(settings: Settings, payment: Payment): void {
  const db = database(settings);
  db.write(() => {
    // Its run may have gone on under another id meanwhile, so the row is not replaced.
    const sql = "UPDATE payments SET dollars = ?, more = ? WHERE id = ?";
    db.run(sql, payment.dollars, JSON.stringify({ at_most: payment.at_most }), payment.id);
    const month = monthsCap(settings);
    if (month && isCapReached(month)) alertOfMonthsCap(settings);
  });
}

/** Once for each job and limit, before the first request. */
export function alertOfPaying(
  settings: Settings,
  { job, dollars }: Payer,
  { circuit, ...model }: { circuit: Circuit } & PaidModel,
): void {
  const alert = payingAlert({
    job,
    ...model,
    runsCap: dollars,
    monthsCap: settings.overflowMonthlyUsd ?? 0,
    paidThisMonth: monthsCap(settings)?.spent ?? 0,
    planIsBackAt: circuit.open_until,
  });
  raiseOnce(settings, `overflow paying ${job} ${incidentOf(circuit)}`, alert);
}

/** However many conversations a run leaves for a person to continue, one alert names them. */
export function leftConversationsKey(job: string, run: string): string {
  return jobKey(job, `left ${run}`);
}

function alertOfRunsCap(settings: Settings, payer: Payer, circuit: Circuit): void {
  const { job, dollars: cap, deadline = 0 } = payer;
  const mayWait = deadline > now();
  const run = payer.run === undefined ? undefined : findRun(settings, payer.run);
  const left = run && !mayWait ? checkpointsOf(run).filter(canContinueByHand) : [];
  // One alert has named the run's conversations already, and its later calls add nothing to that.
  if (run && alertedAt(settings, leftConversationsKey(job, run.id)) !== undefined) return;
  const key = run && left.length > 0
    ? leftConversationsKey(job, run.id)
    : `overflow spent ${job} ${incidentOf(circuit)}`;
  raiseOnce(settings, key, runsCapAlert(job, { cap, mayWait, left }));
}

function alertOfMonthsCap(settings: Settings): void {
  const cap = settings.overflowMonthlyUsd ?? 0;
  raiseOnce(settings, `overflow month ${monthStart(now())} ${cap}`, monthsCapAlert(cap));
}
