// The command lines of the calls that the guard itself makes.

import type { Account } from "./account.ts";

/** Every tool that can change something, in the versions that cannot switch tools off. */
const WRITING_TOOLS = "Bash,Write,Edit,MultiEdit,NotebookEdit,Task,WebFetch,WebSearch";

/** Files that a diagnosis may not read, since its answer leaves the machine. */
const SECRET_FILES = [
  ".env*",
  "*.env",
  "*.pem",
  "*.key",
  "*.p8",
  "*.p12",
  "*.pfx",
  "*.jks",
  "*.keystore",
  "*.tfstate",
  "*.tfvars",
  "id_rsa*",
  "id_dsa*",
  "id_ecdsa*",
  "id_ed25519*",
  "*credentials*",
  "*secret*",
  ".netrc",
  ".npmrc",
  ".pypirc",
  ".pgpass",
  ".mcp.json",
  ".git/config",
  ".claude/settings*.json",
  ".ssh/**",
  ".aws/**",
  ".gnupg/**",
];

function settingsFlag({ apiKeyHelper }: Account, more: object = {}): string[] {
  return ["--settings", JSON.stringify({ disableAllHooks: true, apiKeyHelper, ...more })];
}

function modelFlag(model: string | null): string[] {
  return model ? ["--model", model] : [];
}

/** The smallest real request, then a plainer form for versions that reject its flags. */
export function probeForms(account: Account, model: string | null): string[][] {
  const common = ["-p", ".", ...modelFlag(model), "--max-turns", "1", "--strict-mcp-config"];
  const output = ["--output-format", "stream-json", "--verbose"];
  return [
    [
      ...common,
      ...["--tools", "", "--system-prompt", ".", "--safe-mode", "--disable-slash-commands"],
      ...["--no-session-persistence", ...account.apiKeyHelper ? settingsFlag(account) : []],
      ...output,
    ],
    [...common, "--disallowedTools", WRITING_TOOLS, ...settingsFlag(account), ...output],
  ];
}

/**
 * A call that can change nothing, and reads only inside its folder if it may read at all. It has no
 * plainer form: a version that rejects these flags cannot make the call safely.
 */
export function readOnlyArguments(
  account: Account,
  { prompt, mayRead }: { prompt: string; mayRead: boolean },
): string[] {
  const deny = SECRET_FILES.map((pattern) => `Read(**/${pattern})`);
  return [
    ...["-p", prompt, "--output-format", "json", "--max-turns", "8", "--max-budget-usd", "0.50"],
    ...["--tools", mayRead ? "Read,Glob,Grep" : ""],
    ...["--disallowedTools", "Bash,Write,Edit,NotebookEdit,mcp__*", "--strict-mcp-config"],
    // --restricted confines the file tools to the folder, whatever the user's settings allow.
    ...["--permission-mode", "dontAsk", "--restricted", "--safe-mode", "--no-session-persistence"],
    ...settingsFlag(account, { permissions: { deny } }),
  ];
}
