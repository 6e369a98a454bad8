import { attempt, messageOf } from "./errors.ts";
import { redact } from "./redact.ts";
import { makeRoomFor } from "./streams.ts";
import { oneLine } from "./text.ts";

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
