// The command lines of the calls that the guard itself makes.

import type { Account } from "./account.ts";
import { readArguments } from "./arguments.ts";
import { denyRules, here, plainCall, settingsLayers } from "./surroundings.ts";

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
  "*.ppk",
  "*.kdbx",
  "*.tfstate*",
  "*.tfvars*",
  "*_key",
  "*-key.json",
  "*service*account*.json",
  "token.json",
  "*.token",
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
  ".htpasswd",
  ".dev.vars",
  ".claude.json",
  ".mcp.json",
  ".git/config",
  ".claude/settings*.json",
  ".ssh/**",
  ".aws/**",
  ".gnupg/**",
  ".kube/**",
  ".docker/config.json",
];

function settingsFlag({ apiKeyHelper }: Account, more: object = {}): string[] {
  return ["--settings", JSON.stringify({ disableAllHooks: true, apiKeyHelper, ...more })];
}

function modelFlag(model: string | null): string[] {
  return model ? ["--model", model] : [];
}

const STREAM = ["--output-format", "stream-json", "--verbose"];

function oneTurnFlags(account: Account, model: string | null): string[] {
  const flags = [...modelFlag(model), "--max-turns", "1", "--strict-mcp-config"];
  return account.avoidsUserSettings ? [...flags, "--setting-sources="] : flags;
}

/** One request with no tools, hooks, skills or CLAUDE.md. With no `prompt`, it comes on stdin. */
export function toollessArguments(
  account: Account,
  model: string | null,
  prompt?: string,
): string[] {
  return [
    "-p",
    ...prompt ? [prompt] : [],
    ...oneTurnFlags(account, model),
    ...["--tools", "", "--system-prompt", ".", "--safe-mode", "--disable-slash-commands"],
    "--no-session-persistence",
    ...account.apiKeyHelper ? settingsFlag(account) : [],
    ...STREAM,
  ];
}

/** The smallest real request, then a plainer form for versions that reject its flags. */
export function probeForms(account: Account, model: string | null): string[][] {
  const plain = ["-p", ".", ...oneTurnFlags(account, model), "--disallowedTools", WRITING_TOOLS];
  return [toollessArguments(account, model, "."), [...plain, ...settingsFlag(account), ...STREAM]];
}

/**
 * Claude attaches the file that an `@path` in a prompt names, even with no tools, and a job's output
 * may hold any text. An `@` inside a word, as in an address, names nothing.
 */
export function withoutMentions(prompt: string): string {
  return prompt.replace(/(?<!\w)@/g, "\\@");
}

/** What the user forbids to be read here, in their settings or on the job's own command line. */
function deniedByUser(command: string[]): string[] {
  const { args = [], where = here() } = plainCall(command) ?? {};
  const { settings, deniedReads } = readArguments(args);
  const layers = [...settingsLayers(here()), ...settingsLayers(where, { settings })];
  return [...new Set([...denyRules(layers), ...deniedReads])];
}

/**
 * A call that can change nothing, and reads only inside its folder if it may read at all. It has no
 * plainer form: a version that rejects these flags cannot make the call safely.
 */
export function readOnlyArguments(
  account: Account,
  { prompt, mayRead, command }: { prompt: string; mayRead: boolean; command: string[] },
): string[] {
  const deny = mayRead ? SECRET_FILES.map((pattern) => `Read(**/${pattern})`) : ["Read"];
  return [
    ...["-p", withoutMentions(prompt), "--output-format", "json"],
    ...["--max-turns", "8", "--max-budget-usd", "0.50"],
    ...["--tools", mayRead ? "Read,Glob,Grep" : ""],
    ...["--disallowedTools", "Bash,Write,Edit,NotebookEdit,mcp__*", "--strict-mcp-config"],
    // --restricted confines the file tools to the folder, whatever the user's settings allow.
    ...["--permission-mode", "dontAsk", "--restricted", "--safe-mode", "--no-session-persistence"],
    ...settingsFlag(account, {
      model: account.model,
      permissions: { deny: [...deny, ...deniedByUser(command)] },
    }),
  ];
}
