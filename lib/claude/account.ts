import type { Environment } from "../process/child.ts";
import { absolute, basename, shortPath, userPath } from "../base/paths.ts";
import { keepSecret } from "../base/redact.ts";
import { fingerprint } from "../base/text.ts";
import { readArguments } from "./arguments.ts";
import { callerSettings } from "./settings_files.ts";

export const DEFAULT_ACCOUNT = "default";

const CONFIG_DIR = "CLAUDE_CONFIG_DIR";
const BASE_URL = "ANTHROPIC_BASE_URL";

/** Secret credentials and their readable names, in the order in which Claude prefers them. */
const SECRETS: Record<string, string> = {
  ANTHROPIC_AUTH_TOKEN: "auth token",
  ANTHROPIC_API_KEY: "API key",
  CLAUDE_CODE_OAUTH_TOKEN: "OAuth token",
};

/** Each cloud provider's switch, with the variables that pick an account there. */
const PROVIDERS: Record<string, { name: string; variables: string[] }> = {
  CLAUDE_CODE_USE_BEDROCK: {
    name: "Bedrock",
    variables: [
      "AWS_PROFILE",
      "AWS_REGION",
      "AWS_ACCESS_KEY_ID",
      "AWS_BEARER_TOKEN_BEDROCK",
      "ANTHROPIC_BEDROCK_BASE_URL",
    ],
  },
  CLAUDE_CODE_USE_VERTEX: {
    name: "Vertex",
    variables: [
      "ANTHROPIC_VERTEX_PROJECT_ID",
      "CLOUD_ML_REGION",
      "GOOGLE_APPLICATION_CREDENTIALS",
      "ANTHROPIC_VERTEX_BASE_URL",
    ],
  },
  CLAUDE_CODE_USE_FOUNDRY: {
    name: "Foundry",
    variables: [
      "ANTHROPIC_FOUNDRY_RESOURCE",
      "ANTHROPIC_FOUNDRY_BASE_URL",
      "ANTHROPIC_FOUNDRY_API_KEY",
    ],
  },
};

/** The variables that choose an account. */
export const ACCOUNT_VARIABLES = [
  CONFIG_DIR,
  BASE_URL,
  ...Object.keys(SECRETS),
  ...Object.keys(PROVIDERS),
];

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
}

/** The account that claude would use if it were called now, from here. */
export async function currentAccount(settingsArgument?: string): Promise<Account> {
  const { env, helper, model } = callerSettings(settingsArgument);
  const read = (name: string): string => env[name] ?? Deno.env.get(name) ?? "";
  const given = Deno.env.get(CONFIG_DIR);
  const folder = given ? absolute(given) : undefined;
  if (folder) env[CONFIG_DIR] = given!.startsWith("/") ? given! : folder;
  const ownFolder = folder === userPath("~/.claude") ? undefined : folder;
  const baseUrl = read(BASE_URL) &&
    read(BASE_URL).replace(/^https:\/\/api\.anthropic\.com\b|\/+$/g, "");
  const provider = Object.keys(PROVIDERS).find((name) =>
    ["1", "true", "yes", "on"].includes(read(name).toLowerCase())
  );
  const secret = Object.keys(SECRETS).find(read);
  if (secret) keepSecret(read(secret));

  if (!provider && !secret && !helper && !baseUrl) {
    if (!ownFolder) return { id: DEFAULT_ACCOUNT, name: "default login", env, model };
    const id = await fingerprint(ownFolder);
    return { id, name: `login in ${shortPath(ownFolder)}`, configDir: env[CONFIG_DIR], env, model };
  }
  const details = provider ? PROVIDERS[provider].variables.map(read) : secret && read(secret);
  const id = await fingerprint(JSON.stringify([provider, details, helper, baseUrl, ownFolder]));
  const kind = provider
    ? PROVIDERS[provider].name
    : secret
    ? SECRETS[secret]
    : helper
    ? "key helper"
    : "login";
  const host = baseUrl && URL.parse(baseUrl)?.host;
  const name = `${kind} ${id.slice(0, 6)}${host ? ` via ${host}` : ""}`;
  return { id, name, env, model, apiKeyHelper: helper };
}

/** Whose call a command line is, and on which model. */
export interface Caller {
  account: Account;
  model: string | null;
  /** False if the call may run on another model than `model`. */
  modelIsSure: boolean;
}

/** The account and model that `claude ...args` would use if it were called now, from here. */
export async function callerOf(args: string[]): Promise<Caller> {
  const invocation = readArguments(args);
  const account = await currentAccount(invocation.settings);
  const model = invocation.model || account.env.ANTHROPIC_MODEL ||
    Deno.env.get("ANTHROPIC_MODEL") || account.model || null;
  return { account, model, modelIsSure: !invocation.mayChangeModel };
}

/** The account that a job's command plainly uses. Undefined if it is not a call of claude. */
export async function accountOfCommand(command: string[]): Promise<Account | undefined> {
  if (basename(command[0] ?? "") !== "claude") return undefined;
  return (await callerOf(command.slice(1))).account;
}

/** A stored account, if its credential is a login that this process can use too. */
export function storedLogin(id: string, name: string, configDir?: string): Account | undefined {
  if (id !== DEFAULT_ACCOUNT && !configDir) return undefined;
  const cleared = Object.fromEntries(ACCOUNT_VARIABLES.map((name) => [name, undefined]));
  return { id, name, configDir, env: { ...cleared, [CONFIG_DIR]: configDir } };
}
