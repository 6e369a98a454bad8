// The arguments of another process.

import { runHelper } from "./child.ts";

/** Prints each word of the process $0 with a NUL after it. `ps` does not show where a word ends. */
export const WORDS_SCRIPT = `
PATH=$PATH:/usr/bin:/bin
cat "/proc/$0/cmdline" 2> /dev/null || ps -ww -o args= -p "$0" | tr ' \\n' '\\000\\000'`;

/** Empty if they cannot be read. Without /proc, an argument with spaces comes as several. */
export async function argumentsOf(pid: number): Promise<string[]> {
  const listing = runHelper(["/bin/sh", "-c", WORDS_SCRIPT, `${pid}`], {
    timeoutSeconds: 5,
    keepBytes: 4 * 1024 * 1024,
  });
  const words = await listing.then(({ stdout }) => stdout.split("\0"), () => []);
  return words.slice(1, -1);
}
