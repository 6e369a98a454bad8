// One tick: all that is due and that no call or job is there to do.

import { flush, raise } from "../alert/outbox.ts";
import { type Circuit, isOpen, QUOTA, type State } from "../circuit/state.ts";
import { currentAccount } from "../claude/account.ts";
import { runDueProbes } from "../probe/recovery.ts";
import { watchQuota } from "../quota/watch.ts";
import { isPaused } from "../job/condition.ts";
import { looksHung } from "../job/lateness.ts";
import { tellIfHung } from "../job/tell.ts";
import { afterTick, type Watch, watchStore } from "./watchdog_state.ts";
import { DAY, HOUR, now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { type Result, runChecks } from "./checks.ts";
import { type Facts, gatherFacts } from "./facts.ts";
import { healthAlert } from "./health_alert.ts";
import { ping } from "./heartbeat.ts";
import { restartOwed } from "./restart_owed.ts";
import { prune } from "./prune.ts";

/** The open circuits, and the limits whose reset has come: their end may wait long for a call. */
function toProbe(state: State): Circuit[] {
  if (state.circuits.some((circuit) => circuit.manual && isOpen(circuit, now()))) return [];
  return state.circuits.filter((circuit) =>
    isOpen(circuit, now()) || (circuit.reason === QUOTA && circuit.resets_at !== null)
  );
}

export async function tick(settings: Settings): Promise<void> {
  await flush(settings, { retryNow: true });
  const account = await currentAccount();
  const state = await runDueProbes(settings, account, toProbe);
  await watchQuota(settings, account);
  const facts = await gatherFacts(settings, { forTick: true });
  const pruneDue = await watchStore(settings).update(async (watch) => {
    Object.assign(watch, afterTick(watch, facts.now));
    if (state.circuits.some((circuit) => isOpen(circuit, facts.now))) {
      watch.circuit_open_at = facts.now;
    }
    facts.watch = { value: watch };
    await announce(settings, watch, runChecks(facts));
    const due = Math.abs(facts.now - watch.pruned_at) >= HOUR;
    if (due) watch.pruned_at = facts.now;
    return due;
  });
  for (const { job, active, files } of facts.jobs) {
    const { asleep } = facts.watch.value;
    if (!active || isPaused(job, now())) continue;
    if (job.running?.told_hung || !looksHung(job, now(), asleep)) continue;
    await files.store.update((job) => tellIfHung(settings, job, asleep));
  }
  await restartOwed(settings, facts.jobs);
  if (pruneDue) prune(settings);
  await flush(settings, { unhurried: true });
  await beat(settings, facts);
}

/** Pings last, so that a tick that breaks down sends none, and tells at once of a wrong URL. */
async function beat(settings: Settings, facts: Facts): Promise<void> {
  const failure = await ping(facts);
  if (JSON.stringify(failure) === JSON.stringify(facts.watch.value.ping_failure)) return;
  await watchStore(settings).update((watch) => {
    watch.ping_failure = failure;
    return announce(settings, watch, runChecks({ ...facts, watch: { value: watch } }));
  });
  await flush(settings, { unhurried: true });
}

/** Raises one alert for the problems that are new, and one for those last told a day ago. */
async function announce(settings: Settings, watch: Watch, results: Result[]): Promise<void> {
  const keyOf = ({ check, news }: Result): string => `${check} ${news}`;
  const problems = results.filter(({ news }) => news !== undefined);
  const fresh = problems.filter((problem) => !(keyOf(problem) in watch.told));
  const lasting = problems.filter((problem) =>
    !problem.once && Math.abs(now() - watch.told[keyOf(problem)]) >= DAY
  );
  if (fresh.length > 0) await raise(settings, healthAlert(fresh));
  if (lasting.length > 0) await raise(settings, healthAlert(lasting, { reminder: true }));

  const mayLast = (key: string): boolean =>
    results.some((result) =>
      result.unchecked ? key.startsWith(`${result.check} `) : key === keyOf(result)
    );
  watch.told = Object.fromEntries([
    ...Object.entries(watch.told).filter(([key]) => mayLast(key)),
    ...[...fresh, ...lasting].map((problem) => [keyOf(problem), now()]),
  ]);
}
