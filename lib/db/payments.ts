// Real money: what calls have paid on the overflow key.

import { dollars } from "../base/text.ts";
import { cutOffCost } from "../claude/cut_off_cost.ts";
import { exactCost, findTranscript } from "../claude/transcript.ts";
import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { isCallAlive } from "./runs.ts";
import { type Payment, PAYMENTS } from "./schema.ts";

/** Reading a transcript takes time, and a call that waits asks for the payments every two seconds. */
const cutOffPayments = new Map<string, Payment>();

/**
 * A reservation whose claude has ended without saying what it spent, at what its transcript shows.
 * With nothing to show, all of it may have been spent.
 */
export function afterCutOff(payment: Payment): Payment {
  const { conversation: where, dollars: reserved } = payment;
  const transcript = where && findTranscript(where.config_dir, where.folder, where.id);
  const shown = where && transcript ? cutOffCost(transcript, where.offset) : undefined;
  if (shown?.isExact) return { ...payment, dollars: shown.dollars };
  return { ...payment, dollars: Math.min(reserved, shown?.dollars ?? reserved), at_most: true };
}

function asItStands(settings: Settings, payment: Payment): Payment {
  if (payment.reserved_for === undefined || isUnderWay(settings, payment)) return payment;
  const known = cutOffPayments.get(payment.id) ?? afterCutOff(payment);
  cutOffPayments.set(payment.id, known);
  return known;
}

/** Undefined if they cannot be read. */
function paymentsWhere(
  settings: Settings,
  clause: string,
  value: string | number,
): Payment[] | undefined {
  return PAYMENTS.tryWhere(reading(settings), clause, value)
    ?.map((payment) => asItStands(settings, payment));
}

/** The payments since a time, oldest first. */
export function paymentsSince(settings: Settings, since: number): Payment[] | undefined {
  return paymentsWhere(settings, "at >= ? ORDER BY at", since);
}

export function paymentsOfRun(settings: Settings, run: string): Payment[] | undefined {
  return paymentsWhere(settings, "run = ?", run);
}

export function paymentsForIncident(settings: Settings, incident: string): Payment[] {
  return paymentsWhere(settings, "incident = ?", incident) ?? [];
}

/** A run that goes on under another id takes along what it has paid. */
export function movePayments(settings: Settings, from: string, to: string): void {
  database(settings).run("UPDATE payments SET run = ? WHERE run = ?", to, from);
}

/** Whether its call is still at work, and so may give some of it back. */
export function isUnderWay(settings: Settings, { reserved_for }: Payment): boolean {
  return reserved_for !== undefined && isCallAlive(settings, reserved_for);
}

export function totalPaid(payments: Payment[]): number {
  return exactCost(payments.reduce((sum, { dollars }) => sum + dollars, 0));
}

export interface Paid {
  paid_usd: number;
  /** Set if a call was cut off before it said what it spent, so that less may have been paid. */
  paid_at_most?: true;
}

export interface JobPaid extends Paid {
  label: string;
}

/** What each job has paid since a time. Calls under way do not count yet. */
export function paidByJob(settings: Settings, since: number): JobPaid[] {
  const payments = paymentsSince(settings, since) ?? [];
  return perJob(payments.filter((payment) => !isUnderWay(settings, payment)));
}

/** The sum of each job's payments, the most first. */
export function perJob(payments: Payment[]): JobPaid[] {
  const paid = payments.filter(({ dollars }) => dollars > 0);
  return [...Map.groupBy(paid, ({ job }) => job)]
    .map(([label, payments]): JobPaid => ({
      label,
      paid_usd: totalPaid(payments),
      paid_at_most: payments.some(({ at_most }) => at_most) || undefined,
    }))
    .sort((a, b) => b.paid_usd - a.paid_usd);
}

export function paidInAll(jobs: Paid[]): number {
  return jobs.reduce((sum, { paid_usd }) => sum + paid_usd, 0);
}

/** What these jobs have paid together, such as `$1.25` or `up to $1.25`. */
export function describePaid(jobs: Paid[]): string {
  const sum = dollars(paidInAll(jobs));
  return jobs.some(({ paid_at_most }) => paid_at_most) ? `up to ${sum}` : sum;
}

/** When the local calendar month of a time began. */
export function monthStart(at: number): number {
  const date = new Date(at * 1000);
  return new Date(date.getFullYear(), date.getMonth(), 1).getTime() / 1000;
}
