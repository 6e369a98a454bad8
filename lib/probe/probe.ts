import { now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, makePrivateFolder } from "../base/files.ts";
import type { Event, Outage } from "../circuit/events.ts";
import type { Account } from "../claude/account.ts";
import { probeForms } from "../claude/own_calls.ts";
import type { Verdict } from "../claude/verdict.ts";
import { describeKind } from "../claude/wordings.ts";
import { makeScratch } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import { detailOf, observations, outageIn } from "./evidence.ts";
import { callForOurselves } from "./own_call.ts";

export const PROBE_SECONDS = 30;

export interface Probe {
  /** `failed` is a fault of the service. `unusable` means that we could not ask, and is no evidence. */
  result: "answered" | "failed" | "unusable" | Outage;
  /** What happened, for a person. */
  detail: string;
  /** To be recorded, whatever the result. */
  observed: Event[];
  model: string | null;
  startedAt: number;
  /** Absent if claude could not be run. */
  verdict?: Verdict;
}

/** Asks Claude whether it works, with one tiny call from an empty folder. */
export async function probe(
  settings: Settings,
  account: Account,
  { model, seconds }: { model: string | null; seconds: number },
): Promise<Probe> {
  const asked = { model, startedAt: now(), observed: [] };
  const cwd = attempt(() => {
    makePrivateFolder(settings.paths.probes);
    return Deno.makeTempDirSync({ dir: settings.paths.probes });
  }) ?? attempt(() => Deno.makeTempDirSync({ dir: makeScratch() }));
  if (!cwd) return { ...asked, result: "unusable", detail: "there is nowhere to run a probe" };
  let verdict: Verdict | undefined;
  for (const args of probeForms(account, model)) {
    const call = { type: "probe", account, args, cwd, timeoutSeconds: seconds } as const;
    verdict = (await callForOurselves(settings, call))?.verdict;
    if (verdict?.kind !== "usage-error") break;
  }
  discard(cwd);
  if (!verdict) return { ...asked, result: "unusable", detail: "claude cannot be run" };
  return {
    ...asked,
    verdict,
    result: resultOf(verdict),
    detail: detailOf(verdict) || `claude ${describeKind(verdict.kind)}`,
    observed: observations(account, verdict),
  };
}

function resultOf(verdict: Verdict): Probe["result"] {
  const outage = outageIn(verdict);
  if (outage) return outage;
  if (["ok", "max-turns", "empty-answer"].includes(verdict.kind)) return "answered";
  return ["usage-error", "bad-request", "killed"].includes(verdict.kind) ? "unusable" : "failed";
}

/** The lock that one prober holds. A kill releases it. */
export function probeLockPath({ paths }: Settings, key: string): string {
  return paths.lock(`probe-${key.replace(/\W/g, "-").slice(0, 100)}`);
}

/** What a probe shows that was made for some other end: an outage, or proof that Claude works. */
export function newsOf(account: Account, { result, model, startedAt }: Probe): Event[] {
  const caller = { account: account.id, model };
  if (typeof result === "object") return [{ type: "outage", caller, startedAt, outage: result }];
  if (result !== "answered") return [];
  return [{ type: "answered", caller, startedAt, ours: true, inJob: true }];
}
