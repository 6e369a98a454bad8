// Whether a call that has failed goes on. Each start of claude for one call is a leg. Pure.

import { isTransient, type Kind } from "../../claude/wordings.ts";
import type { Settings } from "../../config/settings.ts";
import type { Progress } from "../progress.ts";

/** How often a call goes on after a fault that no limit or login explains. */
const MOST_FAULTS = 3;
/** Claude has already retried for minutes, so the first pause is short. */
const FIRST_PAUSE_SECONDS = 5;

export interface Leg {
  /** The key of the circuit that cut the leg before. */
  cutBy?: string;
  /** The model that the leg before was started on. */
  cutOn?: string | null;
  /** The seconds to rest before it starts. */
  rest?: number;
  /** How many legs have ended in a passing fault, or in an outage that nobody could wait for. */
  faults: number;
  /** That of the conversation that it continues. */
  progress?: Progress;
  /** Takes back the promise that the conversation continues by itself. */
  abandon?(): Promise<unknown>;
}

export interface Ending {
  kind: Kind | "refused";
  /** The key of the circuit that its failure belongs to, and whether that is stored as open. */
  circuit?: string;
  stands: boolean;
  /** Whether its conversation can be taken up, with nothing of the failure printed. */
  resumable: boolean;
  /** Whether a fallback model can take over. */
  fallsBack: boolean;
  /** The login works for others, and not for this job. */
  loginIsJobs?: boolean;
  secondsLeft: number;
  longestRest?: number;
}

/** A leg that meets a model's limit on the fallback model would meet it there again. */
export function canFallBack({ fallbackModel }: Settings, model: string | null): boolean {
  return fallbackModel !== undefined && fallbackModel !== model;
}

/** Whether a passing fault gets a short rest, before it may open a circuit for everyone. */
export function restsFirst({ faults }: Leg): boolean {
  return faults < MOST_FAULTS - 1;
}

export function nextLeg({ faults }: Leg, ending: Ending): Leg | undefined {
  const { kind, circuit: cutBy, stands, resumable, fallsBack, secondsLeft } = ending;
  if (!resumable || kind === "refused") return undefined;
  if (fallsBack && stands) return { cutBy, faults };
  // With no circuit, a probe has found that the login works again, as after its token's renewal.
  const loggedIn = kind === "auth" && !cutBy && !ending.loginIsJobs && faults === 0;
  const passing = isTransient(kind) || loggedIn;
  if (secondsLeft <= 0 || !(passing || cutBy)) return undefined;
  if (stands && !passing) return { cutBy, faults };
  if (faults >= MOST_FAULTS) return undefined;
  const rest = Math.min(FIRST_PAUSE_SECONDS * 2 ** faults, ending.longestRest ?? Infinity);
  return { cutBy, faults: faults + 1, rest: stands ? 0 : Math.min(rest, secondsLeft) };
}
