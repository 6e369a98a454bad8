// Keeps a file of ours out of a person's commits.

import { attempt } from "../base/errors.ts";
import { basename, dirname, readText } from "../base/files.ts";
import { runHelper } from "../process/child.ts";

/** Our own sandbox has no way to know beforehand where a repository keeps this file. */
const APPEND = 'mkdir -p "${1%/*}" && printf %s "$2" >> "$1"';

async function answerOf(folder: string, args: string[]): Promise<string> {
  const { code, stdout } = await runHelper(["git", "--no-optional-locks", "-C", folder, ...args]);
  return code === 0 ? stdout.replace(/[\n\0]$/, "") : "";
}

/**
 * Names a file in its repository's `info/exclude`, which is never committed. One that is tracked,
 * ignored already or in no repository is left as it is.
 */
export async function keepOutOfGit(path: string): Promise<void> {
  const folder = dirname(path);
  const untracked = ["ls-files", "-z", "--others", "--exclude-standard", "--full-name"];
  const name = await answerOf(folder, [...untracked, "--", `:(literal)${basename(path)}`]);
  if (!name) return;
  const given = await answerOf(folder, ["rev-parse", "--git-path", "info/exclude"]);
  if (!given) return;
  const exclude = given.startsWith("/") ? given : `${folder}/${given}`;
  const pattern = `/${name.replace(/[\\*?[]| $/g, "\\$&").replace(/[\r\n]/g, "?")}`;
  const patterns = attempt(() => readText(exclude)) ?? "";
  // A .gitignore that asks for the file outranks this one.
  if (patterns.split(/\r?\n/).includes(pattern)) return;
  const gap = patterns === "" || patterns.endsWith("\n") ? "" : "\n";
  await runHelper(["/bin/sh", "-c", APPEND, "sh", exclude, `${gap}${pattern}\n`]);
}
