// The scheduler entry behind each job: reading it, and starting it outside its schedule.

import { attempt } from "../base/errors.ts";
import { home, readText, shortPath, userPath } from "../base/files.ts";
import { executablePath } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import type { Job, UnfinishedRun } from "../db/schema.ts";
import { runHelper } from "../process/child.ts";
import { waitUntilReaped } from "../process/reaper.ts";
import { LAUNCHD_PATH } from "./agents.ts";
import {
  CRON_PATH,
  cronInvocation,
  type CrontabLine,
  readCrontab,
  readLine,
  variablesIn,
} from "./cron.ts";
import {
  type Definition,
  entriesOnDisk,
  entryId,
  type Launch,
  logOf,
  markedLabel,
  type Scheduler,
  type SchedulerName,
} from "./entry.ts";
import { carriedEnvironment } from "./environment.ts";
import { agentLabel, domain, launchctl, readPlist } from "./launchd.ts";
import { ownEntries, scheduleOf } from "./own/entries.ts";
import { schedulers } from "./placement.ts";
import { readUnits, systemctl, unitName } from "./systemd.ts";
import { type Timing, timingsText } from "./timing.ts";
import { withoutEscapes } from "./unit_file.ts";
import { HOME_PREFIX } from "./word.ts";

export interface JobEntry {
  label: string;
  scheduler: SchedulerName;
  /** Where a person finds it. */
  where: string;
  /** What launchd or systemd calls it. */
  service?: string;
  /** It fires at each of these. */
  timings: Timing[];
  /** Its time in words, which may be known where there are no `timings`. */
  schedule?: string;
  /** What the scheduler starts. */
  launch?: Launch;
  /** The job's folder, and the words after its label. */
  line?: { folder: string; words: string[] };
  /** Set if `schedule` wrote it: its name, its files' text, and the guard's own command in them. */
  ours?: { name: string; texts: string[]; guard?: Launch };
  /** Its line is gone from the crontab, or is commented out. */
  notInCrontab?: boolean;
}

/** Undefined if it cannot be read, and then our copies of its lines stand in. */
type Crontab = CrontabLine[] | undefined;

export function definitionIn(name: SchedulerName, [first, second]: string[]): Definition {
  if (name === "cron") return readLine(first, second);
  if (name === "launchd") return readPlist(first);
  return readUnits(first, second);
}

async function readOurs(
  scheduler: Scheduler,
  label: string,
  crontab: Crontab = [],
): Promise<JobEntry | undefined> {
  const { name } = await entryId(label);
  const texts = scheduler.paths(name).map((path) => attempt(() => readText(path)) ?? "");
  const isCron = scheduler.name === "cron";
  const place = isCron ? crontab.findIndex((line) => line.label === label) : -1;
  if (place >= 0) texts[0] = `${crontab[place].text}\n`;
  if (markedLabel(texts[0]) !== label) return undefined;
  const { timings, launch: guard } = definitionIn(scheduler.name, texts);
  const [, flag, , ...words] = guard?.command ?? [];
  const above = crontab.slice(0, place < 0 ? undefined : place);
  return {
    label,
    scheduler: scheduler.name,
    where: shortPath(scheduler.where(name)),
    service: { launchd: agentLabel(name), systemd: unitName(name, "service"), cron: undefined }[
      scheduler.name
    ],
    timings,
    schedule: timingsText(timings) || undefined,
    launch: isCron ? cronInvocation(texts[0], variablesIn(above)) : guard,
    line: guard && flag === "--job" ? { folder: guard.folder, words } : undefined,
    ours: { name, texts, guard },
  };
}

async function ourEntries(settings: Settings, only?: string): Promise<JobEntry[]> {
  const crontab: Crontab = await readCrontab().catch(() => undefined);
  const inCrontab = new Set(crontab?.map(({ label }) => label));
  const entries: JobEntry[] = [];
  for (const scheduler of Object.values(schedulers(settings))) {
    const isCron = scheduler.name === "cron";
    const labels = only ? [only] : [
      ...(await entriesOnDisk(scheduler)).map(({ label }) => label),
      ...isCron ? inCrontab : [],
    ];
    for (const label of new Set(labels)) {
      const entry = label && await readOurs(scheduler, label, crontab);
      if (entry) {
        entries.push({ ...entry, notInCrontab: isCron && crontab && !inCrontab.has(label) });
      }
    }
  }
  return entries;
}

/** The entries in which a person, or `adopt`, has written `--job`. */
async function wrappedEntries(settings: Settings): Promise<JobEntry[]> {
  return (await ownEntries(settings, { readsScripts: false })).flatMap((entry) => {
    const { job, scheduler, where, name, launch, folder } = entry;
    if (!job) return [];
    const command = job.command.map((word) => HOME_PREFIX.test(word) ? userPath(word) : word);
    return {
      label: job.label,
      scheduler,
      where,
      service: scheduler === "cron" ? undefined : name,
      timings: entry.timings(),
      schedule: scheduleOf(entry),
      launch,
      line: { folder, words: [...job.flags, "--", ...command] },
    };
  });
}

/** Whether an earlier release wrote it in a form that we no longer want. */
export function isOutdated({ ours }: JobEntry): boolean {
  return /^KillMode=mixed$/m.test(ours?.texts[0] ?? "");
}

/** Whether an entry of ours holds something that a person added, and that we would not write. */
export function isEditedByHand(settings: Settings, entry: JobEntry): boolean {
  const { label, scheduler, timings: [timing, another], ours } = entry;
  if (!ours) return false;
  if (!ours.guard || !timing || another) return true;
  const { name } = ours;
  const fresh = { label, name, timing, log: logOf(settings, { label, name }), ...ours.guard };
  // Versions differ in what they quote, and in their KillMode.
  const bare = (text: string): string => text.replace(/'|^KillMode=(mixed|process)$/gm, "");
  const texts = attempt(() => schedulers(settings)[scheduler].define(fresh));
  return !texts || texts.some((text, index) => bare(text) !== bare(ours.texts[index]));
}

/** Every entry that runs a job, with those that `schedule` wrote first. */
export async function jobEntries(settings: Settings): Promise<JobEntry[]> {
  return (await Promise.all([ourEntries(settings), wrappedEntries(settings)])).flat();
}

export async function entryOf(settings: Settings, label: string): Promise<JobEntry | undefined> {
  const [ours] = await ourEntries(settings, label);
  return ours ?? (await wrappedEntries(settings)).find((entry) => entry.label === label);
}

async function said(...command: string[]): Promise<string> {
  return (await runHelper(command)).stdout.trim();
}

/** A value with special characters is printed as `$'…'`. */
async function managerEnvironment(): Promise<Record<string, string>> {
  const { stdout } = await systemctl("show-environment");
  return Object.fromEntries(Array.from(
    stdout.matchAll(/^(\w+)=(?:\$'(.*)'|(.*))$/gm),
    ([, name, quoted, bare]) => [name, bare ?? withoutEscapes(quoted)],
  ));
}

async function baseEnvironment(scheduler: SchedulerName): Promise<Record<string, string>> {
  const user = await said("/usr/bin/id", "-un");
  const cron = { HOME: home(), LOGNAME: user, SHELL: "/bin/sh", PATH: CRON_PATH };
  if (scheduler === "cron") return cron;
  const login = { ...cron, USER: user, SHELL: Deno.env.get("SHELL") ?? cron.SHELL };
  if (scheduler === "systemd") return { ...login, ...await managerEnvironment() };
  const session = {
    TMPDIR: await said("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR"),
    SSH_AUTH_SOCK: await said("launchctl", "getenv", "SSH_AUTH_SOCK"),
  };
  const set = Object.entries(session).filter(([, value]) => value !== "");
  return { ...login, PATH: LAUNCHD_PATH, ...Object.fromEntries(set) };
}

/** Starts a process as a scheduler would: with no terminal, and with none of our variables. */
export async function startLike(
  scheduler: SchedulerName,
  { command: [program, ...args], folder, env, input }: Launch,
  output: "piped" | "null",
): Promise<Deno.ChildProcess> {
  // On another clock than ours, it would misread the state that we share.
  const time = Deno.env.get("CLAUDE_GUARD_NOW");
  const clock: Launch["env"] = time === undefined ? {} : { CLAUDE_GUARD_NOW: time };
  const child = new Deno.Command(program, {
    args,
    cwd: folder,
    clearEnv: true,
    env: { ...await baseEnvironment(scheduler), ...clock, ...env },
    stdin: input === undefined ? "null" : "piped",
    stdout: output,
    stderr: output,
    detached: true,
  }).spawn();
  // We may exit next. What a crontab line holds fits in the pipe.
  if (input !== undefined) await new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
  return child;
}

/** Has a job's scheduler start it, and does not wait for the run. Says whether it was started. */
export async function startNow(settings: Settings, label: string): Promise<boolean> {
  const entry = await entryOf(settings, label);
  if (!entry || entry.notInCrontab) return false;
  const { scheduler, service, launch } = entry;
  if (scheduler === "cron") {
    // cron cannot be asked, so we do what it would.
    const child = launch && await startLike(scheduler, launch, "null").catch(() => undefined);
    child?.unref();
    return child !== undefined;
  }
  if (!service) return false;
  const started = scheduler === "launchd"
    ? await launchctl("kickstart", `${domain()}/${service}`)
    : await systemctl("start", "--no-block", service);
  return started.code === 0;
}

/** systemd takes a run that was stopped for a failure, which a person's unit may retry later. */
export async function callOffRestart(
  settings: Settings,
  { job, live }: UnfinishedRun,
): Promise<void> {
  const { scheduler, service } = await entryOf(settings, job!) ?? {};
  if (scheduler !== "systemd" || !service) return;
  await waitUntilReaped(live.process.pid);
  const { stdout } = await systemctl("show", "--value", "--property=SubState", service);
  // It may still be ending what the run has left.
  if (/^(auto-restart|stop|final)/.test(stdout)) await systemctl("stop", "--no-block", service);
}

/** A job's last command, with the variables that `schedule` would give it, if it was kept whole. */
export function lastLaunch(settings: Settings, { label, line }: Job): Launch | undefined {
  if (!line?.exact) return undefined;
  const command = [executablePath(), "--job", label, ...line.words];
  return { command, folder: line.folder, env: carriedEnvironment(settings) };
}
