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

/** Installs it as a project of its own, so that our lock file and our build know nothing of it. */
export async function installClaude(): Promise<void> {
  if (statOf(PINNED_CLAUDE)) return;
  const config = `${FOLDER}/deno.json`;
  const imports = { claude: `npm:${PACKAGE}@${VERSION}` };
  Deno.mkdirSync(FOLDER, { recursive: true });
  Deno.writeTextFileSync(config, JSON.stringify({ nodeModulesDir: "auto", lock: false, imports }));
  await mustRun([Deno.execPath(), "install", "--config", config], { cwd: FOLDER });
}

/** The network interfaces, other than loopback, that have an address. */
export function waysOut(): string[] {
  return Deno.networkInterfaces().map(({ name }) => name).filter((name) => name !== "lo");
}
