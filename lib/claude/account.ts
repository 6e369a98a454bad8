// Whose quota a call spends, and on which model.

import * as v from "valibot";
import { attempt } from "../base/errors.ts";
import { readText, shortPath } from "../base/files.ts";
import { JsonFile } from "../base/json_file.ts";
import { keepSecret } from "../base/redact.ts";
import { fingerprint } from "../base/text.ts";
import { loadSettings } from "../config/settings.ts";
import {
  ACCOUNT_VARIABLES,
  BASE_URL,
  CARRIED_VARIABLES,
  CONFIG_DIR,
  LOGIN_DIR,
  PROVIDERS,
  SECRETS,
  SIGN_INS,
} from "../config/variables.ts";
import type { Environment } from "../process/inherited.ts";
import { type CommandLine, readArguments } from "./arguments.ts";
import {
  type CallerSettings,
  callerSettings,
  type CallSite,
  here,
  homeOf,
  isOn,
  pathFrom,
  plainCall,
  settingsLayers,
  userLayer,
  usualFolder,
  variable,
} from "./surroundings.ts";

export const DEFAULT_ACCOUNT = "default";

/** One credential, and so one quota. Only `id`, `name` and `configDir` may be stored. */
export interface Account {
  id: string;
  name: string;
  /** Set when this folder's login is the whole credential, so that any process can probe it. */
  configDir?: string;
  /** What a call from another folder needs in order to use this credential. */
  env: Environment;
  apiKeyHelper?: string;
  /** The model that its settings choose for a call that names none. */
  model?: string;
  /** The user's settings would lead such a call to another credential or model. */
  avoidsUserSettings?: boolean;
}

/** Whose call a command line is, and on which model. */
export interface AccountAndModel extends ModelChoice {
  account: Account;
}

/** The folder that a variable names, unless that is Claude's usual one. */
function ownFolder(where: CallSite, name: string): string | undefined {
  const given = variable(where, name);
  const folder = given && pathFrom(where.folder, given);
  return folder && folder !== usualFolder(where) ? folder : undefined;
}

/** What Claude prefers to a stored login, if anything: its name, and what tells it from others. */
function credentialIn(
  read: (name: string) => string,
  helper: string | undefined,
): { kind: string; provider?: string; details?: string | string[] } | undefined {
  const provider = Object.keys(PROVIDERS).find((name) => isOn(read(name)));
  if (provider) {
    const { name, variables } = PROVIDERS[provider];
    return { kind: name, provider, details: variables.map(read) };
  }
  const secret = Object.keys(SECRETS).find(read);
  if (secret) return { kind: SECRETS[secret], details: read(secret) };
  if (helper) return { kind: "key helper" };
  const signIn = SIGN_INS.find(({ needs }) => needs.every(read));
  return signIn && { kind: signIn.name, details: [...signIn.needs, ...signIn.variables].map(read) };
}

/** `where` has the settings' variables applied. */
async function identify(
  where: CallSite,
  helper: string | undefined,
): Promise<Pick<Account, "id" | "name" | "configDir">> {
  const read = (name: string): string => variable(where, name) ?? "";
  const baseUrl = read(BASE_URL) &&
    read(BASE_URL).replace(/^https:\/\/api\.anthropic\.com\b|\/+$/g, "");
  const credential = credentialIn(read, helper);
  const place = credential || variable(where, LOGIN_DIR) === undefined ? CONFIG_DIR : LOGIN_DIR;
  const folder = ownFolder(where, place);
  const { kind = "login", provider, details } = credential ?? {};
  const isPlainLogin = !credential && !baseUrl;
  // Ids are stored, so these keep their form.
  const parts = isPlainLogin
    ? folder
    : JSON.stringify([provider, details, helper, baseUrl, folder]);
  const usualId = parts ? await fingerprint(parts) : DEFAULT_ACCOUNT;
  const login = !credential && loginIn(where, read(place));
  const id = login ? await idOfLogin(`${login}${baseUrl}`, usualId) : usualId;
  if (isPlainLogin) {
    const which = id === usualId || id === DEFAULT_ACCOUNT ? "login" : `login ${id.slice(0, 6)}`;
    const name = id === DEFAULT_ACCOUNT && !folder
      ? "default login"
      : `${which} in ${shortPath(folder ?? usualFolder(where))}`;
    return { id, name, configDir: folder && read(place) };
  }
  const host = baseUrl && URL.parse(baseUrl)?.host;
  return { id, name: `${kind} ${id.slice(0, 6)}${host ? ` via ${host}` : ""}` };
}

/** All that a call must be given, in our environment and another folder, to be made as from here. */
function environmentFor(where: CallSite, settings: CallerSettings): Environment {
  const env: Environment = {};
  if (where.cleared) { for (const name of ACCOUNT_VARIABLES) env[name] = undefined; }
  for (const [name, value] of Object.entries({ ...where.changes, ...settings.env })) {
    if (CARRIED_VARIABLES.test(name) || name === "HOME") env[name] = value;
  }
  for (const name of [CONFIG_DIR, LOGIN_DIR]) {
    const given = settings.env[name] ?? variable(where, name);
    // Claude keys its Keychain entry by the exact text, so an absolute path is left as it is.
    if (given) env[name] = given.startsWith("/") ? given : pathFrom(where.folder, given);
  }
  return env;
}

/** Whether a call that loads the user's settings would not be one with the `wanted` settings. */
function departsFrom(user: CallerSettings, wanted: CallerSettings): boolean {
  return Object.entries(user.env).some(([name, value]) => wanted.env[name] !== value) ||
    Boolean(user.helper && !wanted.helper) || Boolean(user.model && !wanted.model);
}

async function callerIn(where: CallSite, commandLine: CommandLine): Promise<AccountAndModel> {
  const layers = settingsLayers(where, commandLine);
  const settings = callerSettings(layers);
  const env = environmentFor(where, settings);
  const applied = { ...where, changes: { ...where.changes, ...env } };
  const read = (name: string): string => variable(applied, name) ?? "";
  for (const name of Object.keys(SECRETS)) keepSecret(read(name));
  const user = layers.find(({ source }) => source === "user") ?? userLayer(where);
  const account = {
    ...await identify(applied, settings.helper),
    env,
    apiKeyHelper: settings.helper,
    model: settings.model,
    avoidsUserSettings: departsFrom(callerSettings([user]), settings),
  };
  return { account, ...chooseModel(commandLine, settings, read) };
}

/** The account and model that `claude ...args` would use if it were called now, from here. */
export function callerOf(args: string[]): Promise<AccountAndModel> {
  return callerIn(here(), readArguments(args));
}

/** The account that claude would use if it were called now, from here. */
export async function currentAccount(settingsArgument?: string): Promise<Account> {
  return (await callerOf(settingsArgument ? ["--settings", settingsArgument] : [])).account;
}

/** The account that a job's command plainly uses. Undefined if it is not a call of claude. */
export async function accountOfCommand(command: string[]): Promise<Account | undefined> {
  const call = plainCall(command);
  return call && (await callerIn(call.where, readArguments(call.args))).account;
}

/** A stored account, if it is a login that is still in its folder, for this process to use too. */
export function storedLogin(id: string, name: string, configDir?: string): Account | undefined {
  const present = loginIn(here(), configDir);
  const isThere = present ? isLoginOf(present, id) : undefined;
  if (!(isThere ?? (id === DEFAULT_ACCOUNT || configDir))) return undefined;
  const login = {
    ...Object.fromEntries(ACCOUNT_VARIABLES.map((name) => [name, undefined])),
    [CONFIG_DIR]: configDir,
    [LOGIN_DIR]: configDir,
  };
  const user = callerSettings([userLayer({ ...here(), changes: login })]);
  const avoidsUserSettings = Boolean(user.helper) ||
    ACCOUNT_VARIABLES.some((name) => user.env[name]);
  return { id, name, configDir, env: { ...user.env, ...login }, avoidsUserSettings };
}

/** Claude ignores these as values of ANTHROPIC_DEFAULT_MODEL. */
const NO_DEFAULTS = ["default", "inherit", "opusplan", "haiku"];
/** The aliases that a variable such as ANTHROPIC_DEFAULT_OPUS_MODEL can point elsewhere. */
const ALIAS = /^(opus|sonnet|haiku|fable)(?:\[1m\])?$/i;

export interface ModelChoice {
  /** Null if the account's own default applies. */
  model: string | null;
  /** False if the call may run on another model than `model`. */
  modelIsSure: boolean;
}

/** `read` gives a variable as claude will see it. */
export function chooseModel(
  commandLine: CommandLine,
  settings: CallerSettings,
  read: (name: string) => string,
): ModelChoice {
  const named = commandLine.model || read("ANTHROPIC_MODEL") || settings.model || "";
  const usual = read("ANTHROPIC_DEFAULT_MODEL");
  const isUsual = ["", "default"].includes(named) && !["", ...NO_DEFAULTS].includes(usual);
  const chosen = isUsual ? usual : named;
  const alias = ALIAS.exec(chosen)?.[1].toUpperCase();
  const model = alias && read(`ANTHROPIC_DEFAULT_${alias}_MODEL`) || chosen || null;
  const plans = (commandLine.permissionMode ?? settings.permissionMode) === "plan";
  const mayChange = commandLine.mayChangeModel || Boolean(settings.agent) ||
    Boolean(read("CLAUDE_CODE_SUBAGENT_MODEL")) || /^opusplan/i.test(chosen) ||
    // Haiku plans on Sonnet.
    (plans && alias === "HAIKU");
  return { model, modelIsSure: !mayChange };
}

/** The account id of each login that we have seen. People swap them, and each has its own quota. */
function loginStore(): JsonFile<{ ids: Record<string, string> }> {
  return new JsonFile(loadSettings().paths.logins, {
    decode: (json) =>
      v.parse(v.object({ ids: v.optional(v.record(v.string(), v.string()), () => ({})) }), json),
  });
}

/** The user and organisation that Claude has noted for the login in `configDir`. No secret. */
function loginIn(where: CallSite, configDir: string | undefined): string | undefined {
  const folder = pathFrom(where.folder, configDir || usualFolder(where));
  const text = attempt(() =>
    readText(`${folder}/.config.json`) ??
      readText(`${configDir ? folder : homeOf(where)}/.claude.json`)
  ) ?? "";
  // The file can hold megabytes, which take too long to parse at every call.
  const start = text.search(/"oauthAccount"\s*:\s*\{/);
  if (start < 0) return undefined;
  const field = (name: string): string | undefined =>
    new RegExp(`"${name}"\\s*:\\s*"([^"]+)"`).exec(text.slice(start, start + 8192))?.[1];
  return field("accountUuid") && `${field("accountUuid")}/${field("organizationUuid") ?? ""}`;
}

/**
 * A login's account id, for good and in whichever folder. The first login that we see in a folder
 * takes the folder's own id, and so all that was stored under that before.
 */
async function idOfLogin(login: string, folderId: string): Promise<string> {
  const store = loginStore();
  return store.read().ids[login] ?? await store.update(async ({ ids }) => {
    const isTaken = Object.values(ids).includes(folderId);
    return ids[login] ??= isTaken ? await fingerprint(login) : folderId;
  });
}

/** Whether a login is that of an account. Undefined if we know neither of them by the other. */
function isLoginOf(login: string, id: string): boolean | undefined {
  const { ids } = loginStore().read();
  return login in ids || Object.values(ids).includes(id) ? ids[login] === id : undefined;
}

/** Whether an account is a login whose folder now holds another, so that no work depends on it. */
export function isSwappedOut(id: string, configDir: string | undefined): boolean {
  const { ids } = loginStore().read();
  const present = Object.values(ids).includes(id) && loginIn(here(), configDir);
  return present ? ids[present] !== id : false;
}

/** Whether a credential of this name is a subscription's. */
export function isLoginName(name = ""): boolean {
  return /^(default )?login|^OAuth/.test(name);
}
