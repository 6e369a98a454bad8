// The environment variables by which Claude Code chooses an account. They are listed here alone.

export const CONFIG_DIR = "CLAUDE_CONFIG_DIR";
/** Moves the login out of the config folder. Set and empty, it means the default login. */
export const LOGIN_DIR = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
export const BASE_URL = "ANTHROPIC_BASE_URL";

export interface Route {
  name: string;
  /** What picks an account there. The order goes into stored account ids, so add at the end. */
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
};

/** What must be readable beyond the variables that start with `CLAUDE_` or `ANTHROPIC_`. */
export const PROVIDER_VARIABLES = [
  ...new Set(Object.values(PROVIDERS).flatMap(({ variables }) => variables)),
].filter((name) => !/^(CLAUDE|ANTHROPIC)_/.test(name));
