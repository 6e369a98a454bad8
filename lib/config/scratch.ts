// Our folder among the temporary files, for when the state folder cannot be written.

import { absolute, makePrivateFolder } from "../base/files.ts";

export function scratchPath(): string {
  return absolute(`${Deno.env.get("TMPDIR") || "/tmp"}/claude-quota-guard-spare-${Deno.uid()}`);
}

/** Makes the folder and gives its path. Throws if someone else has put something there. */
export function makeScratch(): string {
  const path = scratchPath();
  makePrivateFolder(path);
  const { isDirectory, uid } = Deno.lstatSync(path);
  if (!isDirectory || uid !== Deno.uid()) throw new Error(`${path} is not ours`);
  return path;
}
