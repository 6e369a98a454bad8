// The variables that a scheduler gives to everything that it starts.

import { home } from "../base/paths.ts";
import { runHelper } from "../process/child.ts";
import { CRON_PATH } from "./cron/invocation.ts";
import { LAUNCHD_PATH } from "./launchd/agent_command.ts";
import type { SchedulerName } from "./scheduler.ts";
import { withoutEscapes } from "./systemd/unit_file.ts";
import { systemctl } from "./systemd/systemd.ts";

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

export async function baseEnvironment(scheduler: SchedulerName): Promise<Record<string, string>> {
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
