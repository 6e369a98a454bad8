// The scripts that the shells above us are in the middle of. A shell reads its script as it goes,
// and remembers only an offset, so one that is rewritten in place goes on at the wrong text.

import { attempt } from "../base/errors.ts";
import { basename, statOf } from "../base/files.ts";
import { runHelper } from "./child.ts";

const SHELL = /^((ba|da|a|k|mk|z|fi|t?c)?sh|busybox)([-.\d]*)( \(deleted\))?$/;

/**
 * Prints each process from $0 up to, but without, $1, in the fields of `lsof -F`: its id, its
 * program, and the access and name of each file from descriptor 10 up, where shells keep a script.
 */
export const OPEN_FILES_SCRIPT = `
PATH=$PATH:/usr/bin:/bin:/usr/sbin
pid=$0
while [ "$pid" -gt 1 ] && [ "$pid" != "$1" ]; do
  if [ -d /proc/$pid/fd ]; then
    printf 'p%s\\nftxt\\nn%s\\n' $pid "$(readlink /proc/$pid/exe)"
    for link in /proc/$pid/fd/??*; do
      case $(ls -ld $link) in lr-*) printf 'f\\nar\\nn%s\\n' "$(readlink $link)" ;; esac
    done
    pid=$(sed -n 's/^PPid:[[:space:]]*//p' /proc/$pid/status)
  else
    lsof -w -a -p $pid -d txt,10-255 -F pfan
    pid=$(($(ps -o ppid= -p $pid)))
  fi
done`;

export interface ShellScript {
  path: string;
  /** The shell that reads it. */
  pid: number;
}

export function scriptsIn(fields: string): ShellScript[] {
  const scripts: ShellScript[] = [];
  const field: Record<string, string> = {};
  let program: string | undefined;
  for (const line of fields.split("\n")) {
    field[line[0]] = line.slice(1);
    if (line[0] === "p") program = undefined;
    if (line[0] !== "n") continue;
    if (field.f === "txt") program ??= basename(field.n);
    else if (field.a === "r" && SHELL.test(program ?? "") && statOf(field.n)?.isFile) {
      scripts.push({ path: field.n, pid: Number(field.p) });
    }
  }
  return scripts;
}

function contentOf(file: Deno.FsFile): string {
  const bytes = new Uint8Array(file.statSync().size);
  file.seekSync(0, Deno.SeekMode.Start);
  file.readSync(bytes);
  return bytes.toBase64();
}

/**
 * Opens the scripts between us and the process `top`, and gives a function that lists those which
 * have been rewritten since. An editor that saves by rename leaves the open file as it was.
 */
export async function watchScripts(top: number): Promise<() => ShellScript[]> {
  if (Deno.ppid === top) return () => [];
  const listing = runHelper(["/bin/sh", "-c", OPEN_FILES_SCRIPT, `${Deno.ppid}`, `${top}`]);
  const fields = await listing.then(({ stdout }) => stdout, () => "");
  const watched = scriptsIn(fields).flatMap((script) => {
    const file = attempt(() => Deno.openSync(script.path));
    return file ? [{ script, file, content: contentOf(file) }] : [];
  });
  return () =>
    watched.filter(({ file, content }) => contentOf(file) !== content).map(({ script }) => script);
}
