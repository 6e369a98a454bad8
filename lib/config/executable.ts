// All that differs between the compiled form and the packed form.

import manifest from "../../deno.json" with { type: "json" };
import { sleep } from "../base/clock.ts";
import { realPath } from "../base/files.ts";
import { absolute, basename } from "../base/paths.ts";

/** On the second line of the packed form, so that we can know a copy of ourselves. */
export const PACKED_MARK = "# claude-quota-guard, packed form";

/** The prefix under which the packed form's header keeps a variable from the runtime. */
export const HIDDEN_PREFIX = "CLAUDE_GUARD_HIDDEN_";

/** Variables that steer `deno run`. The header hides them, and children get them back. */
export const RUNTIME_VARIABLES = [
  "NODE_OPTIONS",
  "NODE_CHANNEL_FD",
  "DENO_DIR",
  "DENO_COMPAT",
  "DENO_COVERAGE_DIR",
  "DENO_V8_FLAGS",
  "DENO_DISABLE_NODE_SHIM",
  "DENO_NO_PACKAGE_JSON",
  "DENO_NO_UPDATE_CHECK",
];

const compiled = Deno.build.standalone;

export const VERSION = manifest.version;
export const FORM = compiled ? "compiled" : "packed";

/** Gives the environment back as the caller set it, and returns the caller's arguments. */
export function start(): string[] {
  if (compiled) return Deno.args;
  for (const name of RUNTIME_VARIABLES) {
    const value = Deno.env.get(HIDDEN_PREFIX + name);
    if (value === undefined) Deno.env.delete(name);
    else {
      Deno.env.set(name, value);
      Deno.env.delete(HIDDEN_PREFIX + name);
    }
  }
  // The header passes its own $0 first.
  return Deno.args.slice(1);
}

/** The file that is running, with links followed. */
export function executablePath(): string {
  const path = compiled ? Deno.execPath() : absolute(Deno.args[0] ?? "claude-quota-guard");
  return realPath(path) ?? path;
}

/** The name that we were called by. Slow in the compiled form, so ask only when it matters. */
export async function calledName(): Promise<string> {
  return basename(compiled ? (await import("node:process")).argv0 : Deno.args[0]);
}

/** `deno run` answers SIGUSR1 by opening a debugger's port, and has no switch against that. */
export async function closeDebugger(): Promise<void> {
  if (compiled) return;
  const { close } = await import("node:inspector");
  // The runtime may get to the signal after we do.
  for (const seconds of [0, 0.1]) await sleep(seconds).then(close).catch(() => {});
}
