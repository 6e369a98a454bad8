import { dirname } from "../lib/base/files.ts";

export const ROOT = dirname(import.meta.dirname!);
export const MAC_STAND_IN = `${ROOT}/dist/mac/claude-quota-guard`;

/** The flag with which Deno sees the stand-in's platform. */
export const AS_MAC = `--preload=${ROOT}/scripts/mac/platform.ts`;
/** Tests and scripts are never compiled, so only that flag makes this true. */
export const ON_STAND_IN = Deno.build.standalone;

export const EXECUTABLE = ON_STAND_IN ? MAC_STAND_IN : `${ROOT}/dist/claude-quota-guard`;

/** Tests share this, so that the packed form is unpacked once for all of them. */
export const TEST_CACHE = `${ROOT}/.cache/test`;

/** Runs a program from the project's root, with our streams. Throws if it fails. */
export async function mustRun(
  [program, ...args]: string[],
  options: Deno.CommandOptions = {},
): Promise<void> {
  const { code } = await new Deno.Command(program, { args, cwd: ROOT, ...options }).spawn().status;
  if (code !== 0) throw new Error(`${program} ${args[0]} exited ${code}`);
}
