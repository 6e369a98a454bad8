// Our stdout and stderr and those of a child, for output of any size.

import { attempt } from "./errors.ts";

/** Less than any pipe holds. */
const SMALL_BYTES = 16 * 1024;

export type Stream = "stdout" | "stderr";

/** Code for `perl -MFcntl` that makes these handles blocking. */
export function blocking(handles: string): string {
  return `fcntl($_, F_SETFL, fcntl($_, F_GETFL, 0) & ~O_NONBLOCK) for ${handles}`;
}

let total = 0;

/** Deno has no fcntl, and perl is on macOS and nearly every Linux. */
function makeBlocking(): void {
  const args = ["-MFcntl", "-e", blocking("STDOUT, STDERR")];
  const streams = { stdout: "inherit", stderr: "inherit" } as const;
  attempt(() =>
    new Deno.Command("/usr/bin/perl", { args, cwd: "/", clearEnv: true, ...streams }).outputSync()
  );
}

/**
 * When a non-blocking stdout fills, Deno loses count of what it has written, so the write can be
 * neither retried nor skipped. Before there is enough output for that, we make the streams blocking,
 * as libuv does for every child.
 */
export function makeRoomFor(bytes: Uint8Array): void {
  const wasSmall = total <= SMALL_BYTES;
  total += bytes.length;
  if (wasSmall && total > SMALL_BYTES) makeBlocking();
}

/** Writes some of `bytes`, and gives how many. */
export function writeSome(stream: Stream, bytes: Uint8Array): Promise<number> {
  makeRoomFor(bytes);
  return Deno[stream].write(bytes);
}
