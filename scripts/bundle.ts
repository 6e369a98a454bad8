// Bundles the program into a few modules, and shapes them for a fast start.

import { rollup } from "rollup";
import { minify } from "terser";
import { namesIn } from "../lib/base/files.ts";
import { basename, dirname } from "../lib/base/paths.ts";
import { permissionFlags } from "../lib/config/permissions.ts";
import { mustRun } from "./run.ts";

const V8_FLAGS = [
  // So short a run gains less from these threads and optimisers than they cost.
  "--single-threaded",
  "--no-sparkplug",
  "--no-turbofan",
  "--invocation-count-for-feedback-allocation=100",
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

/**
 * Each cut is the whole program, with this command in its first file, though the source imports it on
 * demand. The packed form's header chooses a cut. The compiled form has the first.
 */
const CUTS = { call: "claude", job: "job" };

/** Joins the chunks that always load together. Each module that a call loads costs it 0.15 ms. */
async function joinChunks(from: string, to: string, command: string): Promise<void> {
  const first = namesIn(from).find((file) => file.startsWith(`${command}-`));
  const imports = [first, "main.js"].map((file) => `import "./${file}";`);
  Deno.writeTextFileSync(`${from}/entry.js`, imports.join(""));
  const chunks = await rollup({
    input: { main: `${from}/entry.js` },
    external: /^node:/,
    preserveEntrySignatures: false,
    plugins: [{
      name: "cut",
      // Rollup would drop the import of a module that only declares things.
      transform: (_, id) => basename(id) === first ? { moduleSideEffects: "no-treeshake" } : null,
      renderChunk: async (code) => (await minify(code, MINIFY)).code,
      // Deno tidies up once the first module has run, which takes 0.3 ms. So that module goes on
      // running until it imports another, which has to wait for it.
      intro: ({ isEntry }) => isEntry ? "const $needed = Promise.withResolvers();" : "",
      outro: ({ isEntry }) => isEntry ? "await $needed.promise;" : "",
      // Deno reads ahead every module that it can see being imported.
      renderDynamicImport: ({ chunk }) => ({
        left: `(${chunk.isEntry ? "$needed.resolve(), " : ""}import(String(`,
        right: ")))",
      }),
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

/** Writes each cut, as main.mjs and its chunks, into a folder of its name within `folder`. */
export async function bundle(folder: string): Promise<void> {
  const pieces = `${folder}-pieces`;
  const flags = ["--quiet", "--code-splitting", "--outdir", pieces];
  await mustRun([Deno.execPath(), "bundle", ...flags, "main.ts"]);
  for (const [name, command] of Object.entries(CUTS)) {
    await joinChunks(pieces, `${folder}/${name}`, command);
    await requireRuns(`${folder}/${name}/main.mjs`);
  }
}
