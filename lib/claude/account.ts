// Whose quota a call spends.

import { shortPath } from "../base/files.ts";
import { keepSecret } from "../base/redact.ts";
import { fingerprint } from "../base/text.ts";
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
import { type Invocation, readArguments } from "./arguments.ts";
import { idOfLogin, isLoginOf, loginIn } from "./logins.ts";
import { chooseModel, type ModelChoice } from "./models.ts";
import { plainCall } from "./plain_call.ts";
import {
  type CallerSettings,
  callerSettings,
  settingsLayers,
  userLayer,
} from "./settings_files.ts";
import { here, isOn, pathFrom, type Surroundings, usualFolder, variable } from "./surroundings.ts";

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
function ownFolder(where: Surroundings, name: string): string | undefined {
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
  where: Surroundings,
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
function environmentFor(where: Surroundings, settings: CallerSettings): Environment {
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

async function callerIn(where: Surroundings, invocation: Invocation): Promise<AccountAndModel> {
  const layers = settingsLayers(where, invocation);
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
  return { account, ...chooseModel(invocation, settings, read) };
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
