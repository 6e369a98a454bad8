// Runs before the stand-in's bundle, and undoes what launcher.c and `deno run` have changed. The
// program then finds all as the compiled form would.

import "./platform.ts";
import { HIDDEN_PREFIX, RUNTIME_VARIABLES } from "../../lib/config/executable.ts";

function take(name: string): string | undefined {
  const value = Deno.env.get(HIDDEN_PREFIX + name);
  Deno.env.delete(HIDDEN_PREFIX + name);
  return value;
}

for (const name of RUNTIME_VARIABLES) {
  const value = take(name);
  if (value === undefined) Deno.env.delete(name);
  else Deno.env.set(name, value);
}

const [executable, ...args] = Deno.args.map((arg) => arg.slice(0, -".".length));
Object.defineProperty(Deno, "execPath", { value: () => executable });
Object.defineProperty(Deno, "args", { value: args });

// `deno run` raises this limit, and the compiled form does not.
const openFiles = take("OPEN_FILES");
if (openFiles) {
  const args = [`--pid=${Deno.pid}`, `--nofile=${openFiles}:`];
  new Deno.Command("/usr/bin/prlimit", { args }).outputSync();
}

if (take("LOST_FOLDER")) {
  const folder = Deno.makeTempDirSync();
  Deno.chdir(folder);
  Deno.removeSync(folder);
}
