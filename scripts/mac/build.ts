// Builds, on Linux, a stand-in for the compiled form on a Mac: the same bundle, told that it is that.

import { dirname, discard } from "../../lib/base/files.ts";
import { HIDDEN_PREFIX, RUNTIME_VARIABLES } from "../../lib/config/executable.ts";
import { bundle, PACKED_FLAGS } from "../bundle.ts";
import { MAC_STAND_IN, mustRun } from "../run.ts";
import { trialFault } from "../trial.ts";

/** A C macro that holds one string, or a list of them. */
function define(name: string, ...texts: string[]): string {
  return `-D${name}=${texts.map((text) => JSON.stringify(text)).join(",")}`;
}

export async function buildStandIn(): Promise<void> {
  if (Deno.build.os !== "linux") throw new Error("The stand-in is for Linux: use deno task test");
  const folder = dirname(MAC_STAND_IN);
  discard(folder);
  await bundle(`${folder}/modules`);
  const start = `${folder}/start.mjs`;
  await mustRun([Deno.execPath(), "bundle", "--quiet", "--output", start, "scripts/mac/start.ts"]);
  const flags = ["--quiet", "--no-config", "--no-lock", "--no-npm", "--no-remote", ...PACKED_FLAGS];
  const modules = [`--preload=${start}`, `${folder}/modules/main.mjs`];
  await mustRun([
    "cc",
    "scripts/mac/launcher.c",
    define("DENO_COMMAND", Deno.execPath(), "run", ...flags, ...modules),
    define("DENO_CACHE", `${folder}/cache`),
    define("HIDDEN_PREFIX", HIDDEN_PREFIX),
    define("RUNTIME_VARIABLES", ...RUNTIME_VARIABLES),
    "-o",
    MAC_STAND_IN,
  ]);
  const fault = await trialFault(MAC_STAND_IN, `${folder}/trial`);
  if (fault) throw new Error(`The stand-in does not work (${fault})`);
}
