// The state machine's one entrance, which hands each event to its rule.

import { DAY } from "../base/clock.ts";
import { learnFromAnswer, learnFromProbe } from "./closing.ts";
import { keepCutShort, noteGoneOn } from "./cut_short.ts";
import type { Event, Notice } from "./events.ts";
import { countFailure, endStreak, tellIfFailing } from "./failures.ts";
import { recordReading } from "./gauges.ts";
import { meetOutage, pause } from "./opening.ts";
import { blocking, EVERY_ACCOUNT, keyOf, type State } from "./state.ts";
import { accountIn, close, type Rules, type Turn } from "./turn.ts";

export type { Event };

/** How long an incident or an account is kept with no news of it. */
const FORGET_AFTER = 30 * DAY;

/** The state after some events, and what to tell of them. Pure. */
export function step(
  before: State,
  events: Event[],
  { now, rules }: { now: number; rules: Rules },
): { state: State; notices: Notice[] } {
  // The state is plain JSON, and the runtime takes longer to set up structuredClone than to do this.
  const turn: Turn = { state: JSON.parse(JSON.stringify(before)), notices: [], now, rules };
  for (const event of events) apply(turn, event);
  forgetOld(turn);
  return { state: turn.state, notices: turn.notices };
}

function apply(turn: Turn, event: Event): void {
  const { state, now } = turn;
  switch (event.type) {
    case "answered":
      return learnFromAnswer(turn, event);
    case "failed":
      return countFailure(turn, event);
    case "excused":
      return tellIfFailing(turn, event);
    case "outage":
      return meetOutage(turn, event);
    case "probed":
      return learnFromProbe(turn, event);
    case "freed":
      for (const circuit of state.circuits.filter((circuit) => keyOf(circuit) === event.key)) {
        circuit.aliases = circuit.aliases.filter((alias) => alias !== event.alias);
      }
      return;
    case "usage":
      for (const reading of event.readings) recordReading(turn, event, reading);
      return;
    case "cut-short": {
      const [circuit] = blocking(state, event.caller, now);
      return circuit && keepCutShort(circuit, event.item);
    }
    case "gave-up": {
      const circuit = state.circuits.find((circuit) => keyOf(circuit) === event.key);
      return circuit && keepCutShort(circuit, event.item, true);
    }
    case "went-on":
      for (const circuit of state.circuits) noteGoneOn(circuit, event.id);
      return;
    case "seen": {
      const seen = { name: event.name, config_dir: event.configDir, seen_at: now };
      Object.assign(accountIn(turn, event.account), seen);
      return;
    }
    case "pause":
      return pause(turn, event);
    case "reset":
      for (const account of Object.values(state.accounts)) {
        account.failures = [];
        endStreak(account);
      }
      return close(turn, "reset", () => true);
  }
}

function forgetOld(turn: Turn): void {
  const { state, now } = turn;
  close(turn, "forgotten", (circuit) => now - circuit.open_until > FORGET_AFTER);
  for (const [id, account] of Object.entries(state.accounts)) {
    const idle = id === EVERY_ACCOUNT
      ? account.failures.length === 0
      : account.seen_at > 0 && now - account.seen_at > FORGET_AFTER;
    if (idle && !state.circuits.some((circuit) => circuit.account === id)) {
      delete state.accounts[id];
    }
  }
}
