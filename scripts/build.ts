// Writes dist/claude-quota-guard, compiled if it can and packed if it must.

import { discard, namesIn } from "../lib/base/files.ts";
import { bundle, COMPILED_FLAGS } from "./bundle.ts";
import { pack } from "./packed.ts";
import { EXECUTABLE, mustRun, ROOT } from "./run.ts";

/** Whether it compiled. False only if the base runtime could not be downloaded. */
async function compile(modules: string, output: string, mayPack: boolean): Promise<boolean> {
  // The bundle hides its dynamic imports, so each module is named.
  const included = namesIn(modules).flatMap((name) => ["--include", name]);
  const flags = ["--no-config", "--no-lock", ...COMPILED_FLAGS, ...included, "--output", output];
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["compile", ...flags, "main.mjs"],
    cwd: modules,
    env: { NO_COLOR: "1", DENO_NO_PACKAGE_JSON: "1" },
  }).output();
  if (success) return true;
  const said = new TextDecoder().decode(stderr);
  const error = said.slice(Math.max(0, said.indexOf("error:")));
  if (mayPack && /denort-\S+\.zip/.test(error)) return false;
  throw new Error(`deno compile failed:\n${error}`);
}

/** Builds into `output`, using the folder `work`, and gives the form. */
async function build(form: string, work: string, output: string): Promise<string> {
  if (!["", "compiled", "packed"].includes(form)) {
    throw new Error(`Cannot read CLAUDE_GUARD_BUILD "${form}": use compiled or packed`);
  }
  await mustRun([Deno.execPath(), "check", "--quiet", "main.ts"]);
  const modules = `${work}/modules`;
  await bundle(modules);
  if (form !== "packed") {
    if (await compile(`${modules}/call`, output, form === "")) return "compiled";
    console.error("Cannot download Deno's base runtime, so building the packed form instead.");
  }
  await pack(modules, output);
  return "packed";
}

Deno.mkdirSync(`${ROOT}/dist`, { recursive: true });
// The old file may be running, and macOS crashes a program that is overwritten in place.
const work = Deno.makeTempDirSync({ dir: `${ROOT}/dist`, prefix: "draft-" });
try {
  const draft = `${work}/claude-quota-guard`;
  const form = await build(Deno.env.get("CLAUDE_GUARD_BUILD") ?? "", work, draft);
  Deno.renameSync(draft, EXECUTABLE);
  // Tests and benchmarks would otherwise keep an unpacked runtime of every build.
  for (const name of ["test", "bench"]) discard(`${ROOT}/.cache/${name}`);
  console.error(`Built dist/claude-quota-guard (${form})`);
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
} finally {
  discard(work);
}
