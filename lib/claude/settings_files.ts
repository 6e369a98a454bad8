// Claude's own settings files, as far as they bear on whose call it is and on what may be read.

import { attempt } from "../base/errors.ts";
import { namesIn, realPath, statOf } from "../base/files.ts";
import { CARRIED_VARIABLES } from "../config/variables.ts";
import type { Invocation } from "./arguments.ts";
import { objectOf } from "./events.ts";
import {
  here,
  homeOf,
  isOn,
  pathFrom,
  repositoryRoot,
  type Surroundings,
  userFolder,
  userSettingsFile,
  variable,
} from "./surroundings.ts";

const MANAGED_FOLDER = Deno.build.os === "darwin"
  ? "/Library/Application Support/ClaudeCode"
  : "/etc/claude-code";

export interface Layer {
  source: "user" | "project" | "local" | "flag" | "managed";
  /** The folder that its author would count paths from. */
  base: string;
  settings: Record<string, unknown>;
}

type Choice = Partial<Pick<Invocation, "settings" | "settingSources">>;

function parsed(text: string | undefined): Layer["settings"] {
  return objectOf(text && attempt(() => JSON.parse(text.trim())));
}

function layerAt(source: Layer["source"], base: string, path: string): Layer {
  // A pipe, as from <(...), can be read only once, and that is for claude to do.
  const isFile = source !== "flag" || statOf(path)?.isFile;
  const text = isFile ? attempt(() => Deno.readTextFileSync(path)) : undefined;
  return { source, base, settings: parsed(text) };
}

export function userLayer(where: Surroundings): Layer {
  return layerAt("user", userFolder(where), userSettingsFile(where));
}

function localLayers(where: Surroundings): Layer[] {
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

function flagLayer({ folder }: Surroundings, value: string): Layer {
  return value.trimStart().startsWith("{")
    ? { source: "flag", base: folder, settings: parsed(value) }
    : layerAt("flag", folder, pathFrom(folder, value));
}

/** The settings that a call loads, weakest first. */
export function settingsLayers(
  where: Surroundings,
  { settings, settingSources }: Choice = {},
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
