// Where a call of claude starts: its environment and folder, and the settings that it finds there.

import { attempt } from "../base/errors.ts";
import {
  absolute,
  basename,
  dirname,
  home,
  namesIn,
  realPath,
  statOf,
  workingFolder,
} from "../base/files.ts";
import { CARRIED_VARIABLES, CONFIG_DIR } from "../config/variables.ts";
import type { Environment } from "../process/inherited.ts";
import { PLAIN_WRAPPERS, WRAPPER_ARGUMENT } from "../process/wrappers.ts";
import { objectOf } from "./events.ts";

export interface CallSite {
  /** How its environment differs from ours. */
  changes: Environment;
  /** Its environment is `changes` alone, as after `env -i`. */
  cleared?: boolean;
  folder: string;
}

export function here(): CallSite {
  return { changes: {}, folder: workingFolder() };
}

export function variable({ changes, cleared }: CallSite, name: string): string | undefined {
  return name in changes || cleared ? changes[name] : Deno.env.get(name);
}

/** Claude's reading of a switch. */
export function isOn(value: string | undefined): boolean {
  return ["1", "true", "yes", "on"].includes(value?.trim().toLowerCase() ?? "");
}

export function pathFrom(folder: string, path: string): string {
  return absolute(path.startsWith("/") ? path : `${folder}/${path}`);
}

export function homeOf(where: CallSite): string {
  return pathFrom(where.folder, variable(where, "HOME") || home());
}

/** Claude's own folder, when no variable names another. */
export function usualFolder(where: CallSite): string {
  return pathFrom(homeOf(where), ".claude");
}

/** Where the user's own settings, commands and skills are. */
export function userFolder(where: CallSite): string {
  return pathFrom(where.folder, variable(where, CONFIG_DIR) || usualFolder(where));
}

export function userSettingsFile(where: CallSite): string {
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
export function hasOwnCommand(where: CallSite, name: string): boolean {
  return [userFolder(where), ...upwards(where.folder).map((folder) => `${folder}/.claude`)]
    .flatMap((folder) => [`${folder}/commands/${name}.md`, `${folder}/skills/${name}/SKILL.md`])
    .some(statOf);
}

/** Applies the options and assignments of `env`, and gives its command. Undefined if unclear. */
function applyEnv(words: string[], where: CallSite): string[] | undefined {
  const rest = [...words];
  for (let word; (word = rest[0]) !== undefined;) {
    const [, option, attached] = /^(-[uC]|--(?:unset|chdir)(?:=|$))(.*)/s.exec(word) ?? [];
    const [, name, value] = /^([^-=][^=]*)=(.*)/s.exec(word) ?? [];
    if (!name && !word.startsWith("-")) break;
    rest.shift();
    if (name) where.changes[name] = value;
    else if (option) {
      const operand = attached || rest.shift() || "";
      if (/^-(?:u|-unset)/.test(option)) where.changes[operand] = undefined;
      else where.folder = pathFrom(where.folder, operand);
    } else if (["-", "-i", "--ignore-environment"].includes(word)) {
      [where.changes, where.cleared] = [{}, true];
    } else if (word !== "--") return undefined;
  }
  return rest;
}

/** The arguments and surroundings of `claude …`, also behind `env`, `timeout` and their like. */
export function plainCall(command: string[]): { args: string[]; where: CallSite } | undefined {
  const where = here();
  for (let words: string[] | undefined = command; words?.length;) {
    const [program, rest]: [string, string[]] = [basename(words[0]), words.slice(1)];
    if (program === "claude") return { args: rest, where };
    if (program === "env") words = applyEnv(rest, where);
    else if (![...PLAIN_WRAPPERS, "claude-quota-guard"].includes(program)) return undefined;
    else words = rest.slice(Math.max(0, rest.findIndex((word) => !WRAPPER_ARGUMENT.test(word))));
  }
  return undefined;
}

const MANAGED_FOLDER = Deno.build.os === "darwin"
  ? "/Library/Application Support/ClaudeCode"
  : "/etc/claude-code";

interface Layer {
  source: "user" | "project" | "local" | "flag" | "managed";
  /** The folder that its author would count paths from. */
  base: string;
  settings: Record<string, unknown>;
}

/** What a command line says of its settings. */
interface SettingsFlags {
  settings?: string;
  settingSources?: string[];
}

function parsed(text: string | undefined): Layer["settings"] {
  return objectOf(text && attempt(() => JSON.parse(text.trim())));
}

function layerAt(source: Layer["source"], base: string, path: string): Layer {
  // A pipe, as from <(...), can be read only once, and that is for claude to do.
  const isFile = source !== "flag" || statOf(path)?.isFile;
  const text = isFile ? attempt(() => Deno.readTextFileSync(path)) : undefined;
  return { source, base, settings: parsed(text) };
}

export function userLayer(where: CallSite): Layer {
  return layerAt("user", userFolder(where), userSettingsFile(where));
}

function localLayers(where: CallSite): Layer[] {
  const root = repositoryRoot(where.folder);
  // A home that is kept in git is not taken for a project.
  const shared = root && root !== where.folder && root !== realPath(homeOf(where)) ? [root] : [];
  return [where.folder, ...shared]
    .map((base) => layerAt("local", base, `${base}/.claude/settings.local.json`));
}

function managedLayers(folder: string): Layer[] {
  if (!realPath(folder)) return [];
  const parts = namesIn(`${folder}/managed-settings.d`).filter((name) =>
    /^[^.].*\.json$/.test(name)
  );
  return ["managed-settings.json", ...parts.map((name) => `managed-settings.d/${name}`)]
    .map((name) => layerAt("managed", folder, `${folder}/${name}`));
}

function flagLayer({ folder }: CallSite, value: string): Layer {
  return value.trimStart().startsWith("{")
    ? { source: "flag", base: folder, settings: parsed(value) }
    : layerAt("flag", folder, pathFrom(folder, value));
}

/** The settings that a call loads, weakest first. */
export function settingsLayers(
  where: CallSite,
  { settings, settingSources }: SettingsFlags = {},
  managedFolder: string = MANAGED_FOLDER,
): Layer[] {
  const { folder } = where;
  const restricted = isOn(variable(where, "CLAUDE_CODE_RESTRICTED"));
  const loads = (source: string): boolean =>
    !restricted && (settingSources?.includes(source) ?? true);
  // They are one file where cron starts a job, in the home.
  const isUsers = loads("user") && `${folder}/.claude` === userFolder(where);
  return [
    ...loads("user") ? [userLayer(where)] : [],
    ...loads("project") && !isUsers
      ? [layerAt("project", folder, `${folder}/.claude/settings.json`)]
      : [],
    ...loads("local") ? localLayers(where) : [],
    ...settings ? [flagLayer(where, settings)] : [],
    ...managedLayers(managedFolder),
  ];
}

export interface CallerSettings {
  /** These beat the environment. */
  env: Record<string, string>;
  helper?: string;
  model?: string;
  agent?: string;
  permissionMode?: string;
}

/** What the settings say of a call's credential and model. */
export function callerSettings(layers: Layer[] = settingsLayers(here())): CallerSettings {
  const last = (read: (settings: Layer["settings"]) => unknown): string | undefined =>
    layers.map(({ settings }) => read(settings)).findLast((value) => typeof value === "string");
  const carried = layers.flatMap(({ settings }) => Object.entries(objectOf(settings.env)))
    .filter(([name]) => CARRIED_VARIABLES.test(name));
  return {
    env: Object.fromEntries(carried.map(([name, value]) => [name, String(value)])),
    helper: last(({ apiKeyHelper }) => apiKeyHelper),
    model: last(({ model }) => model),
    agent: last(({ agent }) => agent),
    permissionMode: last(({ permissions }) => objectOf(permissions).defaultMode),
  };
}

/**
 * The user's deny rules, for a call that ignores their settings and must still obey them. A path
 * would be counted from another folder there, so each is also given from that of its own file.
 */
export function denyRules(layers: Layer[]): string[] {
  return layers.flatMap(({ base, settings }) =>
    [objectOf(settings.permissions).deny].flat().filter((rule) => typeof rule === "string")
      .flatMap((rule) => {
        const path = /^Read\((?!\/\/|~)(.+)\)$/s.exec(rule)?.[1];
        return path ? [rule, `Read(/${pathFrom(base, `./${path}`)})`] : [rule];
      })
  );
}
