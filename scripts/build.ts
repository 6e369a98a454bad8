// Writes dist/claude-quota-guard, or the path that is given: compiled if that works, else packed.

import { absolute, dirname, discard, namesIn } from "../lib/base/files.ts";
import { bundle, COMPILED_FLAGS } from "./bundle.ts";
import { pack } from "./packed.ts";
import { EXECUTABLE, ROOT } from "./run.ts";
import { trialFault } from "./trial.ts";

/** Compiles, and gives the reason if it cannot. */
async function compile(modules: string, output: string): Promise<string | undefined> {
  // The bundle hides its dynamic imports, so each module is named.
  const included = namesIn(modules).flatMap((name) => ["--include", name]);
  // Deno would read that cache from the shared temporary folder, whoever had put it there.
  const flags = ["--no-config", "--no-lock", "--no-code-cache", ...COMPILED_FLAGS, ...included];
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["compile", ...flags, "--output", output, "main.mjs"],
    cwd: modules,
    env: { NO_COLOR: "1", DENO_NO_PACKAGE_JSON: "1" },
  }).output();
  if (success) return undefined;
  const said = new TextDecoder().decode(stderr);
  const error = said.slice(Math.max(0, said.indexOf("error:")));
  return /denort-\S+\.zip/.test(error)
    ? "Cannot download Deno's base runtime"
    : `deno compile failed (${error.trim()})`;
}

/** Builds into `output`, using the folder `work`, and gives the form. */
async function build(form: string, work: string, output: string): Promise<string> {
  if (!["", "compiled", "packed"].includes(form)) {
    throw new Error(`Cannot read CLAUDE_GUARD_BUILD "${form}": use compiled or packed`);
  }
  const modules = `${work}/modules`;
  await bundle(modules);
  async function whyUnusable(form: string): Promise<string | undefined> {
    const fault = await trialFault(output, `${work}/trial`);
    return fault && `The ${form} form does not work (${fault})`;
  }
  if (form !== "packed") {
    const why = await compile(modules, output) ?? await whyUnusable("compiled");
    if (!why) return "compiled";
    if (form === "compiled") throw new Error(why);
    console.error(`${why}, so building the packed form instead.`);
    discard(output);
  }
  await pack(modules, output);
  const why = await whyUnusable("packed");
  if (why) throw new Error(`${why}. It is made for Deno 2.9.6`);
  return "packed";
}

const target = absolute(Deno.args[0] ?? EXECUTABLE);
Deno.mkdirSync(dirname(target), { recursive: true });
// The old file may be running, and macOS crashes a program that is overwritten in place.
const work = Deno.makeTempDirSync({ dir: dirname(target), prefix: "draft-" });
try {
  const draft = `${work}/claude-quota-guard`;
  const form = await build(Deno.env.get("CLAUDE_GUARD_BUILD") ?? "", work, draft);
  Deno.renameSync(draft, target);
  // Tests and benchmarks would otherwise keep an unpacked runtime of every build.
  if (target === EXECUTABLE) {
    for (const name of ["test", "bench"]) discard(`${ROOT}/.cache/${name}`);
  }
  console.error(`Built ${target.replace(`${ROOT}/`, "")} (${form})`);
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
} finally {
  discard(work);
}
