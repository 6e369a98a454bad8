// Puts right what the packed form's header and `deno run` have changed of the caller's set-up.

import { exactOutput, exactText } from "../base/bytes.ts";
import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { warn } from "../base/output.ts";
import { noteFolderGone } from "../base/paths.ts";
import { restoreVariable, undoShell } from "../process/environment.ts";
import { inherit } from "../process/inherited.ts";
import { listen } from "../process/signals.ts";

/** The prefix under which the header keeps a variable from the runtime, or leaves us a note. */
export const HIDDEN_PREFIX = "CLAUDE_GUARD_HIDDEN_";

/** Variables that steer `deno run`. The header hides them, and children get them back. */
export const RUNTIME_VARIABLES = [
  "NODE_OPTIONS",
  "NODE_CHANNEL_FD",
  "DENO_DIR",
  "DENO_COMPAT",
  "DENO_COVERAGE_DIR",
  "DENO_V8_FLAGS",
  "DENO_DISABLE_NODE_SHIM",
  "DENO_NO_PACKAGE_JSON",
  "DENO_NO_UPDATE_CHECK",
];

/** Reads what the header has left under a name, and keeps it from our children. */
function take(name: string): string | undefined {
  const value = Deno.env.get(HIDDEN_PREFIX + name);
  Deno.env.delete(HIDDEN_PREFIX + name);
  return value;
}

/** The header copies its environment in parts that count down, as a variable holds only 128 KiB. */
function restoreEnvironment(): void {
  for (const name of RUNTIME_VARIABLES) restoreVariable(name, take(name));
  let copy = "";
  for (let number = 1, part; (part = take(`COPY_${number}`)); number++) copy = part + copy;
  const bytes = attempt(() => Uint8Array.fromBase64(copy));
  if (bytes?.length) undoShell(exactText(bytes));
}

/** `deno run` turns each byte that is not UTF-8 into U+FFFD. Linux still has the originals. */
function withStrayBytes(args: string[]): string[] {
  if (!args.some((arg) => arg.includes("\ufffd"))) return args;
  const line = exactOutput(["/bin/cat", `/proc/${Deno.pid}/cmdline`]);
  if (line) return line.split("\0").slice(-args.length - 1, -1);
  warn("An argument holds U+FFFD. If that stands for bytes that are not UTF-8, send them on stdin");
  return args;
}

/** `deno run` drops a carriage return from the end of an argument, so the header adds a dot. */
function callersArguments(): string[] {
  const args = withStrayBytes(Deno.args);
  return take("DOTTED") ? args.map((arg) => arg.slice(0, -1)) : args;
}

/** `deno run` answers SIGUSR1 by opening a debugger's port, and has no switch against that. */
async function closeDebugger(): Promise<void> {
  const { close } = process.getBuiltinModule("node:inspector");
  attempt(close);
  // The runtime may get to the signal after we do.
  for (const seconds of [0, 0.1]) await sleep(seconds).then(() => attempt(close));
}

/** Gives the name that we were called by, and then the caller's arguments. */
export function startPacked(): string[] {
  restoreEnvironment();
  const [found, openFiles, lostFolder] = ["FOUND", "OPEN_FILES", "LOST_FOLDER"].map(take);
  if (found) inherit(Number(found), openFiles);
  if (lostFolder) noteFolderGone(lostFolder);
  // Not sooner: a refusal has ended by then, and the runtime itself listens only after 500 ms.
  addEventListener("load", () => listen(["SIGUSR1"], closeDebugger));
  return callersArguments();
}
