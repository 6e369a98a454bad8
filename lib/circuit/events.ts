// What the state machine is told, and what it has to tell.

import type { Reading, Window } from "../claude/usage.ts";
import type { Caller, Circuit, CutShort, Gauge } from "./state.ts";

/** Something that stops Claude from working, on evidence that is believed. */
export interface Outage {
  reason: string;
  model: string | null;
  resetsAt: number | null;
  detail: string;
}

/** Claude has answered a call, or with `ours` a probe. */
export interface Proof {
  caller: Caller;
  startedAt: number;
  ours: boolean;
  inJob: boolean;
  job?: string;
  /** The model that really ran, if that is known. */
  ranOn?: string | null;
  /** False if it may have run on another model than the caller's. */
  modelIsSure?: boolean;
  /** An incident that it is known to have begun after. */
  after?: string;
}

export type Event =
  | ({ type: "answered" } & Proof)
  | { type: "failed"; caller: Caller; counts: boolean; inJob: boolean; detail: string }
  /** A probe has shown that the failure which reached the threshold was no outage. */
  | { type: "excused"; caller: Caller; detail: string }
  | { type: "outage"; caller: Caller; startedAt: number; job?: string; outage: Outage }
  /** For the circuit that stops this caller, if there is one. */
  | { type: "cut-short"; caller: Caller; item: CutShort }
  /** A conversation has stopped waiting for this circuit. */
  | { type: "gave-up"; key: string; item: CutShort }
  /** The conversation with this id has gone on by itself. */
  | { type: "went-on"; id: string }
  /** The probe of one circuit. `unclear` is a network fault or the like. */
  | { type: "probed"; caller: Caller; key: string; result: "answered" | "unclear" | Outage }
  /** A name that was thought to lead to a limited model has been answered. */
  | { type: "freed"; key: string; alias: string }
  | { type: "usage"; account: string; readings: Reading[]; limited: boolean; readAt?: number }
  | { type: "seen"; account: string; name: string; configDir?: string }
  | { type: "pause"; seconds: number; reason: string }
  | { type: "reset" };

export type Ending = "recovered" | "reset" | "narrowed" | "forgotten";

/** What the person must be told. */
export type Notice =
  | { type: "opened"; circuit: Circuit; again: boolean }
  | { type: "closed"; circuit: Circuit; ending: Ending }
  | { type: "failing"; account: string; calls: number; detail: string }
  | { type: "near-limit"; account: string; window: Window; gauge: Gauge };
