// POSIX path helpers. Importing node:path would add half again to the time of a refused call.

import { exactOutput } from "./bytes.ts";
import { attempt } from "./errors.ts";

export function home(): string {
  return Deno.env.get("HOME") || "/";
}

/** The working folder's name when we last saw it. */
let lastSeen: string | undefined;
let startedInGone = false;

/** For a process that had to leave its deleted folder in order to start. */
export function noteFolderGone(name: string): void {
  [lastSeen, startedInGone] = [name, true];
}

export function isFolderGone(): boolean {
  try {
    Deno.cwd();
    return startedInGone;
  } catch (error) {
    return error instanceof Deno.errors.NotFound;
  }
}

/** Like `Deno.cwd`, but it also names a folder that has been deleted, or that is not UTF-8. */
export function workingFolder(): string {
  if (isFolderGone()) return lastSeen ?? (Deno.env.get("PWD") || "/(deleted folder)");
  return lastSeen = attempt(Deno.cwd) ?? exactOutput(["/bin/pwd", "-P"], {})?.slice(0, -1) ?? "/";
}

/** The folder that `..` leads to, which for a link is the one above its target. */
function above(parts: string[]): string[] {
  const path = `/${parts.join("/")}`;
  const target = attempt(() => Deno.lstatSync(path).isSymlink && Deno.realPathSync(path));
  return (target ? target.split("/").slice(1) : parts).slice(0, -1);
}

/** An absolute path with no `.`, `..` or trailing slash. A link is followed only before `..`. */
export function absolute(path: string): string {
  let parts: string[] = [];
  for (const part of (path.startsWith("/") ? path : `${workingFolder()}/${path}`).split("/")) {
    if (part === "..") parts = above(parts);
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/** A path as a person wrote it, made absolute. launchd expands neither `~` nor `$HOME`. */
export function userPath(path: string): string {
  const [first] = path.split("/", 1);
  return absolute(
    ["~", "$HOME", "${HOME}"].includes(first) ? home() + path.slice(first.length) : path,
  );
}

/** A path for people to read, with the home folder as `~`. */
export function shortPath(path: string): string {
  return path.startsWith(`${home()}/`) ? `~${path.slice(home().length)}` : path;
}

export function dirname(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

export function basename(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Where `install` puts the executable. */
export function installedExecutable(): string {
  return userPath("~/.local/bin/claude-quota-guard");
}

/** Where `install` puts the link that stands in for `claude`. */
export function installedShim(): string {
  return userPath("~/.local/share/claude-quota-guard/bin/claude");
}
