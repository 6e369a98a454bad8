import { exactOutput, forPrintf } from "../base/bytes.ts";
import { statOf } from "../base/files.ts";
import { absolute, userPath } from "../base/paths.ts";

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
