// A guarded call as it arrives: whose it is, what it asks, and on what terms.

import { now } from "../base/clock.ts";
import { type AccountAndModel, callerOf } from "../claude/account.ts";
import { type CommandLine, type Manner, mannerOf } from "../claude/arguments.ts";
import type { Settings } from "../config/settings.ts";
import { CALL, JOB, OWN_CALL, RUN } from "../config/variables.ts";
import { inheritedTerms, type Terms } from "./terms.ts";

/** Gives a fingerprint of the repository that a job's terms name. */
export type RepoMarker = (folder: string, ours: string[]) => Promise<string>;

export interface Request extends AccountAndModel, Manner {
  settings: Settings;
  /** Empty unless it is followed. */
  id: string;
  args: string[];
  /** The label and the run of the job that it is below. */
  job?: string;
  run?: string;
  terms: Terms;
  /** Whether we may add what it takes to follow its conversation. */
  followed: boolean;
  /** Whether we could start claude again for it, and so must hold back a failure's output. */
  mayContinue: boolean;
  markRepo: RepoMarker;
}

/** Whether a call is one that we admit and judge. The others only pass through. */
export function isGuarded({ print, needsQuota }: CommandLine): boolean {
  // Without -p, claude is interactive on a terminal and prints anywhere else.
  return needsQuota && (print || !Deno.stdout.isTerminal()) && !Deno.env.get(OWN_CALL);
}

export async function readRequest(
  settings: Settings,
  args: string[],
  markRepo: RepoMarker,
): Promise<Request> {
  const [job, run] = [Deno.env.get(JOB), Deno.env.get(RUN)];
  const { waitSeconds, fallbackModel } = settings;
  const own = waitSeconds > 0 && !run ? { deadline: now() + waitSeconds } : undefined;
  const given = inheritedTerms() ?? own;
  // A call from an agent's tool would only outwait the tool's timeout. The agent itself can wait.
  const nested = Deno.env.has(CALL);
  const terms = { ...given, ...nested && { deadline: undefined, resume: undefined, keeps: false } };
  const manner = mannerOf(args);
  const mayContinue = given !== undefined && !nested && manner.continuable &&
    (terms.deadline !== undefined || fallbackModel !== undefined);
  const whose = { ...await callerOf(args), id: given ? crypto.randomUUID() : "", job, run };
  const followed = given !== undefined;
  return { ...whose, ...manner, settings, args, terms, followed, mayContinue, markRepo };
}
