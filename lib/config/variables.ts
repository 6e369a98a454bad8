// The environment variables that we know by name: those by which Claude Code chooses an account,
// which are listed here alone, and our own markers.

import { attempt } from "../base/errors.ts";

export const CONFIG_DIR = "CLAUDE_CONFIG_DIR";
/** Moves the login out of the config folder. Set and empty, it means the default login. */
export const LOGIN_DIR = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
/** Names a descriptor from which Claude reads an API key, which then beats a login. */
export const KEY_DESCRIPTOR = "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR";
export const BASE_URL = "ANTHROPIC_BASE_URL";

interface Route {
  name: string;
  /** What picks an account there. A change to this list changes the stored ids of its accounts. */
  variables: string[];
}

const AWS = ["AWS_PROFILE", "AWS_REGION", "AWS_ACCESS_KEY_ID"];

/** Each cloud provider, by its switch. */
export const PROVIDERS: Record<string, Route> = {
  CLAUDE_CODE_USE_BEDROCK: {
    name: "Bedrock",
    variables: [...AWS, "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"],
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
  CLAUDE_CODE_USE_ANTHROPIC_AWS: {
    name: "Claude Platform on AWS",
    variables: [
      ...AWS,
      "ANTHROPIC_AWS_WORKSPACE_ID",
      "ANTHROPIC_AWS_API_KEY",
      "ANTHROPIC_AWS_BASE_URL",
    ],
  },
  CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: {
    name: "Claude Platform on Google Cloud",
    variables: [
      "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID",
      "ANTHROPIC_GOOGLE_CLOUD_PROJECT",
      "ANTHROPIC_GOOGLE_CLOUD_LOCATION",
      "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
      "GOOGLE_APPLICATION_CREDENTIALS",
    ],
  },
  CLAUDE_CODE_USE_MANTLE: {
    name: "Bedrock Mantle",
    variables: [...AWS, "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"],
  },
};

/** Secret credentials and their readable names, in the order in which Claude prefers them. */
export const SECRETS: Record<string, string> = {
  ANTHROPIC_AUTH_TOKEN: "auth token",
  ANTHROPIC_API_KEY: "API key",
  CLAUDE_CODE_OAUTH_TOKEN: "OAuth token",
};

/** What ranks below the secrets and above the stored login. Each applies if all it `needs` is set. */
export const SIGN_INS: (Route & { needs: string[] })[] = [
  { name: "profile", needs: ["ANTHROPIC_PROFILE"], variables: ["ANTHROPIC_CONFIG_DIR"] },
  {
    name: "workload identity",
    needs: ["ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID"],
    variables: ["ANTHROPIC_SERVICE_ACCOUNT_ID", "ANTHROPIC_WORKSPACE_ID"],
  },
];

/** The variables that take a call away from the default login. */
export const ACCOUNT_VARIABLES = [
  CONFIG_DIR,
  LOGIN_DIR,
  BASE_URL,
  ...Object.keys(SECRETS),
  ...SIGN_INS.flatMap(({ needs }) => needs),
  ...Object.keys(PROVIDERS),
];

/** What says who calls the API, for which model and by what route. Our own calls are given these. */
export const CARRIED_VARIABLES =
  /^(ANTHROPIC_|AWS_|CLOUD_ML_|GOOGLE_|CLAUDE_CODE_(USE|OAUTH|SKIP|CLIENT|SUBAGENT)_|(CLAUDE_(SECURESTORAGE_)?CONFIG_DIR|NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY)$)/i;

/** What must be readable beyond the variables that start with `CLAUDE_` or `ANTHROPIC_`. */
export const PROVIDER_VARIABLES = [
  ...new Set(Object.values(PROVIDERS).flatMap(({ variables }) => variables)),
].filter((name) => !name.startsWith("ANTHROPIC_"));

/** What git sets for its hooks, and what would tie any other git to that hook's work tree. */
export const REPOSITORY_VARIABLES = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_COMMON_DIR",
];

// The variables by which one invocation of the guard speaks to those below it.

/** How many guards lie above this one. */
const DEPTH = "CLAUDE_GUARD_DEPTH";
/** Set under a call of our own, which a wrapper may lead back through the guard. */
export const OWN_CALL = "CLAUDE_GUARD_OWN_CALL";
export const JOB = "CLAUDE_GUARD_JOB";
/** The text of the task that a command is run for. */
export const TASK = "CLAUDE_GUARD_TASK";
export const RUN = "CLAUDE_GUARD_RUN";
/** The run context, as JSON. */
export const CONTEXT = "CLAUDE_GUARD_TERMS";
/** The id of the followed call that this process is below. */
export const CALL = "CLAUDE_GUARD_CALL";
/** How the names start of the files by which a claude on the overflow key asks to go on. */
export const STEP_FILES = "CLAUDE_GUARD_STEP_FILES";
/** The setting `overflow_key_command`. It may hold the key itself, so no child inherits it. */
export const KEY_COMMAND = "CLAUDE_GUARD_OVERFLOW_KEY_COMMAND";
/** How a job tells `ask` where its ASK.md is. */
export const ASK_FILE = "CLAUDE_GUARD_ASK_FILE";
/** Set by `run`, whose firing says nothing of the schedule. */
export const BY_HAND = "CLAUDE_GUARD_BY_HAND";
/** Set by `run` in a job's script or --then: the id of that job's run. */
export const STARTED_BY = "CLAUDE_GUARD_STARTED_BY";

let keyCommand: string | undefined;

/** Takes the key's command out of our environment, since any child may run an agent's code. */
export function withholdKeyCommand(): void {
  keyCommand = Deno.env.get(KEY_COMMAND);
  Deno.env.delete(KEY_COMMAND);
}

/** A variable as our caller has set it, even if we withhold it from our children. */
export function givenVariable(name: string): string | undefined {
  return (name === KEY_COMMAND ? keyCommand : undefined) ?? Deno.env.get(name);
}

/** The run context that we were started under. `run/context.ts` says what it holds. */
export function inheritedContext(): { pid?: number } | undefined {
  const text = Deno.env.get(CONTEXT);
  return text ? attempt(() => JSON.parse(text)) : undefined;
}

export function depth(): number {
  return Number(Deno.env.get(DEPTH)) || 0;
}

/** What we change in the environment of every claude that we start. */
export function oneLevelDown(): Record<string, string> {
  return { [DEPTH]: String(depth() + 1) };
}
