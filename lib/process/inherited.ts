// What our caller set up for us, that a program run in our place must get too. Deno cannot tell.

import { attempt } from "../base/errors.ts";
import { namesIn, statOf } from "../base/files.ts";
import type { Stream } from "../base/streams.ts";

export interface Inherited {
  /** As `nohup` ignores SIGHUP, and a shell's `&` SIGINT. */
  ignored: Deno.Signal[];
  /** Whether stdout and stderr are one file, as after `2>&1`. */
  joined: boolean;
  /** The caller's limit on open files, if the runtime has raised ours. */
  openFiles?: string;
}

const SIGNALS = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "PIPE"] as const;
const JOINED = 1 << SIGNALS.length;

/**
 * Shell code that sets a bit of $CLAUDE_GUARD_FOUND for each signal that it can trap, which it cannot
 * if it was started ignoring it, and one for joined streams. Ignoring drops a signal that is blocked.
 */
export const SURVEY = [
  "CLAUDE_GUARD_FOUND=0",
  ...SIGNALS.map((name, bit) =>
    `trap ': $((CLAUDE_GUARD_FOUND |= ${1 << bit}))' ${name}; kill -${name} $$; ` +
    `trap '' ${name}; trap - ${name}`
  ),
  `[ /dev/fd/1 -ef /dev/fd/2 ] && : $((CLAUDE_GUARD_FOUND |= ${JOINED}))`,
].join("\n  ");

let known: Inherited | undefined;

/** Takes what the survey found in the shell that started us. */
export function inherit(found: number, openFiles?: string): Inherited {
  const ignored = SIGNALS.filter((_, bit) => !(found & 1 << bit));
  return known = {
    ignored: ignored.map((name) => `SIG${name}` as const),
    joined: (found & JOINED) !== 0,
    openFiles,
  };
}

/** The status of shell code that is given our own streams to look at. */
function statusOf(code: string): number | undefined {
  const streams = { stdout: "inherit", stderr: "inherit" } as const;
  const options = { args: ["-c", code], cwd: "/", clearEnv: true, ...streams };
  const run = attempt(() => new Deno.Command("/bin/sh", options).outputSync());
  return run?.signal ? undefined : run?.code;
}

/** Ask before the first signal listener is added, which undoes the ignoring. */
export function inherited(): Inherited {
  return known ?? inherit(statusOf(`${SURVEY}\nexit $CLAUDE_GUARD_FOUND`) ?? JOINED - 1);
}

const DESCRIPTORS = { stdout: 1, stderr: 2 } as const;

/** Those of our streams that go to a file in this folder. */
export function streamsInto(folder: string): Stream[] {
  const files = namesIn(folder).flatMap((name) => statOf(`${folder}/${name}`) ?? []);
  if (files.length === 0) return [];
  // Not by the path /dev/fd/1, to which macOS gives another device than its file's.
  const { fstatSync } = process.getBuiltinModule("node:fs");
  return (["stdout", "stderr"] as const).filter((stream) => {
    const open = attempt(() => fstatSync(DESCRIPTORS[stream]));
    return files.some(({ dev, ino }) => dev === open?.dev && ino === open.ino);
  });
}
