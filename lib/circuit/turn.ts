// One turn of the state machine: the state that is being changed, and what is to be told of it.

import type { Settings } from "../config/settings.ts";
import type { Ending, Notice } from "./events.ts";
import { type AccountState, type Circuit, newAccount, type State } from "./state.ts";

export type Rules = Pick<
  Settings,
  "cooldownSeconds" | "failureThreshold" | "failureWindowSeconds"
>;

export interface Turn {
  state: State;
  notices: Notice[];
  now: number;
  rules: Rules;
}

export function accountIn({ state }: Turn, id: string): AccountState {
  return state.accounts[id] ??= newAccount(id);
}

export function close(turn: Turn, ending: Ending, ends: (circuit: Circuit) => boolean): void {
  const ended = turn.state.circuits.filter(ends);
  turn.state.circuits = turn.state.circuits.filter((circuit) => !ended.includes(circuit));
  for (const circuit of ended) turn.notices.push({ type: "closed", circuit, ending });
}
