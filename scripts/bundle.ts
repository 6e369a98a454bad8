// Bundles the program into a few modules, and shapes them for a fast start.

import { rollup } from "rollup";
import { discard, namesIn } from "../lib/system/files.ts";
import { permissionFlags } from "../lib/system/permissions.ts";
import { compileEagerly } from "./eager.ts";
import { mustRun } from "./run.ts";

/** So short a run gains less from V8's helper threads and its first compiler than they cost. */
const V8_FLAGS =
  "--v8-flags=--single-threaded,--no-sparkplug,--invocation-count-for-feedback-allocation=100";

/** What both forms run with. */
export const RUNTIME_FLAGS = [...permissionFlags(), V8_FLAGS];

/** Only `tick` would use this URL. */
const CONFIG = `# Comment\nreal_bin = "/bin/echo"\nheartbeat_url = "http://127.0.0.1/unused"\n`;

/** The invocations whose start-up matters. The others only set the scene for them. */
const REHEARSAL: [args: string[], everyday: boolean][] = [
  [["-p", "hi"], false],
  [["-p", "hi", "--output-format", "text"], true],
  [["--job", "rehearsal", "--", "true"], false],
  [["--open", "60", "rehearsal"], false],
  [["-p", "hi"], true],
  [["--job", "rehearsal", "--timeout", "1h", "--", "true"], true],
  [["--status"], true],
];

/** Runs the bundle in a scratch home, and gives the offsets of the functions used, by file name. */
async function rehearse(folder: string): Promise<Map<string, Set<number>>> {
  const home = Deno.makeTempDirSync();
  const used = new Map(namesIn(folder).map((name) => [name, new Set<number>()]));
  try {
    Deno.writeTextFileSync(`${home}/config.toml`, CONFIG);
    for (const [args, everyday] of REHEARSAL) {
      const coverage = everyday ? [`--coverage=${home}/coverage`] : [];
      await new Deno.Command(Deno.execPath(), {
        args: [
          "run",
          "-A",
          "--no-config",
          V8_FLAGS,
          ...coverage,
          `${folder}/main.mjs`,
          "claude",
          ...args,
        ],
        cwd: home,
        clearEnv: true,
        // With no PATH, the alert of --open reaches no desktop.
        env: {
          HOME: home,
          PATH: "",
          CLAUDE_GUARD_CONFIG: `${home}/config.toml`,
          DENO_NO_UPDATE_CHECK: "1",
        },
      }).output();
    }
    for (const name of namesIn(`${home}/coverage`).filter((name) => name.endsWith(".json"))) {
      const { url, functions } = JSON.parse(Deno.readTextFileSync(`${home}/coverage/${name}`));
      for (const { ranges: [{ count, endOffset }] } of functions) {
        if (count > 0) used.get(url.split("/").at(-1))?.add(endOffset);
      }
    }
    if (!used.get("main.mjs")?.size) {
      throw new Error("The bundle does not run on this Deno: use 2.9.6");
    }
    return used;
  } finally {
    discard(home);
  }
}

/** Joins the chunks that always load together. Each module that a call loads costs it 0.15 ms. */
async function joinChunks(from: string, to: string): Promise<void> {
  const chunks = await rollup({
    input: `${from}/main.js`,
    external: /^node:/,
    preserveEntrySignatures: false,
    // Deno reads ahead every module that it can see being imported.
    plugins: [{
      name: "hide",
      renderDynamicImport: () => ({ left: "import(String(", right: "))" }),
    }],
  });
  // A package.json in a folder above the cache could change how a .js file loads.
  const names = { entryFileNames: "[name].mjs", chunkFileNames: "[name].mjs" };
  await chunks.write({ dir: to, compact: true, hoistTransitiveImports: false, ...names });
}

/** Writes main.mjs and its chunks into `folder`. */
export async function bundle(folder: string): Promise<void> {
  const pieces = `${folder}-pieces`;
  const flags = ["--quiet", "--minify", "--code-splitting", "--outdir", pieces];
  await mustRun([Deno.execPath(), "bundle", ...flags, "main.ts"]);
  await joinChunks(pieces, folder);
  for (const [name, ends] of await rehearse(folder)) {
    const path = `${folder}/${name}`;
    Deno.writeTextFileSync(path, compileEagerly(Deno.readTextFileSync(path), ends));
  }
}
