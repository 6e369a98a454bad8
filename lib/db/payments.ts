// Real money: what calls have paid on the overflow key.

import { exactCost } from "../claude/transcript.ts";
import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { isCallAlive } from "./runs.ts";
import { type Payment, PAYMENTS } from "./schema.ts";

/** The payments since a time, oldest first. Undefined if they cannot be read. */
export function paymentsSince(settings: Settings, since: number): Payment[] | undefined {
  return PAYMENTS.tryWhere(reading(settings), "at >= ? ORDER BY at", since);
}

export function paymentsOfRun(settings: Settings, run: string): Payment[] | undefined {
  return PAYMENTS.tryWhere(reading(settings), "run = ?", run);
}

export function paymentsForIncident(settings: Settings, incident: string): Payment[] {
  return PAYMENTS.where(reading(settings), "incident = ?", incident);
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

export interface JobPaid {
  label: string;
  paid_usd: number;
}

/** What each job has paid since a time, the most first. Calls under way do not count yet. */
export function paidByJob(settings: Settings, since: number): JobPaid[] {
  const paid = (paymentsSince(settings, since) ?? [])
    .filter((payment) => payment.dollars > 0 && !isUnderWay(settings, payment));
  return [...Map.groupBy(paid, ({ job }) => job)]
    .map(([label, payments]) => ({ label, paid_usd: totalPaid(payments) }))
    .sort((a, b) => b.paid_usd - a.paid_usd);
}

export function paidInAll(jobs: JobPaid[]): number {
  return jobs.reduce((sum, { paid_usd }) => sum + paid_usd, 0);
}

/** When the local calendar month of a time began. */
export function monthStart(at: number): number {
  const date = new Date(at * 1000);
  return new Date(date.getFullYear(), date.getMonth(), 1).getTime() / 1000;
}
