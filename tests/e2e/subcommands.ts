// Subcommands in the test's own process, for set-up and for a path that another test takes through
// the executable. Not for one that starts a job, or whose warning has been given before.

import { flush } from "../../lib/alert/outbox.ts";
import { UsageError } from "../../lib/base/errors.ts";
import { planSubcommand } from "../../lib/cli/subcommands.ts";
import { inProcess } from "../support/in_process.ts";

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
  stream.writeSync = (bytes) => (captured.text += new TextDecoder().decode(bytes), bytes.length);
  return captured;
}

/** Like `box.run`, and gives `{code, stdout, stderr}`. One at a time. */
export async function runHere(box, [name, ...args]) {
  const own = Deno.cwd();
  Deno.chdir(box.work);
  using _folder = { [Symbol.dispose]: () => Deno.chdir(own) };
  using stdout = capture(Deno.stdout);
  using stderr = capture(Deno.stderr);
  try {
    const code = await inProcess(box, async (settings) => {
      const code = await (await planSubcommand(name, args, settings)).run();
      // A process has only so many seconds for sending, and a file's tests share this one.
      if (name === "ask") await flush(settings, { unhurried: true });
      return code;
    });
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
