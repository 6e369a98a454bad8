// What the commands that set things up share: their flags, and showing a change before making it.

import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { print, warn } from "../base/output.ts";
import { redact } from "../base/redact.ts";
import { didYouMean, printable } from "../base/text.ts";
import type { Scope } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import type { Change } from "../schedule/change.ts";
import { type Scheduler, SCHEDULER_NAMES, type SchedulerName } from "../schedule/entry.ts";
import { detectScheduler, schedulers } from "../schedule/placement.ts";
import { lingers } from "../schedule/systemd.ts";
import { tryLock, waitForLock } from "../base/lock.ts";
import { type Input, type OptionDefinition, READ_ONLY } from "./command.ts";
import { canAsk, confirm } from "./terminal.ts";

const LOCK_SECONDS = 120;

/** For a command that cannot do without a scheduler. */
export const JOB_SETUP_OPTIONS = [
  {
    name: "scheduler",
    kind: "value",
    example: "NAME",
    help: "Use launchd, systemd or cron",
    choices: SCHEDULER_NAMES,
  },
  { name: "yes", kind: "flag", help: "Do not ask first" },
  { name: "dry-run", kind: "flag", help: "Show what would change, and stop" },
] as const satisfies OptionDefinition[];

const [SCHEDULER, ...CONSENT] = JOB_SETUP_OPTIONS;

export const SETUP_OPTIONS = [
  {
    ...SCHEDULER,
    help: "Use only launchd, systemd or cron, or none",
    choices: [...SCHEDULER_NAMES, "none"],
  },
  ...CONSENT,
] as const satisfies OptionDefinition[];

export interface Setup {
  settings: Settings;
  yes: boolean;
  dryRun: boolean;
  scheduler?: SchedulerName | "none";
}

export function readSetup(
  options: Input<{ options: typeof SETUP_OPTIONS }>["options"],
  settings: Settings,
): Setup {
  const names = [...SCHEDULER_NAMES, "none"] as const;
  const scheduler = names.find((name) => name === options.scheduler);
  if (options.scheduler && !scheduler) {
    throw new UsageError(
      `Cannot read --scheduler "${options.scheduler}": use launchd, systemd, cron or none.` +
        didYouMean(options.scheduler, names),
    );
  }
  return { settings, yes: "yes" in options, dryRun: "dry-run" in options, scheduler };
}

export const NO_SCHEDULER =
  "Found no scheduler: neither systemctl --user nor crontab -l works here";

/** The scheduler that was asked for, by a command that cannot do without one. */
export function jobScheduler({ scheduler }: Setup): SchedulerName | undefined {
  if (scheduler !== "none") return scheduler;
  throw new UsageError("A job needs a scheduler: use --scheduler launchd, systemd or cron");
}

/** The one that was asked for, else the one that has the entry now, else the one that works. */
export async function chooseScheduler(
  { settings, scheduler }: Setup,
  holders: Scheduler[],
): Promise<Scheduler | undefined> {
  const name = scheduler ?? holders[0]?.name ?? await detectScheduler();
  return name && name !== "none" ? schedulers(settings)[name] : undefined;
}

/** Whether a command that removes entries may touch this scheduler. */
export function mayTouch({ scheduler }: Setup, { name }: { name: string }): boolean {
  return scheduler === undefined || scheduler === name;
}

export async function schedulerNotes(scheduler: Scheduler | undefined): Promise<string[]> {
  if (scheduler?.name !== "systemd" || await lingers()) return [];
  return ["systemd stops your timers when you log out, unless you run: loginctl enable-linger"];
}

function lockPath({ paths }: Settings): string {
  return paths.lock("setup");
}

export function setupScope({ settings, dryRun }: Setup, changes: Change[]): Scope {
  if (dryRun) return READ_ONLY;
  const writes = [settings.paths.locks, ...changes.flatMap(({ writes }) => writes)];
  return { writes: [...new Set(writes)], network: false };
}

export function say(text: string): void {
  print(redact(printable(text)));
}

/** A paragraph that lists the items, or none if there are none. */
export function listed(heading: string, items: string[]): string[] {
  return items.length > 0 ? [[heading, ...items.map((item) => `  - ${item}`)].join("\n")] : [];
}

export function entriesCount(amount: number): string {
  return amount === 1 ? "1 entry" : `${amount} entries`;
}

/** Two at once could each drop the other's crontab line. With no lock to be had, it goes on. */
async function takeTurn(settings: Settings): Promise<Disposable | undefined> {
  const path = lockPath(settings);
  const first = attempt(() => ({ lock: tryLock(path) }));
  if (!first || first.lock) return first?.lock;
  const lock = await waitForLock(path, LOCK_SECONDS);
  if (lock) return lock;
  throw new Error(`Another install or schedule is stuck holding ${path}: end it, and try again`);
}

/** Shows the changes and notes, asks, and makes them. Gives an exit status if it stopped short. */
export async function showAndApply(
  { settings, yes, dryRun }: Setup,
  { changes, notes = [] }: { changes: Change[]; notes?: string[] },
): Promise<number | undefined> {
  say("This will:");
  for (const { summary, details } of changes) {
    say(`  - ${summary}`);
    if (details) say(details.replace(/^(?=.)/gm, "      "));
  }
  for (const note of notes) say(`\n${note}`);
  say("");
  if (dryRun) return say("Nothing was changed (--dry-run)."), 0;
  if (!yes && !canAsk()) {
    return warn("Nothing was changed: there is no terminal to ask on. Add --yes to go ahead"), 2;
  }
  if (!yes && !confirm("Go ahead?")) return say("Nothing was changed."), 1;

  using _turn = await takeTurn(settings);
  for (const [index, { summary, apply }] of changes.entries()) {
    try {
      await apply();
    } catch (error) {
      const step = summary[0].toLowerCase() + summary.slice(1);
      const done = index > 0 ? ". The steps before it were made" : "";
      throw new Error(`Could not ${step}: ${messageOf(error)}${done}`);
    }
  }
}
