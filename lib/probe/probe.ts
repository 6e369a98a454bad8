import type { Event, Outage } from "../circuit/machine.ts";
import type { Account } from "../claude/account.ts";
import { locateClaude } from "../claude/locate.ts";
import { probeForms } from "../claude/own_calls.ts";
import { judge, type Verdict } from "../claude/verdict.ts";
import { describeKind } from "../claude/wordings.ts";
import { type Finished, runHelper, type SupervisedOptions } from "../process/child.ts";
import { now, stopwatch } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, makePrivateFolder } from "../base/files.ts";
import { makeScratch } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import { appendHistory } from "../history/append.ts";
import { oneLevelDown, OWN_CALL } from "../config/markers.ts";
import { detailOf, observations, outageIn } from "./evidence.ts";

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
}

export interface OwnCall extends Omit<SupervisedOptions, "output"> {
  type: "probe" | "diagnosis";
  account: Account;
  args: string[];
  job?: string;
}

/** Calls the real claude for our own ends, past any circuit. Undefined if it cannot be run. */
export async function callForOurselves(
  settings: Settings,
  { type, account, args, job, ...options }: OwnCall,
): Promise<{ run: Finished; verdict: Verdict } | undefined> {
  const { path } = locateClaude(settings.realBin);
  if (!path) return undefined;
  const elapsed = stopwatch();
  const env = {
    ...account.env,
    ...oneLevelDown(),
    [OWN_CALL]: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    // This one would have it wait for the reset, and the next makes some versions refuse to start.
    CLAUDE_CODE_RETRY_WATCHDOG: undefined,
    CLAUDECODE: undefined,
  };
  const run = await runHelper([path, ...args], { ...options, env });
  if (run.code === 126 || run.code === 127) return undefined;
  const facts = { ...run, args, now: now() };
  let judged = judge(facts);
  if (judged.kind === "ok" && judged.doubtful) {
    // Nothing in our prompts could make the model's whole answer a limit message.
    const asFailure = judge({ ...facts, code: 1 });
    judged = judged.structured || asFailure.doubtful ? { ...judged, doubtful: false } : asFailure;
  }
  const verdict: Verdict = run.endedBy
    ? { ...judged, kind: "network", line: `No answer in ${options.timeoutSeconds} s` }
    : judged;
  const { kind, costUsd } = verdict;
  const known = { kind, account: account.id, job, seconds: elapsed(), cost: costUsd ?? undefined };
  appendHistory(settings, { type, at: now(), ...known });
  return { run, verdict };
}

/** Asks Claude whether it works, with one tiny call from an empty folder. */
export async function probe(
  settings: Settings,
  account: Account,
  model: string | null,
): Promise<Probe> {
  const asked = { model, startedAt: now(), observed: [] };
  const cwd = attempt(() => {
    makePrivateFolder(settings.paths.probes);
    return Deno.makeTempDirSync({ dir: settings.paths.probes });
  }) ?? attempt(() => Deno.makeTempDirSync({ dir: makeScratch() }));
  if (!cwd) return { ...asked, result: "unusable", detail: "there is nowhere to run a probe" };
  let verdict: Verdict | undefined;
  for (const args of probeForms(account, model)) {
    const call = { type: "probe", account, args, cwd, timeoutSeconds: PROBE_SECONDS } as const;
    verdict = (await callForOurselves(settings, call))?.verdict;
    if (verdict?.kind !== "usage-error") break;
  }
  discard(cwd);
  if (!verdict) return { ...asked, result: "unusable", detail: "claude cannot be run" };
  return {
    ...asked,
    result: resultOf(verdict),
    detail: detailOf(verdict) || `claude ${describeKind(verdict.kind)}`,
    observed: observations(account, verdict),
  };
}

function resultOf(verdict: Verdict): Probe["result"] {
  const outage = outageIn(verdict);
  if (outage) return outage;
  if (["ok", "max-turns"].includes(verdict.kind)) return "answered";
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
