// What a finished call means for the circuits. Pure.

import { type Event, type Outage, type Rules, step, thresholdReached } from "../circuit/machine.ts";
import { type Caller, REPEATED, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Verdict } from "../claude/verdict.ts";
import { describeKind, isCallersOwn } from "../claude/wordings.ts";
import { detailOf, observations, outageIn } from "../probe/evidence.ts";
import type { Probe } from "../probe/probe.ts";

/** A conversation that an outage stopped part of the way. */
export interface CutShort {
  job?: string;
  steps: number;
  /** What continues it by hand. */
  command: string;
  /** Whether it continues by itself. */
  continues: boolean;
}

export interface Call {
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
  cutShort?: CutShort;
  code: number;
  verdict: Verdict;
}

/** A question for a probe. */
export interface Doubt {
  /** What to believe if Claude does not answer the probe, yet does not say why. */
  suspected?: Outage;
  /** What to record if there turns out to be no outage. */
  otherwise: Event[];
}

export interface Decision {
  /** To record now. */
  events: Event[];
  doubt?: Doubt;
}

export interface Situation {
  state: State;
  now: number;
  rules: Rules & { probeSeconds: number };
}

export function decide(call: Call, { state, now, rules }: Situation): Decision {
  const { caller, startedAt, inJob, verdict, code } = call;
  const { kind, doubtful, structured } = verdict;
  const observed = observations(call.account, verdict);
  const suspected = outageIn(verdict);
  const probing = rules.probeSeconds > 0;
  const detail = `claude ${describeKind(kind)} (exit ${code})\n${detailOf(verdict)}`;
  const failed = (counts: boolean): Event => ({ type: "failed", caller, counts, inJob, detail });

  if (kind === "ok") {
    const answered: Event = { type: "answered", caller, startedAt, ours: false, inJob };
    return suspected && probing
      ? { events: observed, doubt: { otherwise: [answered] } }
      : { events: [...observed, answered] };
  }
  if (suspected) {
    const believed = !probing || (kind === "quota" && !doubtful);
    if (believed) return { events: [...observed, outageEvent(call, suspected)] };
    // A doubtful line may be some other service's, and so may the reset in it.
    const doubt = { suspected: { ...suspected, resetsAt: null }, otherwise: [failed(false)] };
    return { events: observed, doubt };
  }

  const counts = !isCallersOwn(kind) && (code === 1 || (code === 0 && structured));
  const events = [...observed, failed(counts)];
  if (
    !counts || !thresholdReached(step(state, events, { now, rules }).state, caller.account, rules)
  ) {
    return { events };
  }
  const repeated = { reason: REPEATED, model: null, resetsAt: null, detail: detailOf(verdict) };
  return probing
    ? { events, doubt: { suspected: repeated, otherwise: [{ type: "excused", caller, detail }] } }
    : { events: [...events, outageEvent(call, repeated)] };
}

/** What to record once a doubt has been put to a probe. */
export function resolve(call: Call, doubt: Doubt, { result, startedAt }: Probe): Event[] {
  const { caller, inJob } = call;
  if (result === "answered") {
    return [{ type: "answered", caller, startedAt, ours: true, inJob }, ...doubt.otherwise];
  }
  const found = result === "unusable" ? undefined : result === "failed" ? doubt.suspected : result;
  return found ? [outageEvent(call, found)] : doubt.otherwise;
}

function outageEvent({ caller, startedAt }: Call, outage: Outage): Event {
  return { type: "outage", caller, startedAt, outage };
}
