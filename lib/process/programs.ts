import { statOf } from "../base/files.ts";
import { absolute, userPath } from "../base/paths.ts";

export function isExecutable(path: string): boolean {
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
