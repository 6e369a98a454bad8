import type { Settings } from "../config/settings.ts";
import { cron } from "./cron/cron.ts";
import { readCrontab } from "./cron/crontab.ts";
import { launchd } from "./launchd/launchd.ts";
import type { Scheduler, SchedulerName } from "./scheduler.ts";
import { hasUserManager, systemd } from "./systemd/systemd.ts";

export function schedulers(settings: Settings): Record<SchedulerName, Scheduler> {
  return { launchd, systemd, cron: cron(settings) };
}

/** The scheduler that works for this user on this machine, if any does. */
export async function detectScheduler(): Promise<SchedulerName | undefined> {
  if (Deno.build.os === "darwin") return "launchd";
  if (await hasUserManager()) return "systemd";
  return await readCrontab().then(() => "cron" as const, () => undefined);
}
