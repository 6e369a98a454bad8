// The one way to put a question to Claude: lock, read again, probe, record.

import { circuitStore } from "../circuit/file.ts";
import type { Event } from "../circuit/events.ts";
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
  /** How long a probe may take, if that is less than usual. */
  seconds?: number;
  /**
   * The models to ask in turn, given the latest state; none if there is no longer a question. With
   * `waited`, another process has just asked.
   */
  models(state: State, waited: boolean): (string | null)[];
  /** Whether to go on to the next model. By default, only if this one could not be asked. */
  asksNext?(found: Probe): boolean;
  /** What to record, besides the probes' own observations. */
  conclude(last: Probe, all: Probe[]): Event[];
}

export interface Probed {
  state: State;
  /** Absent if nothing was asked: someone else was at it, or had just been. */
  probe?: Probe;
}

export async function inquire(settings: Settings, inquiry: Inquiry): Promise<Probed> {
  const { account, seconds = PROBE_SECONDS, asksNext = isUnusable } = inquiry;
  const path = probeLockPath(settings, inquiry.topic);
  using first = tryLockOrDoWithout(path);
  // A holder that outlasts its probe is stuck, and must not keep the question from being asked.
  using turn = first || !inquiry.wait
    ? undefined
    : await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined);
  const state = circuitStore(settings).read();
  if (!first && !inquiry.wait) return { state };

  const all: Probe[] = [];
  for (const model of inquiry.models(state, turn !== undefined)) {
    all.push(await probe(settings, account, { model, seconds }));
    if (!asksNext(all.at(-1)!)) break;
  }
  const last = all.at(-1);
  if (!last) return { state };
  const events = [...all.flatMap(({ observed }) => observed), ...inquiry.conclude(last, all)];
  return { state: await record(settings, events), probe: last };
}

function isUnusable({ result }: Probe): boolean {
  return result === "unusable";
}
