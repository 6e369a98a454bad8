// Background work may hold a child's pipe after the child has ended. Were we to close our end, its
// next write would kill it. So a `cat` takes that end over, and lasts as long as the work does.

import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { blocking, type Stream } from "../base/streams.ts";

/** Whoever reads a pipe waits until it is closed, so a daemon may keep ours only this long. */
const PIPE_SECONDS = 3;
const MOST_DESCRIPTORS = 1024;
/** The runtime lets go of a descriptor on one of its next turns. */
const CLOSING = { turns: 20, seconds: 0.005 };

const DISCARD = "exec cat >/dev/null";
const PASS_ON = `if [ -p /dev/fd/1 ]; then
  exec 3<&0
  cat <&3 & passing=$!
  exec >/dev/null
  { sleep ${PIPE_SECONDS}; kill $passing; } & timer=$!
  wait $passing; kill $timer
else cat; fi
${DISCARD}`;

/** Our own copies that wait for their `cat`. */
const held = new Set<number>();

/** Tells apart the pipes that one descriptor may hold in turn. Undefined for anything else. */
function pipeAt(descriptor: number): string | undefined {
  const info = statOf(`/dev/fd/${descriptor}`);
  return info?.isFifo ? `${info.dev} ${info.ino}` : undefined;
}

/** Deno does not say which descriptor a stream has. It is the one that goes when that is closed. */
async function copiesOfWhatCloses(close: () => Promise<void>): Promise<number[]> {
  const { openSync, closeSync, constants } = process.getBuiltinModule("node:fs");
  const pipes = Array.from({ length: MOST_DESCRIPTORS }, (_, index) => index + 3)
    .filter((descriptor) => !held.has(descriptor) && pipeAt(descriptor))
    .flatMap((descriptor) => {
      const flags = constants.O_RDONLY | constants.O_NONBLOCK;
      const copy = attempt(() => openSync(`/dev/fd/${descriptor}`, flags));
      return copy === undefined ? [] : [{ descriptor, copy, pipe: pipeAt(descriptor) }];
    });
  const gone = (): number[] =>
    pipes.filter(({ descriptor, pipe }) => pipeAt(descriptor) !== pipe).map(({ copy }) => copy);
  await close();
  for (let turn = 0; turn < CLOSING.turns && gone().length === 0; turn++) {
    await sleep(CLOSING.seconds);
  }
  const kept = gone();
  for (const { copy } of pipes) {
    if (kept.includes(copy)) held.add(copy);
    else closeSync(copy);
  }
  return kept;
}

function startCat(source: number, onTo: Stream | undefined): void {
  const script = [
    "PATH=/usr/bin:/bin:$PATH",
    onTo === "stderr" ? "exec >&2 2>/dev/null" : "exec 2>/dev/null",
    // cat needs a pipe that blocks. Opening it anew gives that on Linux, and perl does on macOS.
    "exec </dev/fd/0",
    `/usr/bin/perl -MFcntl -e '${blocking("STDIN")}'`,
    onTo ? PASS_ON : DISCARD,
  ].join("\n");
  new Deno.Command("/bin/sh", {
    args: ["-c", script],
    cwd: "/",
    // Deno takes a descriptor here, though its types do not say so.
    stdin: source as never,
    stdout: onTo === "stdout" ? "inherit" : "null",
    stderr: onTo === "stderr" ? "inherit" : "null",
    detached: true,
  }).spawn().unref();
}

/** One pipe is closed at a time, so that each can be told from the next. */
let turn: Promise<unknown> = Promise.resolve();

/**
 * Calls `close`, which closes our end of a pipe, but keeps the pipe open. Once what we have read is
 * `drained`, the rest goes on to one of our streams, or else is discarded.
 */
export async function handOver(
  close: () => Promise<void>,
  drained: () => Promise<unknown>,
  onTo: Stream | undefined,
): Promise<void> {
  const closing = turn.then(() => copiesOfWhatCloses(close));
  turn = closing;
  const copies = await closing;
  await drained();
  for (const copy of copies) {
    attempt(() => startCat(copy, onTo));
    process.getBuiltinModule("node:fs").closeSync(copy);
    held.delete(copy);
  }
}
