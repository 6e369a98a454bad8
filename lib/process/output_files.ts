// The files in which our output ends up, whether it is redirected there or piped through `tee`.

import { attempt } from "../base/errors.ts";
import { basename, statOf } from "../base/files.ts";

/** Tells a file from others, even from a later one that is given the same inode. */
export function fileIdentity({ ino, birthtime }: Pick<Deno.FileInfo, "ino" | "birthtime">): string {
  return `${ino} ${Math.floor(Number(birthtime) / 1000)}`;
}

/** Prints the files that the processes in its arguments have open, as `lsof -F n` does. */
const OPEN_FILES_SCRIPT = `
for pid; do
  if [ -d /proc/$pid/fd ]; then
    for link in /proc/$pid/fd/[1-9]*; do printf 'n%s\\n' "$(readlink $link)"; done
  else
    lsof -w -a -p $pid -d 1-255 -F n
  fi
done`;

function outputOf(code: string, args: string[] = []): string {
  const command = new Deno.Command("/bin/sh", {
    args: ["-c", `PATH=$PATH:/usr/bin:/bin:/usr/sbin; ${code}`, "sh", ...args],
    cwd: "/",
  });
  return attempt(() => new TextDecoder().decode(command.outputSync().stdout)) ?? "";
}

/**
 * The `tee` processes that a shell above the process `own` has started. That may have been through
 * a subshell, as for `exec > >(tee log)`. Each line of `table` has a process, its parent and its name.
 */
export function teesBeside(own: number, table: string): number[] {
  const rows = [...table.matchAll(/^ *(\d+) +(\d+) +(.*)$/gm)]
    .map(([, pid, parent, name]) => ({ pid: Number(pid), parent: Number(parent), name }));
  const parents = new Map(rows.map(({ pid, parent }) => [pid, parent]));
  const above = new Set<number | undefined>();
  for (let pid = parents.get(own); pid && pid > 1 && !above.has(pid); pid = parents.get(pid)) {
    above.add(pid);
  }
  return rows
    .filter(({ name }) => basename(name) === "tee")
    .filter(({ parent }) => above.has(parent) || above.has(parents.get(parent)))
    .map(({ pid }) => pid);
}

/** The identities of the files that these processes have open, other than as their input. */
export function filesOpenIn(pids: number[]): string[] {
  if (pids.length === 0) return [];
  return outputOf(OPEN_FILES_SCRIPT, pids.map(String)).split("\n").flatMap((line) => {
    const file = line.startsWith("n/") ? statOf(line.slice(1)) : undefined;
    return file?.isFile ? fileIdentity(file) : [];
  });
}

function findTeedFiles(): string[] {
  return filesOpenIn(teesBeside(Deno.pid, outputOf("ps -A -o pid= -o ppid= -o comm=")));
}

/** A pipeline stays the same for as long as we live. */
let teedFiles: string[] | undefined;

/** The identities of the files that our stdout and stderr go to. */
export function outputFiles(): string[] {
  const { fstatSync } = process.getBuiltinModule("node:fs");
  const streams = [1, 2].flatMap((descriptor) => attempt(() => fstatSync(descriptor)) ?? []);
  const direct = streams.filter((stream) => stream.isFile()).map(fileIdentity);
  if (direct.length < streams.length) teedFiles ??= findTeedFiles();
  return [...new Set([...direct, ...teedFiles ?? []])];
}
