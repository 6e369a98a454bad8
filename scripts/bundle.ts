// Bundles the program into a few modules, and shapes them for a fast start.

import { rollup } from "rollup";
import { minify } from "terser";
import { dirname } from "../lib/base/paths.ts";
import { permissionFlags } from "../lib/config/permissions.ts";
import { mustRun } from "./run.ts";

const V8_FLAGS = [
  // So short a run gains less from these optimisers than they cost.
  "--no-sparkplug",
  "--no-turbofan",
  "--invocation-count-for-feedback-allocation=100",
  // Just above what a call or a job reaches. Twice this slows a large relay.
  "--invocation-count-for-maglev=1400",
  // So that a job ends before its first garbage collection.
  "--min-semi-space-size=2",
  // Or each file that is absent has the functions that looked for it compiled a second time.
  "--no-enable-lazy-source-positions",
];

export const COMPILED_FLAGS = [...permissionFlags(), `--v8-flags=${V8_FLAGS}`];

/**
 * Deno caches only what V8 compiled at load, so the packed form has it compile everything then. The
 * compiled form would lose by that: it caches its first module alone.
 */
export const PACKED_FLAGS = [...permissionFlags(), `--v8-flags=${V8_FLAGS},--no-lazy`];

/**
 * Only names and spaces go. Deno's own minifier inlines a `using`, which then never disposes. One
 * character outside ASCII would make V8 hold the whole source in two bytes each.
 */
const MINIFY = { module: true, compress: false, format: { ascii_only: true } } as const;

/** Where the modules lie in a bundle's folder. The first, main.mjs, holds all that a call needs. */
export const MODULES = "call";

/** Deno splits off a chunk wherever two imports share code. This joins those that load together. */
async function joinChunks(from: string, to: string): Promise<void> {
  const chunks = await rollup({
    input: `${from}/main.js`,
    external: /^node:/,
    preserveEntrySignatures: false,
    plugins: [{
      name: "shape",
      renderChunk: async (code) => (await minify(code, MINIFY)).code,
      // Deno reads ahead every module that it can see being imported.
      renderDynamicImport: () => ({ left: "import(String(", right: "))" }),
    }],
  });
  // A package.json in a folder above the cache could change how a .js file loads.
  const names = { entryFileNames: "[name].mjs", chunkFileNames: "[name].mjs" };
  await chunks.write({ dir: to, hoistTransitiveImports: false, ...names });
}

async function requireRuns(module: string): Promise<void> {
  const { success } = await new Deno.Command(Deno.execPath(), {
    args: ["run", "--no-config", ...PACKED_FLAGS, module, "claude-quota-guard", "--version"],
    clearEnv: true,
    env: {
      HOME: dirname(module),
      DENO_DIR: `${dirname(dirname(module))}-cache`,
      DENO_NO_UPDATE_CHECK: "1",
    },
  }).output();
  if (!success) throw new Error("The bundle does not run on this Deno: use 2.9.6");
}

/** Writes main.mjs, and the chunks that it imports on demand, under `folder`. */
export async function bundle(folder: string): Promise<void> {
  const pieces = `${folder}-pieces`;
  const flags = ["--quiet", "--code-splitting", "--outdir", pieces];
  await mustRun([Deno.execPath(), "bundle", ...flags, "main.ts"]);
  await joinChunks(pieces, `${folder}/${MODULES}`);
  await requireRuns(`${folder}/${MODULES}/main.mjs`);
}
