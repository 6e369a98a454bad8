// All that the checks look at, gathered once so that the checks themselves are pure.

import { outboxStore } from "../alert/outbox.ts";
import type { Queue } from "../alert/queue.ts";
import { lastReplyTrouble } from "../alert/replies.ts";
import type { ReplyTrouble } from "../alert/webhook.ts";
import { now, simulatedTime } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { discard, replaceFile, statOf } from "../base/files.ts";
import type { Loaded } from "../base/json_file.ts";
import { circuitStore } from "../circuit/file.ts";
import type { State } from "../circuit/state.ts";
import { guardIn, locateClaude, type Located } from "../claude/locate.ts";
import { configValue, type Settings } from "../config/settings.ts";
import { database, reading } from "../db/database.ts";
import { countRunsElsewhere } from "../db/runs.ts";
import { type Asleep, type Watch, watchStore } from "../db/watch.ts";
import { keyFailedAt } from "../gate/key_state.ts";
import { conditionsOf } from "../job/condition.ts";
import { openQuestions } from "../job/questions/questions.ts";
import { listJobs, type StoredJob } from "../job/state.ts";
import { isExecutable, which } from "../process/programs.ts";
import { type AdoptionRecord, readRecords } from "../schedule/adopt/records.ts";
import { type AgentFinding, lintAgents, placesOfOurAgents } from "../schedule/agents.ts";
import { allDrifts, type Drift } from "../schedule/drift.ts";
import { TICK_SECONDS } from "../schedule/entry.ts";
import type { Platform } from "../schedule/macos.ts";
import { commentedOutJobs, type OwnEntries, readOwnEntries } from "../schedule/own/entries.ts";
import { type EntryState, entryStates } from "../schedule/placement.ts";

export interface Facts {
  now: number;
  simulated: boolean;
  platform: Platform;
  settings: Settings;
  /** Absent if there is no config file. */
  configMode?: number;
  notifyScript: "ready" | "missing" | "not executable";
  claude: Located;
  /** The claude that PATH leads to, and which guard it is, if any. */
  onPath?: { path: string; guard?: "ours" | "classic" };
  /** Why we cannot write our state, if we cannot. */
  unwritable?: string;
  circuits: Loaded<State>;
  /** Why the database cannot be used, if it cannot. */
  databaseProblem?: string;
  /** How many runs of other machines the database shows as under way. */
  runsElsewhere: number;
  outbox: Queue;
  replyTrouble?: ReplyTrouble;
  watch: Watch;
  /** Whether a scheduled run, which has only the config, can send an alert. */
  webhookInConfig: boolean;
  jobs: StoredJob[];
  /** Whether the overflow key has failed, and has not worked since. */
  keyFails: boolean;
  /** The overdue jobs whose own crontab line a person has commented out. */
  commentedOut: string[];
  /** Each of these is an Error if the look itself failed. */

  questions: { path: string; open: number }[] | Error;
  entries: EntryState[] | Error;
  agents: AgentFinding[] | Error;
  /** The person's own entries. Absent in a tick. */
  own?: OwnEntries | Error;
  adoptions: AdoptionRecord[];
  /** How each jobs file differs from the entries. Empty in a tick. */
  drifts: Drift[] | Error;
  /** What our own LaunchAgents name, by job. */
  agentPlaces: Map<string, string[]>;
}

function tryWriting(folders: string[]): string | undefined {
  for (const folder of folders) {
    const path = `${folder}/.claude-quota-guard-check-${Deno.pid}`;
    try {
      replaceFile(path, "check");
    } catch (error) {
      return `${folder}: ${messageOf(error)}`;
    }
    discard(path);
  }
}

async function look<T>(action: () => T | Promise<T>): Promise<T | Error> {
  try {
    return await action();
  } catch (error) {
    return new Error(error instanceof Error ? error.message : String(error));
  }
}

async function commentedOutAmong(jobs: StoredJob[], { asleep }: Watch): Promise<string[]> {
  const overdue = jobs
    .filter((stored) => conditionsOf(stored, now(), asleep).some(({ kind }) => kind === "overdue"))
    .map(({ job }) => job.label);
  const labels = overdue.length > 0 ? await commentedOutJobs() : [];
  return overdue.filter((label) => labels.includes(label));
}

/**
 * A tick announces nothing about the person's own entries, and does not read them: under launchd,
 * opening a script in a protected folder may hang on a dialog. A view looks at as little, and
 * leaves a state that does not exist yet as it is.
 */
export async function gatherFacts(
  settings: Settings,
  purpose: "health" | "tick" | "view" = "health",
): Promise<Facts> {
  const isBrief = purpose !== "health";
  const { paths, stateDir } = settings;
  const folders = purpose === "view" ? [paths.data].filter(statOf) : [paths.data, stateDir];
  // These ask other programs, which can answer while we read the rest.
  const entries = look(() => entryStates(settings));
  const agents = look(() => lintAgents(settings));
  const own = isBrief ? undefined : look(() => readOwnEntries(settings));
  const path = which("claude");
  const { notifyScript } = settings;
  const [jobs, watch] = [listJobs(settings), watchStore(settings).read()];
  return {
    now: now(),
    keyFails: keyFailedAt(settings) !== undefined,
    simulated: simulatedTime() !== undefined,
    platform: Deno.build.os,
    settings,
    configMode: statOf(settings.configPath)?.mode ?? undefined,
    notifyScript: isExecutable(notifyScript)
      ? "ready"
      : statOf(notifyScript)
      ? "not executable"
      : "missing",
    claude: locateClaude(settings.realBin),
    onPath: path ? { path, guard: guardIn(path) } : undefined,
    unwritable: tryWriting(folders),
    circuits: circuitStore(settings).load(),
    runsElsewhere: countRunsElsewhere(settings),
    outbox: outboxStore(settings).read(),
    replyTrouble: await lastReplyTrouble(settings),
    databaseProblem: (purpose === "view" ? reading : database)(settings).problem,
    watch,
    jobs,
    commentedOut: await commentedOutAmong(jobs, watch),
    webhookInConfig: configValue(settings, "webhook_url") !== undefined,
    questions: await look(() => openQuestions(settings)),
    entries: await entries,
    agents: await agents,
    own: await own,
    drifts: isBrief ? [] : await look(() => allDrifts(settings)),
    adoptions: isBrief ? [] : readRecords(settings),
    agentPlaces: isBrief ? new Map() : await placesOfOurAgents().catch(() => new Map()),
  };
}

export type Level = "OK" | "WARN" | "RED";

export interface Finding {
  level: Level;
  message: string;
  fix?: string;
  /**
   * Names a problem that the watchdog is to announce, for as long as it lasts. Absent where a job
   * or a circuit has told of it already.
   */
  news?: string;
  /** The job whose own failure this only repeats. */
  repeats?: string;
  /** Told once, with no daily reminder: the person did it on purpose. */
  once?: boolean;
  /** The check could not run, so what it found before may still hold. */
  unchecked?: boolean;
}

/** One check. It gives an OK finding, or one finding for each problem. */
export type Check = (facts: Facts) => Finding[];

export function ok(message: string): Finding {
  return { level: "OK", message };
}

export function warning(message: string, fix: string, news?: string): Finding {
  return { level: "WARN", message, fix, news };
}

export function red(message: string, fix: string, news?: string): Finding {
  return { level: "RED", message, fix, news };
}

/** A check that could not run is never OK. */
export function unchecked(why: string, fix = "repair or remove what is named"): Finding {
  return { ...warning(`could not be checked: ${why}`, fix), unchecked: true };
}

export function orOk(problems: Finding[], message: string): Finding[] {
  return problems.length > 0 ? problems : [ok(message)];
}

/** Longer than this between two ticks, and the machine was asleep or off. */
export const LONGEST_TICK_GAP = 3 * TICK_SECONDS;
const NAPS_KEPT = 200;

/** What is known after a tick at `now`. Pure. */
export function afterTick(watch: Watch, now: number): Watch {
  const slept = watch.ticked_at > 0 && now - watch.ticked_at > LONGEST_TICK_GAP;
  const nap: Asleep = slept ? [[watch.ticked_at + TICK_SECONDS, now]] : [];
  return {
    ...watch,
    first_tick_at: Math.min(watch.first_tick_at || now, now),
    ticked_at: now,
    asleep: [...watch.asleep.filter(([, end]) => end <= now), ...nap].slice(-NAPS_KEPT),
  };
}
