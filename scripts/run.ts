import { dirname } from "../lib/base/files.ts";

export const ROOT = dirname(import.meta.dirname!);
export const EXECUTABLE = `${ROOT}/dist/claude-quota-guard`;

/** Runs a program from the project's root, with our streams. Throws if it fails. */
export async function mustRun(
  [program, ...args]: string[],
  options: Deno.CommandOptions = {},
): Promise<void> {
  const { code } = await new Deno.Command(program, { args, cwd: ROOT, ...options }).spawn().status;
  if (code !== 0) throw new Error(`${program} ${args[0]} exited ${code}`);
}
