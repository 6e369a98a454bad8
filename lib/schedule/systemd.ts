// Loads timers, and asks systemd how they stand.

import { warn } from "../base/output.ts";
import { userPath } from "../base/files.ts";
import { type Finished, runHelper } from "../process/child.ts";
import {
  type EntryId,
  type EntryStanding,
  failureOf,
  type Scheduler,
  unknownStanding,
} from "./entry.ts";
import { serviceUnit, timerUnit, unitName } from "./units.ts";

export function unitsFolder(): string {
  return userPath(`${Deno.env.get("XDG_CONFIG_HOME") || "~/.config"}/systemd/user`);
}

function unitsOf(name: string): [service: string, timer: string] {
  return [unitName(name, "service"), unitName(name, "timer")];
}

export function systemctl(...args: string[]): Promise<Finished> {
  return runHelper(["systemctl", "--user", ...args]);
}

export async function hasUserManager(): Promise<boolean> {
  return (await systemctl("show", "--property=Version")).code === 0;
}

/** Whether the user's timers go on after logout. */
export async function lingers(): Promise<boolean> {
  const shown = await runHelper(["loginctl", "show-user", `${Deno.uid()}`, "--property=Linger"]);
  return shown.stdout.includes("Linger=yes");
}

async function load({ name }: EntryId): Promise<void> {
  const timer = unitName(name, "timer");
  // `--now` leaves alone a timer that is running, and its old count with it.
  for (const args of [["daemon-reload"], ["enable", "--now", timer], ["restart", timer]]) {
    const done = await systemctl(...args);
    if (done.code === 0) continue;
    const hint = "Without a systemd user session, use --scheduler cron";
    throw new Error(`${failureOf(`systemctl --user ${args[0]}`, done)}. ${hint}`);
  }
}

async function unload({ name }: EntryId, removeFiles: () => void): Promise<void> {
  const [service, timer] = unitsOf(name);
  const disabled = await systemctl("disable", "--now", timer);
  if (disabled.code !== 0) {
    const failure = failureOf("systemctl --user disable", disabled);
    if ((await systemctl("is-active", timer)).code === 0) throw new Error(failure);
    warn(`${failure}. Removing its files all the same`);
  }
  // The stamp of a persistent timer would make a later one of this name fire at once.
  await systemctl("clean", "--what=state", timer);
  removeFiles();
  await systemctl("daemon-reload");
  await systemctl("reset-failed", service);
}

/** ExecMainCode is 0 before the first run, 1 after an exit, and 2 or 3 after a signal. */
function lastExitOf({ ExecMainCode, ExecMainStatus }: Record<string, string>): number | undefined {
  if (ExecMainStatus === undefined || ExecMainCode === "0") return undefined;
  return Number(ExecMainStatus) + (Number(ExecMainCode) > 1 ? 128 : 0);
}

async function ask(ids: EntryId[]): Promise<EntryStanding[]> {
  const properties = "--property=Id,ActiveState,ExecMainCode,ExecMainStatus";
  const shown = await systemctl("show", properties, ...ids.flatMap(({ name }) => unitsOf(name)));
  if (shown.code !== 0) return unknownStanding(ids, failureOf("systemctl --user show", shown));
  const units = new Map<string, Record<string, string>>();
  for (const block of shown.stdout.split("\n\n")) {
    const unit = Object.fromEntries(block.split("\n").map((line) => line.split("=")));
    units.set(unit.Id, unit);
  }
  return ids.map((id) => {
    const [service, timer] = unitsOf(id.name).map((unit) => units.get(unit));
    if (!timer) return unknownStanding([id], "systemctl --user show said nothing of it")[0];
    return { loaded: timer.ActiveState === "active", lastExit: lastExitOf(service ?? {}) };
  });
}

export const systemd: Scheduler = {
  name: "systemd",
  paths: (name) => unitsOf(name).map((unit) => `${unitsFolder()}/${unit}`),
  define: (entry) => [serviceUnit(entry), timerUnit(entry)],
  where: (name) => `${unitsFolder()}/${unitName(name, "timer")}`,
  load,
  unload,
  ask,
  loadCommand: (name) => `systemctl --user enable --now ${unitName(name, "timer")}`,
};
