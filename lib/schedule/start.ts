// Starts a job's entry outside its schedule.

import { simulatedTime } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { baseEnvironment } from "./base_environment.ts";
import type { Launch } from "./entry.ts";
import { entryOf } from "./job_entries.ts";
import { domain, launchctl } from "./launchd/launchd.ts";
import type { SchedulerName } from "./scheduler.ts";
import { systemctl } from "./systemd/systemd.ts";

/** Starts a process as a scheduler would: with no terminal, and with none of our variables. */
export async function startLike(
  scheduler: SchedulerName,
  { command: [program, ...args], folder, env, input }: Launch,
  output: "piped" | "null",
): Promise<Deno.ChildProcess> {
  // On another clock than ours, it would misread the state that we share.
  const time = simulatedTime();
  const clock: Launch["env"] = time === undefined ? {} : { CLAUDE_GUARD_NOW: String(time) };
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
  if (input !== undefined) new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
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
