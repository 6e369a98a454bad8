// The one way to put a question to Claude: lock, read again, probe, record.

import { circuitStore } from "../circuit/file.ts";
import type { Event } from "../circuit/machine.ts";
import type { State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { tryLockOrDoWithout, waitForLock } from "../store/lock.ts";
import { type Probe, probe, PROBE_SECONDS, probeLockPath } from "./probe.ts";
import { record } from "./record.ts";

export interface Inquiry {
  /** One process at a time asks about a topic. */
  topic: string;
  account: Account;
  /** Whether to wait for another process that is asking. Otherwise nothing is asked. */
  wait: boolean;
  /**
   * The models to ask, given the latest state; none if there is no longer a question. Each is tried
   * only if the one before could not be asked. With `waited`, another process has just asked.
   */
  models(state: State, waited: boolean): (string | null)[];
  /** What to record, besides the probe's own observations. */
  conclude(found: Probe): Event[];
}

export interface Probed {
  state: State;
  /** Absent if nothing was asked: someone else was at it, or had just been. */
  probe?: Probe;
}

export async function inquire(settings: Settings, inquiry: Inquiry): Promise<Probed> {
  const path = probeLockPath(settings, inquiry.topic);
  using first = tryLockOrDoWithout(path);
  // A holder that outlasts its probe is stuck, and must not keep the question from being asked.
  using turn = first || !inquiry.wait
    ? undefined
    : await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined);
  const state = circuitStore(settings).read();
  if (!first && !inquiry.wait) return { state };

  let found: Probe | undefined;
  for (const model of inquiry.models(state, turn !== undefined)) {
    found = await probe(settings, inquiry.account, model);
    if (found.result !== "unusable") break;
  }
  if (!found) return { state };
  const events = [...found.observed, ...inquiry.conclude(found)];
  return { state: await record(settings, events), probe: found };
}
