// Our stdout and stderr and those of a child, for output of any size.

import { attempt } from "./errors.ts";

/** Less than any pipe holds. */
const SMALL_BYTES = 16 * 1024;
const CLEAR_NONBLOCK = "fcntl($_, F_SETFL, fcntl($_, F_GETFL, 0) & ~O_NONBLOCK) for STDOUT, STDERR";
/** 1032 and 1031 are Linux's F_GETPIPE_SZ and F_SETPIPE_SZ. What is no pipe is left unopened. */
const WIDEN = `my ($path, $bytes) = @ARGV;
  sub widen { fcntl($_[0], 1032, 0) >= $bytes or fcntl($_[0], 1031, 0 + $bytes) }
  widen(STDOUT);
  readlink($path) =~ /^pipe:/ && sysopen(F, $path, O_NONBLOCK) && widen(F) or exit 1`;

let total = 0;

/** Deno has no fcntl, and perl is on macOS and nearly every Linux. Says whether `code` succeeded. */
function perl(code: string, ...values: string[]): boolean {
  const args = ["-MFcntl", "-e", code, ...values];
  const streams = { stdout: "inherit", stderr: "inherit" } as const;
  const command = new Deno.Command("/usr/bin/perl", { args, clearEnv: true, ...streams });
  return attempt(() => command.outputSync().success) ?? false;
}

/**
 * When a non-blocking stdout fills, Deno loses count of what it has written, so the write can be
 * neither retried nor skipped. Before there is enough output for that, we make the streams blocking,
 * as libuv does for every child.
 */
export function makeRoomFor(bytes: Uint8Array): void {
  const wasSmall = total <= SMALL_BYTES;
  total += bytes.length;
  if (wasSmall && total > SMALL_BYTES) perl(CLEAR_NONBLOCK);
}

/** Makes a child's stdout and ours hold more, which only Linux can. Says whether the child's does. */
export function widenStdout(pid: number, bytes: number): boolean {
  return Deno.build.os === "linux" && perl(WIDEN, `/proc/${pid}/fd/1`, String(bytes));
}

/** Writes some of `bytes`, and gives how many. */
export function writeSome(stream: "stdout" | "stderr", bytes: Uint8Array): Promise<number> {
  makeRoomFor(bytes);
  return Deno[stream].write(bytes);
}
