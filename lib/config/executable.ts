// All that differs between the compiled form and the packed form.

import manifest from "../../deno.json" with { type: "json" };
import { realPath } from "../base/files.ts";
import { absolute, basename } from "../base/paths.ts";
import { tolerateStrayBytes } from "../process/environment.ts";
import { startPacked } from "./packed_start.ts";

/** On the second line of the packed form, so that we can know a copy of ourselves. */
export const PACKED_MARK = "# claude-quota-guard, packed form";

const compiled = Deno.build.standalone;

export const VERSION = manifest.version;
export const FORM = compiled ? "compiled" : "packed";

const DELETED = " (deleted)";

/** The header's own $0. */
let calledAs = "claude-quota-guard";
let path: string | undefined;

/** Makes this process as the caller set it up, and returns the caller's arguments. */
export function start(): string[] {
  tolerateStrayBytes();
  let args = Deno.args;
  if (!compiled) [calledAs, ...args] = startPacked();
  // Now, since an upgrade may replace the file, or a job remove the link that led to it.
  executablePath();
  return args;
}

/** Linux adds " (deleted)" to the path of a program whose file has been replaced. */
export function livePath(reported: string): string {
  const live = reported.endsWith(DELETED) ? reported.slice(0, -DELETED.length) : reported;
  return realPath(reported) ?? realPath(live) ?? live;
}

/** The file that was started, with links followed. */
export function executablePath(): string {
  return path ??= livePath(compiled ? Deno.execPath() : absolute(calledAs));
}

/** The name that we were called by. Slow in the compiled form, so ask only when it matters. */
export async function calledName(): Promise<string> {
  return basename(compiled ? (await import("node:process")).argv0 : calledAs);
}
