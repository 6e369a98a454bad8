// Writing to our stdout and stderr: our own lines, and relayed output of any size.

import { attempt, messageOf } from "./errors.ts";
import { redact } from "./redact.ts";
import { oneLine } from "./text.ts";

/** Less than any pipe holds. */
const SMALL_BYTES = 16 * 1024;

export type Stream = "stdout" | "stderr";

/** Code for `perl -MFcntl` that makes these handles blocking. */
export function perlForBlocking(handles: string): string {
  return `fcntl($_, F_SETFL, fcntl($_, F_GETFL, 0) & ~O_NONBLOCK) for ${handles}`;
}

let total = 0;

/** Deno has no fcntl, and perl is on macOS and nearly every Linux. */
function makeBlocking(): void {
  const args = ["-MFcntl", "-e", perlForBlocking("STDOUT, STDERR")];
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
function makeRoomFor(bytes: Uint8Array): void {
  const wasSmall = total <= SMALL_BYTES;
  total += bytes.length;
  if (wasSmall && total > SMALL_BYTES) makeBlocking();
}

/** Writes some of `bytes`, and gives how many. */
export function writeSome(stream: Stream, bytes: Uint8Array): Promise<number> {
  makeRoomFor(bytes);
  return Deno[stream].write(bytes);
}

function writeLine(stream: typeof Deno.stderr, text: string): void {
  let rest = new TextEncoder().encode(`${text}\n`);
  makeRoomFor(rest);
  // A reader that has gone, or a full disk, must not change how the call ends.
  attempt(() => {
    while (rest.length > 0) rest = rest.subarray(stream.writeSync(rest));
  });
}

/** A result, on stdout. */
export function print(text: string): void {
  writeLine(Deno.stdout, text);
}

/** A line on stderr, exactly as given. */
export function printError(text: string): void {
  writeLine(Deno.stderr, text);
}

const warned = new Set<string>();

/** One line of ours on stderr. Of the warnings that share a `topic`, only the first is shown. */
export function warn(message: string, topic: string = message): void {
  if (warned.has(topic)) return;
  warned.add(topic);
  printError(`claude-quota-guard: ${redact(oneLine(message))}`);
}

/** Says, once, that we cannot write. Whatever else fails in this process has the same cause. */
export function warnUnwritable(path: string, error: unknown): void {
  warn(`Cannot write ${path} (${messageOf(error)}); going on without recording this`, "unwritable");
}

export function warnOutputLost(error: unknown): void {
  warn(`Cannot write to stdout (${messageOf(error)}); some of the output is lost`);
}
