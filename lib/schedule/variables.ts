// Which of a shell's variables may be written into a scheduler's files.

import { redact, SECRET_VARIABLES } from "../base/redact.ts";
import { BASE_URL, CONFIG_DIR, LOGIN_DIR, PROVIDERS } from "../config/providers.ts";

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
  "CLAUDE_GUARD_(FAILURE_THRESHOLD|FALLBACK_MODEL|WEBHOOK_KIND)",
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

export interface Sorted {
  carried: Record<string, string>;
  /** The names of those left behind: credentials, with what must not go without them. */
  credentials: string[];
  /** Proxies whose URL holds a password. */
  proxies: string[];
  /** Those that we do not know to be harmless. */
  others: string[];
}

export function isPath(name: string): boolean {
  return PATHS.test(name);
}

function looksSecret(name: string, value: string): boolean {
  const isUrl = PROXIES.test(name) || name.endsWith("_URL");
  return isUrl ? /[@?]/.test(value) || redact(value) !== value : value.includes("\n");
}

export function sortVariables(all: Record<string, string>): Sorted {
  const usesCloud = Object.keys(all).some((name) => PROVIDER_SWITCH.test(name));
  const variables = Object.entries(all)
    .filter(([name]) => !PASSING.test(name) && (usesCloud || !CLOUD.test(name)));
  // A gateway that went across without its key would be sent the stored login instead.
  const lacksCredential = variables.some(([name]) => CREDENTIALS.test(name));
  const sorted: Sorted = { carried: {}, credentials: [], proxies: [], others: [] };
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
