// A scheduler sees none of the user's shell. This is what goes across, and what must not.

import { attempt } from "../base/errors.ts";
import {
  dirname,
  home,
  installedShim,
  realPath,
  shortPath,
  statOf,
  userPath,
} from "../base/files.ts";
import { redact, SECRET_VARIABLES } from "../base/redact.ts";
import { here, userSettingsFile } from "../claude/surroundings.ts";
import { configValue, type Settings } from "../config/settings.ts";
import { BASE_URL, CONFIG_DIR, LOGIN_DIR, PROVIDERS } from "../config/variables.ts";
import { pathFolders } from "../process/programs.ts";

/** Matches a whole name, where `*` stands for anything. */
function anyOf(...names: string[]): RegExp {
  return new RegExp(`^(?:${names.join("|").replaceAll("*", "\\w*")})$`);
}

const PATHS = anyOf(
  "CLAUDE_GUARD_(STATE_DIR|CONFIG|NOTIFY_SCRIPT)",
  CONFIG_DIR,
  LOGIN_DIR,
  "ANTHROPIC_CONFIG_DIR",
  "XDG_(CACHE|CONFIG|DATA)_HOME",
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_(FILE|DIR)",
  "(CURL|REQUESTS)_CA_BUNDLE",
  "DENO_CERT",
  "CLAUDE_CODE_CLIENT_(CERT|KEY)",
  "GOOGLE_APPLICATION_CREDENTIALS",
);
const PROXIES = anyOf("(HTTPS?|ALL)_PROXY", "(https?|all)_proxy");
const VALUES = anyOf(
  "CLAUDE_GUARD_(COOLDOWN|FAILURE_WINDOW|PROBE|WAIT)_SECONDS",
  "CLAUDE_GUARD_(FAILURE_THRESHOLD|FALLBACK_MODEL|LAST_WORDS_MODEL|WEBHOOK_KIND)",
  "NO_PROXY",
  "no_proxy",
  "NODE_USE_SYSTEM_CA",
  "CLAUDE_CODE_CERT_STORE",
  "(ANTHROPIC|CLAUDE_CODE)_*MODEL*",
  "CLAUDE_CODE_(MAX_*|DISABLE_*|EFFORT_LEVEL)",
  "DISABLE_(AUTOUPDATER|TELEMETRY|ERROR_REPORTING|PROMPT_CACHING*|*COMPACT|NON_ESSENTIAL_*)",
  "(API|BASH_DEFAULT|BASH_MAX)_TIMEOUT_MS",
  "BASH_MAX_OUTPUT_LENGTH",
  "MCP_(TOOL_)?TIMEOUT",
  "MAX_(THINKING|MCP_OUTPUT)_TOKENS",
);
const PROVIDER_SWITCH = anyOf(...Object.keys(PROVIDERS));
/** With the switch, these choose the account. The credentials among them are caught first. */
const DESTINATIONS = anyOf(
  BASE_URL,
  "ANTHROPIC_PROFILE",
  ...Object.values(PROVIDERS).flatMap(({ variables }) => variables),
  "VERTEX_REGION_*",
);
/** These are other programs' too, and concern Claude only when a provider's switch is set. */
const CLOUD = anyOf("(AWS|CLOUD_ML|GOOGLE|VERTEX)_*");
const CREDENTIALS = anyOf(
  ...SECRET_VARIABLES,
  "AWS_ACCESS_KEY_ID",
  "ANTHROPIC_CUSTOM_HEADERS",
  "(ANTHROPIC|AWS)_*(KEY|TOKEN|SECRET)",
);
const CLAUDES = anyOf("(ANTHROPIC|CLAUDE_CODE)_*");
/** What a running Claude tells its own children. */
const PASSING = anyOf("CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|*SESSION*)");

export interface SortedVariables {
  carried: Record<string, string>;
  /** The names of those left behind: credentials, with what must not go without them. */
  credentials: string[];
  /** Proxies whose URL holds a password. */
  proxies: string[];
  /** Those that we do not know to be harmless. */
  others: string[];
}

function isPath(name: string): boolean {
  return PATHS.test(name);
}

function looksSecret(name: string, value: string): boolean {
  const isUrl = PROXIES.test(name) || name.endsWith("_URL");
  return isUrl ? /[@?]/.test(value) || redact(value) !== value : value.includes("\n");
}

export function sortVariables(all: Record<string, string>): SortedVariables {
  const usesCloud = Object.keys(all).some((name) => PROVIDER_SWITCH.test(name));
  const variables = Object.entries(all)
    .filter(([name]) => !PASSING.test(name) && (usesCloud || !CLOUD.test(name)));
  // A gateway that went across without its key would be sent the stored login instead.
  const lacksCredential = variables.some(([name]) => CREDENTIALS.test(name));
  const sorted: SortedVariables = { carried: {}, credentials: [], proxies: [], others: [] };
  for (const [name, value] of variables) {
    const isDestination = PROVIDER_SWITCH.test(name) || DESTINATIONS.test(name);
    const isKnown = isDestination || [PATHS, PROXIES, VALUES].some((kind) => kind.test(name));
    if (CREDENTIALS.test(name) || (isDestination && lacksCredential)) sorted.credentials.push(name);
    else if (isKnown && (isPath(name) || !looksSecret(name, value))) sorted.carried[name] = value;
    else if (PROXIES.test(name)) sorted.proxies.push(name);
    else if (isKnown || CLAUDES.test(name)) sorted.others.push(name);
  }
  return sorted;
}

const SECRET_KEYS = ["webhook_url", "heartbeat_url"];

let ofThisShell: SortedVariables | undefined;

/** The variables of this shell that we may read. Deno will not list them, so `env` does. */
function shellVariables(): SortedVariables {
  if (ofThisShell) return ofThisShell;
  const { stdout } = new Deno.Command("/usr/bin/env", { cwd: "/" }).outputSync();
  const names = new TextDecoder().decode(stdout).match(/^\w+(?==)/gm) ?? [];
  const pairs = names.sort().map((name) => [name, attempt(() => Deno.env.get(name)?.trim())]);
  // These mean something even when they are empty.
  const mayBeEmpty: unknown[] = [LOGIN_DIR, "CLAUDE_GUARD_LAST_WORDS_MODEL"];
  const set = pairs.filter(([name, value]) => value || (value === "" && mayBeEmpty.includes(name)));
  return ofThisShell = sortVariables(Object.fromEntries(set));
}

/** A path that is already absolute stays as it is: Claude keys its Keychain entry by that text. */
function anchored(name: string, value: string): string {
  const paths = name === "SSL_CERT_DIR" ? value.split(":") : [value];
  return paths.map((path) => !path || path.startsWith("/") ? path : userPath(path)).join(":");
}

/** The folders of the present PATH that will mean the same later, behind the shim's. */
function workingPath({ paths }: Settings, withShim: boolean): string {
  const lasting = (Deno.env.get("PATH") ?? "").split(":").filter((folder) => /^[/~]/.test(folder));
  // A job's own link folder is pruned along with its executable.
  const folders = pathFolders(lasting.join(":"))
    .filter((folder) => statOf(folder)?.isDirectory && !folder.startsWith(`${paths.data}/`));
  const shim = withShim ? [dirname(installedShim())] : [];
  return [...new Set([...shim, ...folders, "/usr/bin", "/bin"])].join(":");
}

/** The variables for a definition. None is a secret. */
export function carriedEnvironment(
  settings: Settings,
  withShim: boolean = realPath(installedShim()) !== undefined,
): Record<string, string> {
  const env: Record<string, string> = { HOME: home(), PATH: workingPath(settings, withShim) };
  for (const [name, value] of Object.entries(shellVariables().carried)) {
    env[name] = isPath(name) ? anchored(name, value) : value;
  }
  if (Deno.env.get("CLAUDE_REAL_BIN") && settings.realBin) env.CLAUDE_REAL_BIN = settings.realBin;
  return env;
}

/** The name of a secret of ours that `text` contains, if there is one. */
export function secretIn(text: string, { webhookUrl, heartbeatUrl }: Settings): string | undefined {
  const secrets: [string, string | undefined][] = [
    ["the webhook URL", webhookUrl],
    ["the heartbeat URL", heartbeatUrl],
    ...[...SECRET_VARIABLES, ...shellVariables().proxies]
      .map((name): [string, string | undefined] => [name, Deno.env.get(name)]),
  ];
  return secrets.find(([, value = ""]) => value.length >= 8 && text.includes(value))?.[0];
}

function claudeSettings(): string {
  return shortPath(userSettingsFile(here()));
}

/** One sentence about these variables, or none if there are none. */
function unseen(names: string[], advice: string): string[] {
  return names.length > 0 ? [`Scheduled runs will not see ${names.join(" or ")}: ${advice}`] : [];
}

export function proxyNotes({ proxies }: SortedVariables = shellVariables()): string[] {
  return unseen(
    proxies,
    `a proxy's password is a secret. For Claude, put it under "env" in ${claudeSettings()}. ` +
      "Scheduled alerts will go without the proxy, unless a notify script sets it and sends them.",
  );
}

/** A sentence for each kind of setting that this shell has and a scheduled run will lack. */
export function leftBehind(settings: Settings): string[] {
  const sorted = shellVariables();
  const where = `under "env" in ${claudeSettings()}`;
  const notes = [
    ...unseen(
      sorted.credentials,
      "credentials are not copied from your shell. They use Claude's stored login, or what you " +
        `put ${where}.`,
    ),
    ...proxyNotes(sorted),
    ...unseen(sorted.others, `what may be a secret is not copied. Put what Claude needs ${where}.`),
  ];
  for (const key of SECRET_KEYS) {
    const variable = `CLAUDE_GUARD_${key.toUpperCase()}`;
    const value = Deno.env.get(variable)?.trim();
    if (!value || value === configValue(settings, key)) continue;
    notes.push(
      `Scheduled runs will not see ${variable}: it is a secret, set only in your shell. ` +
        `Put it in ${shortPath(settings.configPath)} as ${key}.`,
    );
  }
  return notes;
}
