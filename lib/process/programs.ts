// Programs on disk: finding them, and linking to them.

import { exactOutput, forPrintf } from "../base/bytes.ts";
import { attempt } from "../base/errors.ts";
import { absolute, dirname, discard, makePrivateFolder, statOf, userPath } from "../base/files.ts";
import { describeExit, runHelper } from "./child.ts";

const TEST_BY_SHELL = 'file=$(printf %b "$0"); [ -f "$file" ] && [ -x "$file" ]';

export function isExecutable(path: string): boolean {
  // Deno cannot name such a file.
  if (!path.isWellFormed()) {
    return exactOutput(["/bin/sh", "-c", TEST_BY_SHELL, forPrintf(path)]) === "";
  }
  const info = statOf(path);
  return info !== undefined && info.isFile && ((info.mode ?? 0) & 0o111) !== 0;
}

/** The folders of a PATH, as absolute paths. */
export function pathFolders(path: string = Deno.env.get("PATH") ?? "/usr/bin:/bin"): string[] {
  return path.split(":").filter((folder) => folder !== "").map(userPath);
}

/** The absolute path of the program that a shell would run for `name`. */
export function which(name: string, folders: string[] = pathFolders()): string | undefined {
  const places = name.includes("/") ? [absolute(name)] : folders.map((dir) => `${dir}/${name}`);
  return places.find(isExecutable);
}

/** Makes `path` a symbolic link to `target`, replacing by rename whatever is there. */
export async function ensureLink(target: string, path: string): Promise<void> {
  if (attempt(() => Deno.readLinkSync(path)) === target) return;
  makePrivateFolder(dirname(path));
  const draft = `${path}.draft-${Deno.pid}`;
  discard(draft);
  // Deno.symlink is refused unless a process may write everywhere.
  const made = await runHelper(["/bin/sh", "-c", 'command -p ln -s "$0" "$1"', target, draft]);
  if (made.code !== 0) throw new Error(made.stderr.trim() || `ln: ${describeExit(made)}`);
  Deno.renameSync(draft, path);
}
