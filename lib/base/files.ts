// Paths and files. Importing node:path would add half again to the time of a refused call.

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

/** A file's text, or undefined if there is no such file. */
export function readText(path: string): string | undefined {
  try {
    return Deno.readTextFileSync(path);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    if (error instanceof Deno.errors.NotADirectory) return undefined;
    throw error;
  }
}

export function statOf(path: string): Deno.FileInfo | undefined {
  return attempt(() => Deno.statSync(path));
}

export function realPath(path: string): string | undefined {
  return attempt(() => Deno.realPathSync(path));
}

/** The names in a folder, sorted. None if it cannot be read. */
export function namesIn(folder: string): string[] {
  return attempt(() => Array.from(Deno.readDirSync(folder), ({ name }) => name).sort()) ?? [];
}

/** Throws if a folder is there and cannot be listed, where `namesIn` would give nothing. */
export function requireListable(folder: string): void {
  if (statOf(folder)) Array.from(Deno.readDirSync(folder));
}

export function makePrivateFolder(path: string): void {
  // Deno would make a folder of another name.
  if (!path.isWellFormed()) throw new Error("its name is not UTF-8");
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Removes a file or folder, if it is there and can be removed. */
export function discard(path: string): void {
  attempt(() => Deno.removeSync(path, { recursive: true }));
}

/** Opens a file for writing, creating it and its folder as private to the user. */
export function openPrivate(path: string, options: Deno.OpenOptions = {}): Deno.FsFile {
  const open = (): Deno.FsFile =>
    Deno.openSync(path, { write: true, create: true, mode: 0o600, ...options });
  try {
    return open();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    makePrivateFolder(dirname(path));
    return open();
  }
}

export function writeAll(file: Deno.FsFile, text: string): void {
  let rest = new TextEncoder().encode(text);
  while (rest.length > 0) rest = rest.subarray(file.writeSync(rest));
}

/**
 * Replaces a file by rename, so that a reader sees the old text or the new, never a part.
 * Writers that can race must hold a lock. The draft has one name, so a crash leaves no litter.
 */
export function replaceFile(
  path: string,
  text: string,
  mode = 0o600,
  draft = `${path}.draft`,
): void {
  try {
    using file = openPrivate(draft, { truncate: true, mode });
    writeAll(file, text);
    Deno.renameSync(draft, path);
  } catch (error) {
    discard(draft);
    throw error;
  }
}

/** The text of a file from a byte offset to its end. A negative offset counts from the end. */
export function readFrom(path: string, offset: number): string {
  using file = Deno.openSync(path);
  const { size } = file.statSync();
  const start = offset < 0 ? Math.max(0, size + offset) : Math.min(offset, size);
  const bytes = new Uint8Array(size - start);
  file.seekSync(start, Deno.SeekMode.Start);
  let filled = 0;
  for (let read; filled < bytes.length && (read = file.readSync(bytes.subarray(filled)));) {
    filled += read;
  }
  return new TextDecoder().decode(bytes.subarray(0, filled));
}

/** Up to `length` bytes from the start of a file. None if it cannot be read. */
export function readStart(path: string, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  const read = attempt(() => {
    using file = Deno.openSync(path);
    return file.readSync(bytes);
  });
  return bytes.subarray(0, read ?? 0);
}
