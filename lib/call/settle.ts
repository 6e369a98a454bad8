// What a finished call means for the circuits. Doubts are put to a probe here.

import { circuitStore } from "../circuit/file.ts";
import { type Event, type Outage, thresholdReached } from "../circuit/machine.ts";
import { blocking, type Caller, type Circuit, REPEATED, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Verdict } from "../claude/verdict.ts";
import { describeKind, isCallersOwn, type Kind } from "../claude/wordings.ts";
import { now } from "../base/clock.ts";
import { tryLockOrDoWithout, waitForLock } from "../store/lock.ts";
import type { Settings } from "../config/settings.ts";
import { probe, PROBE_SECONDS, probeLockPath } from "../probe/probe.ts";
import { detailOf, observations, outageIn, record } from "../probe/record.ts";

export interface Call {
  account: Account;
  caller: Caller;
  startedAt: number;
  inJob: boolean;
  code: number;
  verdict: Verdict;
}

export interface Settled {
  /** The verdict's kind, unless a probe has shown that an exit 0 was a limit. */
  kind: Kind;
  /** The open circuit that its failure belongs to. */
  circuit?: Circuit;
}

export async function settle(settings: Settings, call: Call): Promise<Settled> {
  const { caller, startedAt, inJob, verdict, code } = call;
  const { kind, doubtful, structured } = verdict;
  const observed = observations(call.account, verdict);
  const suspected = outageIn(verdict);
  const probing = settings.probeSeconds > 0;
  const detail = `claude ${describeKind(kind)} (exit ${code})\n${detailOf(verdict)}`;
  const failed = (counts: boolean): Event => ({ type: "failed", caller, counts, inJob, detail });
  const answered: Event = { type: "answered", caller, startedAt, ours: false, inJob };
  const settled = (state: State, kind: Kind): Settled =>
    isCallersOwn(kind) ? { kind } : { kind, circuit: blocking(state, caller, now())[0] };

  if (kind === "ok") {
    if (!suspected || !probing) await record(settings, [...observed, answered]);
    else {
      const state = await inquire(settings, call, { observed, otherwise: [answered] });
      if (blocking(state, caller, now()).length > 0) return settled(state, "quota");
    }
    return { kind };
  }
  if (suspected) {
    const believed = !probing || (kind === "quota" && !doubtful);
    const state = believed
      ? await record(settings, [...observed, outageEvent(call, suspected)])
      // A doubtful line may be some other service's, and so may the reset in it.
      : await inquire(settings, call, {
        observed,
        suspected: { ...suspected, resetsAt: null },
        otherwise: [failed(false)],
      });
    return settled(state, kind);
  }

  const counts = !isCallersOwn(kind) && (code === 1 || (code === 0 && structured));
  const state = await record(settings, [...observed, failed(counts)]);
  if (!counts || !thresholdReached(state, caller.account, settings)) return settled(state, kind);
  const repeated = { reason: REPEATED, model: null, resetsAt: null, detail: detailOf(verdict) };
  return settled(
    probing
      ? await inquire(settings, call, {
        observed: [],
        suspected: repeated,
        otherwise: [{ type: "excused", caller, detail }],
      })
      : await record(settings, [outageEvent(call, repeated)]),
    kind,
  );
}

function outageEvent({ caller, startedAt }: Call, outage: Outage): Event {
  return { type: "outage", caller, startedAt, outage };
}

interface Doubt {
  observed: Event[];
  /** What to believe if Claude does not answer the probe, yet does not say why. */
  suspected?: Outage;
  /** What to record if there turns out to be no outage. */
  otherwise: Event[];
}

/** Puts a doubt to a probe. Calls that fail together share one. */
async function inquire(settings: Settings, call: Call, doubt: Doubt): Promise<State> {
  const { account, caller } = call;
  const { observed, suspected, otherwise } = doubt;
  const path = probeLockPath(settings, `${caller.account}/doubt/${caller.model ?? ""}`);
  using first = tryLockOrDoWithout(path);
  if (!first) {
    // Whatever the other probe finds will be in the state by the time that it lets go.
    using turn = await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined);
    if (turn) return await recordUnlessStopped();
  }
  if (blocking(circuitStore(settings).read(), caller, now()).length > 0) {
    return await recordUnlessStopped();
  }

  const startedAt = now();
  const { result, observed: seen } = await probe(settings, account, caller.model);
  const found = typeof result === "object" ? result : result === "failed" ? suspected : undefined;
  const proof: Event[] = result === "answered"
    ? [{ type: "answered", caller, startedAt, ours: true, inJob: call.inJob }]
    : [];
  const outcome = found ? [outageEvent(call, found)] : [...proof, ...otherwise];
  return await record(settings, [...observed, ...seen, ...outcome]);

  function recordUnlessStopped(): Promise<State> {
    const stopped = blocking(circuitStore(settings).read(), caller, now()).length > 0;
    return record(settings, [...observed, ...stopped ? [] : otherwise]);
  }
}
