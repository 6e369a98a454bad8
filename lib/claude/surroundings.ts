// Where a call of claude starts: its environment and folder, and what Claude finds from there.

import { attempt } from "../base/errors.ts";
import {
  absolute,
  basename,
  dirname,
  home,
  realPath,
  statOf,
  workingFolder,
} from "../base/files.ts";
import { CONFIG_DIR } from "../config/variables.ts";
import type { Environment } from "../process/inherited.ts";

export interface Surroundings {
  /** How its environment differs from ours. */
  changes: Environment;
  /** Its environment is `changes` alone, as after `env -i`. */
  cleared?: boolean;
  folder: string;
}

export function here(): Surroundings {
  return { changes: {}, folder: workingFolder() };
}

export function variable({ changes, cleared }: Surroundings, name: string): string | undefined {
  return name in changes || cleared ? changes[name] : Deno.env.get(name);
}

/** Claude's reading of a switch. */
export function isOn(value: string | undefined): boolean {
  return ["1", "true", "yes", "on"].includes(value?.trim().toLowerCase() ?? "");
}

export function pathFrom(folder: string, path: string): string {
  return absolute(path.startsWith("/") ? path : `${folder}/${path}`);
}

export function homeOf(where: Surroundings): string {
  return pathFrom(where.folder, variable(where, "HOME") || home());
}

/** Claude's own folder, when no variable names another. */
export function usualFolder(where: Surroundings): string {
  return pathFrom(homeOf(where), ".claude");
}

/** Where the user's own settings, commands and skills are. */
export function userFolder(where: Surroundings): string {
  return pathFrom(where.folder, variable(where, CONFIG_DIR) || usualFolder(where));
}

export function userSettingsFile(where: Surroundings): string {
  return `${userFolder(where)}/settings.json`;
}

/** A folder and all above it, nearest first. */
function upwards(folder: string): string[] {
  return folder === "/" ? [folder] : [folder, ...upwards(dirname(folder))];
}

/** The root of the git repository around `folder`. For a worktree, it is the main checkout. */
export function repositoryRoot(folder: string): string | undefined {
  const root = upwards(folder).find((above) => realPath(`${above}/.git`));
  if (!root) return undefined;
  const common = attempt(() => {
    const own = pathFrom(root, Deno.readTextFileSync(`${root}/.git`).replace("gitdir:", "").trim());
    return pathFrom(own, Deno.readTextFileSync(`${own}/commondir`).trim());
  });
  return common && basename(common) === ".git" ? dirname(common) : root;
}

/** Whether the user has a command or skill of this name, which takes the built-in one's place. */
export function hasOwnCommand(where: Surroundings, name: string): boolean {
  return [userFolder(where), ...upwards(where.folder).map((folder) => `${folder}/.claude`)]
    .flatMap((folder) => [`${folder}/commands/${name}.md`, `${folder}/skills/${name}/SKILL.md`])
    .some(statOf);
}
