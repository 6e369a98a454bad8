// What a finished call means for the circuits. Pure.

import { type Rules, step, thresholdReached, worksOnlyForOthers } from "../circuit/machine.ts";
import { detailOf, observations, outageIn } from "../circuit/own_call.ts";
import type { Probe } from "../circuit/probe.ts";
import {
  API_ERROR,
  AUTH,
  type Caller,
  type Circuit,
  type CircuitEvent,
  incidentOf,
  modelName,
  type Outage,
  REPEATED,
  type State,
} from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { familyOf } from "../claude/usage.ts";
import type { Verdict } from "../claude/verdict.ts";
import { describeKind, isCallersOwn, isSameRefusal, isTransient } from "../claude/wordings.ts";

export interface EndedCall {
  account: Account;
  caller: Caller;
  startedAt: number;
  inJob: boolean;
  /** The label of the job that made it. */
  job?: string;
  /** False if a skill, an agent or an earlier conversation may have chosen another model. */
  modelIsSure?: boolean;
  /** The model that really ran, if the transcript says. */
  ranOn?: string | null;
  /** A circuit that an earlier turn met. This turn began after it opened, even in the same second. */
  after?: Circuit;
  /** Its job will try again after a passing fault, which a circuit must not prevent. */
  willRetry?: boolean;
  /** It had been answered before it failed. */
  progressed?: boolean;
  code: number;
  verdict: Verdict;
}

/** A suspected outage, which a probe must confirm or rule out. */
export interface Suspicion {
  /** The outage to record if the probe fails too, with no stated cause. */
  suspected?: Outage;
  /** The reason to open with if the probe fails just as the call did. */
  ifShared?: string;
  /** What to record if there turns out to be no outage. */
  otherwise: CircuitEvent[];
}

export interface CallMeaning {
  /** To record now. */
  events: CircuitEvent[];
  suspicion?: Suspicion;
  /** The login works for others, so its failure is this job's own. */
  loginIsJobs?: boolean;
}

export interface CircuitFacts {
  state: State;
  now: number;
  rules: Rules & { probeSeconds: number };
}

/** The caller whom a failure is about. A model that was named, but did not run, is not to blame. */
export function trueCaller({ caller, verdict, modelIsSure = true, ranOn }: EndedCall): Caller {
  const real = verdict.model ?? ranOn;
  const families = [caller.model, ranOn, verdict.model].flatMap((model) => familyOf(model) ?? []);
  const asNamed = modelIsSure && new Set(families).size <= 1;
  return asNamed || !real ? caller : { ...caller, model: real };
}

export function meaningOf(call: EndedCall, situation: CircuitFacts): CallMeaning {
  const { events, ...rest } = call.verdict.kind === "ok"
    ? afterSuccess(call, situation)
    : afterFailure(call, situation);
  return { ...rest, events: [...observations(call.account, call.verdict), ...events] };
}

function afterSuccess(call: EndedCall, { rules }: CircuitFacts): CallMeaning {
  const { caller, startedAt, inJob, job, ranOn, modelIsSure, verdict } = call;
  // At a limit, Claude still answers a few requests so that work can be wrapped up. Such an answer
  // does not show that the limit is over.
  if (verdict.reachedLimit) return { events: [] };
  const after = call.after && incidentOf(call.after);
  const proof = { caller, startedAt, inJob, job, ranOn, modelIsSure, after };
  const events: CircuitEvent[] = [{ type: "answered", ours: false, ...proof }];
  return verdict.needsProbe && rules.probeSeconds > 0
    ? { events: [], suspicion: { otherwise: events } }
    : { events };
}

/** For a failure that names an outage. `asOwnFailure` is what to record if a probe disproves that. */
function afterStatedOutage(
  call: EndedCall,
  { now, rules }: CircuitFacts,
  { stated, asOwnFailure }: { stated: Outage; asOwnFailure: CircuitEvent },
): CallMeaning {
  const { kind, needsProbe, interrupted, wrappedUp } = call.verdict;
  const mayProbe = rules.probeSeconds > 0;
  if (!mayProbe || (kind === "quota" && !needsProbe)) {
    return { events: [outageEvent(call, stated)] };
  }
  if (wrappedUp) {
    // The limit is certain, and the probe asks for its reset. If it is answered, that has passed.
    const passed = outageEvent(call, { ...stated, resetsAt: now });
    return { events: [], suspicion: { suspected: stated, otherwise: [passed] } };
  }
  // The message may have come from another service, so the reset time in it is not trusted.
  const suspected = interrupted ? stated : { ...stated, resetsAt: null };
  return { events: [], suspicion: { suspected, otherwise: [asOwnFailure] } };
}

function afterFailure(call: EndedCall, situation: CircuitFacts): CallMeaning {
  const { state, now, rules } = situation;
  const { inJob, job, verdict, code } = call;
  const { kind, structured } = verdict;
  const caller = trueCaller(call);
  const mayProbe = rules.probeSeconds > 0;
  const detail = `claude ${describeKind(kind)} (exit ${code})\n${detailOf(verdict)}`;
  const failed = (counts: boolean): CircuitEvent => ({
    type: "failed",
    caller,
    counts,
    inJob,
    detail,
  });

  if (kind === AUTH && worksOnlyForOthers(state.accounts[caller.account], job)) {
    return { events: [failed(false)], loginIsJobs: true };
  }
  const stated = outageIn(verdict);
  if (stated) return afterStatedOutage(call, situation, { stated, asOwnFailure: failed(false) });

  const counts = !isCallersOwn(kind) && (code === 1 || (code === 0 && structured));
  const events = [failed(counts)];
  const excused: CircuitEvent = { type: "excused", caller, detail };
  const isOneTooMany = counts &&
    thresholdReached(step(state, events, { now, rules }).state, caller.account, rules);
  const suspected = isOneTooMany
    ? { reason: REPEATED, model: null, resetsAt: null, detail: detailOf(verdict) }
    : undefined;
  if (!mayProbe) return { events: suspected ? [...events, outageEvent(call, suspected)] : events };
  if (verdict.unplaced) {
    return {
      events: [],
      suspicion: { suspected, ifShared: API_ERROR, otherwise: [...events, excused] },
    };
  }
  if (suspected) return { events, suspicion: { suspected, otherwise: [excused] } };
  // A job's failure is alerted at once, so a probe first checks that it is not everyone's.
  const mayBeShared = job !== undefined && !call.willRetry && isTransient(kind) &&
    kind !== "rate-limited";
  return mayBeShared ? { events, suspicion: { ifShared: REPEATED, otherwise: [] } } : { events };
}

/** Whether the probe has failed in the same way as the call. */
function isShared(
  { verdict }: EndedCall,
  { ifShared }: Suspicion,
  { verdict: probed }: Probe,
): boolean {
  if (!probed || !ifShared) return false;
  return ifShared === API_ERROR
    ? probed.unplaced && isSameRefusal(verdict.line, probed.line)
    : isTransient(probed.kind);
}

/** Whether the probe has met the call's fault, and another model may yet be free of it. */
export function mayBeOneModels(call: EndedCall, suspicion: Suspicion, probe: Probe): boolean {
  return isShared(call, suspicion, probe) && probe.verdict?.kind !== "network";
}

/** What to record once a suspicion has been put to a probe, and perhaps to another model's. */
export function eventsAfterProbe(
  call: EndedCall,
  suspicion: Suspicion,
  [probe, other]: Probe[],
): CircuitEvent[] {
  const { result, startedAt } = probe;
  const caller = trueCaller(call);
  if (result === "answered") {
    const { inJob } = call;
    return [{ type: "answered", caller, startedAt, ours: true, inJob }, ...suspicion.otherwise];
  }
  if (typeof result === "object") return [outageEvent(call, result)];
  if (suspicion.ifShared && isShared(call, suspicion, probe)) {
    const model = other?.result === "answered" ? modelName(caller.model) : null;
    const detail = detailOf(call.verdict);
    return [outageEvent(call, { reason: suspicion.ifShared, model, resetsAt: null, detail })];
  }
  return result === "failed" && suspicion.suspected
    ? [outageEvent(call, suspicion.suspected)]
    : suspicion.otherwise;
}

function outageEvent(call: EndedCall, outage: Outage): CircuitEvent {
  return {
    type: "outage",
    caller: trueCaller(call),
    startedAt: call.startedAt,
    job: call.job,
    progressed: call.progressed,
    outage,
  };
}
