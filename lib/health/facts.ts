// All that the checks look at, gathered once so that the checks themselves are pure.

import { outboxStore } from "../alert/outbox.ts";
import type { Queue } from "../alert/queue.ts";
import { circuitStore } from "../circuit/file.ts";
import type { State } from "../circuit/state.ts";
import { isGuard, locateClaude, type Located } from "../claude/locate.ts";
import { openQuestions } from "../job/ask.ts";
import { listJobs, type StoredJob } from "../job/state.ts";
import { type AgentFinding, lintAgents } from "../schedule/agent_lint.ts";
import { type EntryState, entryStates } from "../schedule/entries.ts";
import { now, simulatedTime } from "../system/clock.ts";
import { messageOf } from "../system/errors.ts";
import { discard, replaceFile, statOf } from "../system/files.ts";
import { isExecutable, which } from "../system/programs.ts";
import type { Settings } from "../system/settings.ts";
import type { Loaded } from "../system/store.ts";
import { type Watch, watchStore } from "./watch.ts";

export interface Facts {
  now: number;
  simulated: boolean;
  settings: Settings;
  /** Absent if there is no config file. */
  configMode?: number;
  notifyScript: "ready" | "missing" | "not executable";
  claude: Located;
  /** The claude that PATH leads to, and whether it is the guard. */
  onPath?: { path: string; guarded: boolean };
  /** Why we cannot write our state, if we cannot. */
  unwritable?: string;
  circuits: Loaded<State>;
  outbox: Loaded<Queue>;
  watch: Loaded<Watch>;
  jobs: StoredJob[];
  questions: { path: string; open: number }[];
  /** An Error if the look itself failed. */
  entries: EntryState[] | Error;
  agents: AgentFinding[] | Error;
}

function tryWriting({ stateDir, dataDir }: Settings): string | undefined {
  for (const folder of [dataDir, stateDir]) {
    const path = `${folder}/.claude-quota-guard-check-${Deno.pid}`;
    try {
      replaceFile(path, "check");
    } catch (error) {
      return `${folder}: ${messageOf(error)}`;
    }
    discard(path);
  }
}

export async function gatherFacts(settings: Settings): Promise<Facts> {
  const asError = (error: unknown): Error => new Error(messageOf(error));
  // These ask other programs, which can answer while we read the rest.
  const entries = entryStates(settings).catch(asError);
  const agents = lintAgents(settings).catch(asError);
  const path = which("claude");
  const { notifyScript } = settings;
  return {
    now: now(),
    simulated: simulatedTime() !== undefined,
    settings,
    configMode: statOf(settings.configPath)?.mode ?? undefined,
    notifyScript: isExecutable(notifyScript)
      ? "ready"
      : statOf(notifyScript)
      ? "not executable"
      : "missing",
    claude: locateClaude(settings.realBin),
    onPath: path ? { path, guarded: isGuard(path) } : undefined,
    unwritable: tryWriting(settings),
    circuits: circuitStore(settings).load(),
    outbox: outboxStore(settings).load(),
    watch: watchStore(settings).load(),
    jobs: listJobs(settings),
    questions: openQuestions(settings),
    entries: await entries,
    agents: await agents,
  };
}
