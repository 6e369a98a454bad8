import { type Finished, runHelper } from "../../process/child.ts";
import { sleep } from "../../base/clock.ts";
import { userPath } from "../../base/paths.ts";
import { shellWord } from "../../base/text.ts";
import type { EntryId } from "../entry.ts";
import { agentLabel, agentPlist } from "./plist.ts";
import { failureOf, type Scheduler, type Standing, unknownStanding } from "../scheduler.ts";

const IO_ERROR = 5;
const IN_PROGRESS = [36, 37];
const RETRY_SECONDS = 0.5;
/** Enough for a running job to use all of its ExitTimeOut. */
const MOST_TRIES = 80;

export function agentsFolder(): string {
  return userPath("~/Library/LaunchAgents");
}

function plistPath(name: string): string {
  return `${agentsFolder()}/${agentLabel(name)}.plist`;
}

function domain(): string {
  return `gui/${Deno.uid()}`;
}

function target(name: string): string {
  return `${domain()}/${agentLabel(name)}`;
}

function launchctl(...args: string[]): Promise<Finished> {
  return runHelper(["launchctl", ...args], { timeoutSeconds: 60 });
}

/** Apple declares the output of `print` no API, so only its exit status is used. */
async function isLoaded(name: string): Promise<boolean> {
  return (await launchctl("print", target(name))).code === 0;
}

/** Says whether there was anything to boot out. */
async function bootOut(name: string): Promise<boolean> {
  const out = await launchctl("bootout", target(name));
  if (out.code === 0 || IN_PROGRESS.includes(out.code)) return true;
  if (await isLoaded(name)) throw new Error(failureOf("launchctl bootout", out));
  return false;
}

async function load({ name }: EntryId): Promise<void> {
  const replacing = await bootOut(name);
  // A `disable` outlives both the file and a reboot, and blocks loading.
  await launchctl("enable", target(name));
  for (let tries = 1;; tries++) {
    const loaded = await launchctl("bootstrap", domain(), plistPath(name));
    if (loaded.code === 0) return;
    // `bootout` returns before the old job has gone, and until then `bootstrap` fails.
    const tooSoon = replacing && [IO_ERROR, ...IN_PROGRESS].includes(loaded.code) &&
      (tries < 4 || (tries < MOST_TRIES && await isLoaded(name)));
    if (!tooSoon) {
      const hint = "A LaunchAgent needs a desktop login; without one, use --scheduler cron";
      throw new Error(`${failureOf("launchctl bootstrap", loaded)}. ${hint}`);
    }
    await sleep(RETRY_SECONDS);
  }
}

async function ask(ids: EntryId[]): Promise<Standing[]> {
  const listed = await runHelper(["launchctl", "list"], { timeoutSeconds: 10 });
  if (listed.code !== 0) return unknownStanding(ids, failureOf("launchctl list", listed));
  const rows = listed.stdout.split("\n").map((row) => row.trim().split(/\s+/));
  const statuses = new Map(rows.map(([, status, label]) => [label, Number(status)]));
  return ids.map(({ name }) => {
    const status = statuses.get(agentLabel(name));
    const known = status !== undefined && !Number.isNaN(status);
    // A negative status is a signal.
    const lastExit = known ? (status < 0 ? 128 - status : status) : undefined;
    return { loaded: status !== undefined, lastExit };
  });
}

export const launchd: Scheduler = {
  name: "launchd",
  paths: (name) => [plistPath(name)],
  define: async (entry) => [await agentPlist(entry)],
  where: plistPath,
  load,
  async unload({ name }, removeFiles) {
    await bootOut(name);
    removeFiles();
  },
  ask,
  loadCommand: (name) => `launchctl bootstrap ${domain()} ${shellWord(plistPath(name))}`,
};
