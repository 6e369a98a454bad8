import { describeExit, runHelper } from "./child.ts";
import { attempt } from "../base/errors.ts";
import { discard, makePrivateFolder } from "../base/files.ts";
import { dirname } from "../base/paths.ts";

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
