// What stands in a job's way once probes have run, and waiting until it has gone.

import { flushRaised } from "../alert/outbox.ts";
import { circuitStore } from "../circuit/file.ts";
import { worthProbing } from "../circuit/probe_timing.ts";
import type { Circuit, State } from "../circuit/state.ts";
import { runDueProbes } from "../probe/recovery.ts";
import { readGauges } from "../quota/readings.ts";
import { now, sleep, wait } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { readText, replaceFile } from "../base/files.ts";
import { waitForLock } from "../store/lock.ts";
import type { Settings } from "../config/settings.ts";
import { type Applicant, circuitsInTheWay, skipFor } from "./gate.ts";
import type { Skip } from "./ladder/policy.ts";

const POLL_SECONDS = 2;
const STAGGER_SECONDS = 10;

/** Why the job cannot run now, after any probe that is due. */
export async function obstacle(
  settings: Settings,
  applicant: Applicant,
): Promise<Skip | undefined> {
  const { account, options: { yieldAt } } = applicant;
  const inTheWay = (state: State): Circuit[] => circuitsInTheWay(settings, state, applicant);
  const state = await runDueProbes(settings, account, (state) => worthProbing(inTheWay(state)));
  const [circuit] = inTheWay(state);
  if (circuit) return skipFor(circuit);
  if (yieldAt === undefined) return undefined;
  const gauges = await readGauges(settings, account);
  // The probe for a reading may have met the limit itself.
  const [opened] = inTheWay(circuitStore(settings).read());
  if (opened) return skipFor(opened);
  const full = gauges.filter((gauge) => gauge.utilization >= yieldAt);
  if (full.length === 0) return undefined;
  return { reason: "yield", until: Math.max(...full.map(({ resets_at }) => resets_at ?? 0)) };
}

/**
 * Waits until nothing is in the way, or gives the obstacle that is still there at `deadline`.
 * It looks at the wall clock each time round, since timers stand still while the machine sleeps.
 */
export async function waitOut(
  settings: Settings,
  applicant: Applicant,
  deadline: number,
): Promise<Skip | undefined> {
  while (true) {
    const skip = await obstacle(settings, applicant) ?? await takeTurn(settings, applicant);
    if (!skip || now() >= deadline) return skip;
    await flushRaised(settings);
    await wait(Math.min(POLL_SECONDS, deadline - now()));
  }
}

/** Lets waiters go one at a time, since starting all at once gets throttled. */
async function takeTurn(settings: Settings, applicant: Applicant): Promise<Skip | undefined> {
  const path = `${settings.paths.locks}/catch-up`;
  const lastStart = (): number => Number(attempt(() => readText(path))) || 0;
  using _turn = await waitForLock(`${path}.lock`, 3 * STAGGER_SECONDS, lastStart)
    .catch(() => undefined);
  const since = (Date.now() - lastStart()) / 1000;
  if (since >= 0 && since < STAGGER_SECONDS) await sleep(STAGGER_SECONDS - since);
  // A waiter that went before may have met the limit again.
  const skip = await obstacle(settings, applicant);
  if (!skip) attempt(() => replaceFile(path, String(Date.now())));
  return skip;
}
