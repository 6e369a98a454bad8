// Bundles the program into main.mjs, and the chunks that lie behind its lazy boundary.

import { transform } from "esbuild";
import { type Plugin, rollup } from "rollup";
import { permissionFlags } from "../lib/config/executable.ts";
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

/** Only names and spaces go. Minifying syntax, as Deno does, inlines a `using`: it never disposes. */
const MINIFY = { format: "esm", minifyIdentifiers: true, minifyWhitespace: true } as const;

/**
 * Commander imports these to start other programs and to reach the terminal, which we never ask of
 * it. Deno would take 30 ms to load them, at the start of every command.
 */
const UNUSED_MODULES = ["node:child_process", "node:fs", "node:path", "node:process"];

/** plist's XML parser takes 8 ms to set up this table, which only an HTML document would use. */
const HTML_ENTITIES = /(?<=exports\.HTML_ENTITIES = freeze\()\{\n[^]*?\n *\}(?=\);)/;

const leaveOutUnused: Plugin = {
  name: "leave out what is unused",
  resolveId: (id) => UNUSED_MODULES.includes(id) ? "empty" : null,
  // Our own code loads them only on demand, and gets the real ones.
  resolveDynamicImport: (id) => UNUSED_MODULES.includes(String(id)) ? false : null,
  load: (id) => id === "empty" ? "export default {};" : null,
  transform: (code) => code.replace(HTML_ENTITIES, "{}"),
};

/** Esbuild leaves some in regular expressions, and then V8 holds all of the code in two bytes each. */
function escapeNonAscii(code: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return code.replace(/[\u0080-\uffff]/g, escape);
}

/** Writes main.mjs, which holds all that a call needs, and the other chunks into `folder`. */
export async function bundle(folder: string): Promise<void> {
  const pieces = `${folder}-pieces`;
  const flags = ["--quiet", "--code-splitting", "--outdir", pieces];
  await mustRun([Deno.execPath(), "bundle", ...flags, "main.ts"]);
  // Deno splits off a chunk wherever two imports share code. This joins those that load together.
  const chunks = await rollup({
    input: `${pieces}/main.js`,
    external: (id) => id.startsWith("node:") && !UNUSED_MODULES.includes(id),
    preserveEntrySignatures: false,
    treeshake: false,
    plugins: [leaveOutUnused, {
      name: "shape",
      renderChunk: async (code) => escapeNonAscii((await transform(code, MINIFY)).code),
      // Deno reads ahead every module that it can see being imported.
      renderDynamicImport: () => ({ left: "import(String(", right: "))" }),
    }],
  });
  // A package.json in a folder above the cache could change how a .js file loads.
  const names = { entryFileNames: "[name].mjs", chunkFileNames: "[name].mjs" };
  await chunks.write({ dir: folder, hoistTransitiveImports: false, ...names });
}
