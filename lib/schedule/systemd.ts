// Loads timers, and asks systemd how they stand.

import { warn } from "../base/output.ts";
import { userPath } from "../base/files.ts";
import { type Finished, runHelper } from "../process/child.ts";
import {
  entriesOnDisk,
  type EntryId,
  type EntryStanding,
  failureOf,
  isRemoval,
  type Rewrite,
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

/** One command for many units, or none for none. Says why it failed, if it did. */
async function tryOn(units: string[], ...args: string[]): Promise<string | undefined> {
  const done = units.length > 0 ? await systemctl(...args, ...units) : undefined;
  return done?.code ? failureOf(`systemctl --user ${args[0]}`, done) : undefined;
}

/** The properties of each unit, by its name. */
function propertiesIn({ stdout }: Finished): Map<string, Record<string, string>> {
  const units = stdout.split("\n\n")
    .map((block) => Object.fromEntries(block.split("\n").map((line) => line.split("="))));
  return new Map(units.map((unit) => [unit.Id, unit]));
}

function show(units: string[]): Promise<Finished> {
  return systemctl("show", "--property=Id,ActiveState,ExecMainCode,ExecMainStatus", ...units);
}

/** Has systemd read its files again. Says why it failed, if it did. */
export async function reloadUnits(): Promise<string | undefined> {
  const reloaded = await systemctl("daemon-reload");
  if (reloaded.code !== 0) return failureOf("systemctl --user daemon-reload", reloaded);
  // A reload makes each OnActiveSec count from now. It counts from the timer's start again once any
  // job of its service has ended, so each idle one is given a stop, which has nothing to do. In
  // this mode a stop is refused if the service has just been started.
  const services = (await entriesOnDisk(systemd)).map(({ name }) => unitName(name, "service"));
  if (services.length === 0) return;
  const units = propertiesIn(await show(services));
  const idle = services.filter((service) => units.get(service)?.ActiveState === "inactive");
  await tryOn(idle, "stop", "--job-mode=fail");
}

async function update(rewrites: Rewrite[], writeFiles: () => void): Promise<void> {
  const timers = (wanted: (rewrite: Rewrite) => boolean): string[] =>
    rewrites.filter(wanted).map(({ name }) => unitName(name, "timer"));
  const gone = timers(isRemoval);
  const kept = timers((rewrite) => !isRemoval(rewrite));
  const stale = timers(({ before, after }) => before[1] !== undefined && before[1] !== after[1]);
  const unchanged = timers(({ before, after }) => after[1] !== undefined && before[1] === after[1]);

  const notDisabled = await tryOn(gone, "disable", "--now", "--no-reload");
  if (notDisabled && !await tryOn(gone, "is-active")) throw new Error(notDisabled);
  if (notDisabled) warn(`${notDisabled}. Removing its files all the same`);
  // A timer that remembers its last firing would take a new time since then for a missed one.
  await tryOn(stale, "stop");
  await tryOn(stale, "clean", "--what=state");
  writeFiles();
  const failure = await tryOn(kept, "enable", "--no-reload") ?? await reloadUnits() ??
    await tryOn(kept.filter((timer) => !unchanged.includes(timer)), "restart") ??
    await tryOn(unchanged, "start");
  if (failure && kept.length > 0) {
    throw new Error(`${failure}. Without a systemd user session, use --scheduler cron`);
  }
  await tryOn(
    rewrites.filter(isRemoval).map(({ name }) => unitName(name, "service")),
    "reset-failed",
  );
}

/** ExecMainCode is 0 before the first run, 1 after an exit, and 2 or 3 after a signal. */
function lastExitOf({ ExecMainCode, ExecMainStatus }: Record<string, string>): number | undefined {
  if (ExecMainStatus === undefined || ExecMainCode === "0") return undefined;
  return Number(ExecMainStatus) + (Number(ExecMainCode) > 1 ? 128 : 0);
}

async function ask(ids: EntryId[]): Promise<EntryStanding[]> {
  const shown = await show(ids.flatMap(({ name }) => unitsOf(name)));
  if (shown.code !== 0) return unknownStanding(ids, failureOf("systemctl --user show", shown));
  const units = propertiesIn(shown);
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
  update,
  ask,
  loadCommand: (name) => `systemctl --user enable --now ${unitName(name, "timer")}`,
};
