// The real Claude Code that tests/real_claude/ drives, and the conditions under which it may run.

import { statOf } from "../lib/base/files.ts";
import { mustRun, ROOT } from "./run.ts";

export const VERSION = "2.1.358";

// `@anthropic-ai/claude-code` is only a Node launcher for this package, which holds the binary.
const PACKAGE = `@anthropic-ai/claude-code-${Deno.build.os}-${
  Deno.build.arch === "aarch64" ? "arm64" : "x64"
}`;
const FOLDER = `${ROOT}/.cache/claude-${VERSION}`;

export const PINNED_CLAUDE = `${FOLDER}/node_modules/${PACKAGE}/claude`;

/** The Agent SDK of the same release, which brings its own copy of claude. */
const SDK = "@anthropic-ai/claude-agent-sdk";
const SDK_VERSION = "0.3.358";
const SDK_FOLDER = `${ROOT}/.cache/agent-sdk-${SDK_VERSION}`;

export const PINNED_SDK = `${SDK_FOLDER}/node_modules/${SDK}/sdk.mjs`;

/** Installs a package as a project of its own, so that our lock file and build know nothing of it. */
async function install(folder: string, name: string): Promise<void> {
  const config = `${folder}/deno.json`;
  const imports = { pinned: `npm:${name}` };
  Deno.mkdirSync(folder, { recursive: true });
  Deno.writeTextFileSync(config, JSON.stringify({ nodeModulesDir: "auto", lock: false, imports }));
  await mustRun([Deno.execPath(), "install", "--config", config], { cwd: folder });
}

export async function installClaude(): Promise<void> {
  if (!statOf(PINNED_CLAUDE)) await install(FOLDER, `${PACKAGE}@${VERSION}`);
}

export async function installSdk(): Promise<void> {
  if (!statOf(PINNED_SDK)) await install(SDK_FOLDER, `${SDK}@${SDK_VERSION}`);
}

/** The network interfaces, other than loopback, that have an address. */
export function waysOut(): string[] {
  return Deno.networkInterfaces().map(({ name }) => name).filter((name) => name !== "lo");
}
