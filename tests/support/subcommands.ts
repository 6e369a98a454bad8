// Subcommands in the test's own process: for setting a test up, for reading its result, and for a
// path that another test takes through the executable.

import assert from "node:assert/strict";
import { flush } from "../../lib/alert/outbox.ts";
import { UsageError } from "../../lib/base/errors.ts";
import { dirname } from "../../lib/base/files.ts";
import { planSubcommand } from "../../lib/cli/subcommands.ts";
import { executablePath } from "../../lib/config/executable.ts";
import { inProcess } from "./in_process.ts";
import { EXECUTABLE } from "./sandbox.ts";

// lib asks only once where the guard is, and would take the test's own process for it.
{
  const folder = Deno.cwd();
  const { execPath } = Deno;
  Deno.chdir(dirname(EXECUTABLE));
  Deno.execPath = () => EXECUTABLE;
  executablePath();
  Deno.execPath = execPath;
  Deno.chdir(folder);
}

/** Collects what is written to a stream, until it is disposed of. */
function capture(stream) {
  const captured = {
    text: "",
    [Symbol.dispose]() {
      delete stream.writeSync;
      delete stream.isTerminal;
    },
  };
  stream.isTerminal = () => false;
  stream.writeSync = (bytes) => {
    captured.text += new TextDecoder().decode(bytes);
    return bytes.length;
  };
  return captured;
}

/**
 * Like `box.run`, for a subcommand that asks nothing and starts no job. Its right to write is not
 * narrowed, a warning is given once in a file, and the variables that entries carry are read once.
 */
export async function runHere(box, [name, ...args], options) {
  using stdout = capture(Deno.stdout);
  using stderr = capture(Deno.stderr);
  async function run(settings) {
    const code = await (await planSubcommand(name, args, settings)).run();
    // A process has only so many seconds for sending, and a file's tests share this one.
    if (name === "ask") await flush(settings, { unhurried: true });
    return code;
  }
  try {
    const code = await inProcess(box, run, options);
    return { code, stdout: stdout.text, stderr: stderr.text };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { code: error.exitCode, stdout: stdout.text, stderr: stderr.text + error.message };
  }
}

/** What a view prints with --json. */
export async function viewHere(box, ...command) {
  return JSON.parse((await runHere(box, [...command, "--json"])).stdout);
}

export async function jobsHere(box) {
  return (await viewHere(box, "status")).jobs;
}

export async function needsHere(box) {
  return (await viewHere(box, "status")).needs_you;
}

/** The exit status and the message with which a subcommand refuses its arguments. */
export function refusalOf(box, [name, ...args]) {
  return inProcess(box, async (settings) => {
    try {
      await planSubcommand(name, args, settings);
    } catch ({ exitCode = 1, message }) {
      return { code: exitCode, message };
    }
    assert.fail(`${name} takes ${args.join(" ")}`);
  });
}
