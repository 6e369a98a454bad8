// Loads LaunchAgents, and asks launchd how they stand.

import { sleep } from "../base/clock.ts";
import { userPath } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import { type Finished, runHelper } from "../process/child.ts";
import { type EntryStanding, failureOf, isRemoval, type Rewrite, type Scheduler } from "./entry.ts";
import { USE_CRON } from "./macos.ts";
import { agentLabel, agentPlist } from "./plist.ts";

const IO_ERROR = 5;
const IN_PROGRESS = [36, 37];
/** What `print` exits with when nobody is logged in at the desktop (reported). */
const NO_DOMAIN = [112, 125];
const RETRY_SECONDS = 0.5;
/** Enough for a running job to use all of its ExitTimeOut. */
const MOST_TRIES = 80;

export function agentsFolder(): string {
  return userPath("~/Library/LaunchAgents");
}

function plistPath(name: string): string {
  return `${agentsFolder()}/${agentLabel(name)}.plist`;
}

export function domain(): string {
  return `gui/${Deno.uid()}`;
}

function target(label: string): string {
  return `${domain()}/${label}`;
}

export function launchctl(...args: string[]): Promise<Finished> {
  return runHelper(["launchctl", ...args], { timeoutSeconds: 60 });
}

/** Apple declares the output of `print` no API, so this uses only its exit status. */
export async function isLoaded(label: string): Promise<boolean> {
  return (await launchctl("print", target(label))).code === 0;
}

/** Says whether there was anything to boot out. */
async function bootOut(label: string): Promise<boolean> {
  const out = await launchctl("bootout", target(label));
  if (out.code === 0 || IN_PROGRESS.includes(out.code)) return true;
  if (await isLoaded(label)) throw new Error(failureOf("launchctl bootout", out));
  return false;
}

async function bootstrap(label: string, file: string, replacing: boolean): Promise<Finished> {
  for (let tries = 1;; tries++) {
    const loaded = await launchctl("bootstrap", domain(), file);
    // `bootout` returns before the old job has gone, and until then `bootstrap` fails.
    const tooSoon = replacing && [IO_ERROR, ...IN_PROGRESS].includes(loaded.code) &&
      (tries < 4 || (tries < MOST_TRIES && await isLoaded(label)));
    if (!tooSoon) return loaded;
    await sleep(RETRY_SECONDS);
  }
}

/** Makes launchd read an agent's file again. It ends a run that is under way. */
export async function reload(label: string, file: string): Promise<void> {
  const loaded = await bootstrap(label, file, await bootOut(label));
  if (loaded.code !== 0) throw new Error(failureOf("launchctl bootstrap", loaded));
}

async function load({ name, before, after }: Rewrite): Promise<void> {
  const label = agentLabel(name);
  // Loading it again would end a run that is under way.
  if (before[0] === after[0] && (await standingsOf([label]))[0].loaded) return;
  const replacing = await bootOut(label);
  // A `disable` outlives both the file and a reboot, and blocks loading.
  await launchctl("enable", target(label));
  const loaded = await bootstrap(label, plistPath(name), replacing);
  if (loaded.code === 0) return;
  const hint = `A LaunchAgent needs a desktop login; without one, use ${USE_CRON}`;
  throw new Error(`${failureOf("launchctl bootstrap", loaded)}. ${hint}`);
}

export interface AgentStanding extends EntryStanding {
  running?: boolean;
}

function exitOf(status: string | undefined): number | undefined {
  const code = Number(status);
  // A negative status is a signal.
  return Number.isNaN(code) ? undefined : code < 0 ? 128 - code : code;
}

/** Whether it is loaded rests on the exit status. The rest is read where it is recognised. */
async function askDesktop(label: string, listed: Finished): Promise<AgentStanding> {
  const shown = await launchctl("print", target(label));
  const lastExit = exitOf(/^\tlast exit code = (\d+)/m.exec(shown.stdout)?.[1]);
  if (shown.code === 0) return { loaded: true, lastExit, running: /^\tpid = /m.test(shown.stdout) };
  const problem = NO_DOMAIN.includes(shown.code)
    ? "nobody is logged in at the desktop, and no LaunchAgent runs until then"
    : listed.code !== 0 && failureOf("launchctl list", listed);
  return problem ? { loaded: undefined, lastExit, problem } : { loaded: false, lastExit };
}

/**
 * `list` has the stable format, but shows the caller's domain, which over ssh is not the desktop's.
 * So an agent that it lacks is asked for in gui/UID, where agents are loaded.
 */
export async function standingsOf(labels: string[]): Promise<AgentStanding[]> {
  const listed = await runHelper(["launchctl", "list"], { timeoutSeconds: 10 });
  const rows = listed.stdout.split("\n").map((row) => row.trim().split(/\s+/));
  const known = new Map(rows.map(([pid, status, label]) => [
    label,
    { loaded: true, lastExit: exitOf(status), running: pid !== "-" },
  ]));
  const standings: AgentStanding[] = [];
  for (const label of labels) standings.push(known.get(label) ?? await askDesktop(label, listed));
  return standings;
}

export const launchd: Scheduler = {
  name: "launchd",
  paths: (name) => [plistPath(name)],
  define: (entry) => [agentPlist(entry)],
  where: plistPath,
  async update(rewrites, writeFiles) {
    for (const { name } of rewrites.filter(isRemoval)) await bootOut(agentLabel(name));
    writeFiles();
    for (const rewrite of rewrites) if (!isRemoval(rewrite)) await load(rewrite);
  },
  ask: (ids) => standingsOf(ids.map(({ name }) => agentLabel(name))),
  loadCommand: (name) => `launchctl bootstrap ${domain()} ${shellWord(plistPath(name))}`,
};
