// Bundles the program into a few modules, and shapes them for a fast start.

import { rollup } from "rollup";
import { minify } from "terser";
import { discard, namesIn } from "../lib/system/files.ts";
import { basename } from "../lib/system/paths.ts";
import { permissionFlags } from "../lib/system/permissions.ts";
import { compileEagerly } from "./eager.ts";
import { mustRun } from "./run.ts";

const V8_FLAGS = `--v8-flags=${[
  // So short a run gains less from these threads and optimisers than they cost.
  "--single-threaded",
  "--no-sparkplug",
  "--no-turbofan",
  "--no-ignition-reo",
  "--invocation-count-for-feedback-allocation=100",
  // Or each file that is absent has the functions that looked for it compiled a second time.
  "--no-enable-lazy-source-positions",
]}`;

/** What both forms run with. */
export const RUNTIME_FLAGS = [...permissionFlags(), V8_FLAGS];

/** Only names and spaces go. Deno's own minifier inlines a `using`, which then never disposes. */
const MINIFY = { module: true, compress: false, format: { ascii_only: true } } as const;

/** Only `tick` would use this URL. */
const CONFIG = `# Comment\nheartbeat_url = "http://127.0.0.1/unused"\n`;

/** The whole program, cut so that some invocations find all that they need in its first module. */
interface Cut {
  /** The modules that the source imports on demand, and this cut loads from the start. */
  upFront: string[];
  /** Invocations to learn from. Only the everyday ones may add to the first module. */
  rehearsal: [args: string[], everyday: boolean][];
}

/** The packed form's header chooses between these. The compiled form has the first. */
export const CUTS = {
  call: {
    upFront: ["claude", "engine"],
    rehearsal: [
      [["-p", "hi"], false],
      [["-p", "hi", "--output-format", "text"], true],
      [["--open", "60", "rehearsal"], false],
      [["-p", "hi"], true],
    ],
  },
  job: {
    upFront: ["job"],
    rehearsal: [
      [["--job", "rehearsal", "--", "/bin/echo", "OK"], false],
      [["--open", "60", "rehearsal"], false],
      [["--job", "rehearsal", "--timeout", "1h", "--", "true"], true],
      [["--status"], true],
    ],
  },
} satisfies Record<string, Cut>;

/** Runs the bundle in a scratch home, and gives the offsets of the functions used, by file name. */
async function rehearse(folder: string, { rehearsal }: Cut): Promise<Map<string, Set<number>>> {
  const home = Deno.makeTempDirSync();
  const used = new Map(namesIn(folder).map((name) => [name, new Set<number>()]));
  try {
    Deno.writeTextFileSync(`${home}/config.toml`, CONFIG);
    Deno.writeTextFileSync(`${home}/claude`, "#!/bin/sh\necho OK\n", { mode: 0o700 });
    for (const [args, everyday] of rehearsal) {
      const coverage = `${home}/coverage`;
      await new Deno.Command(Deno.execPath(), {
        args: [
          "run",
          "-A",
          "--no-config",
          V8_FLAGS,
          `--coverage=${coverage}`,
          `${folder}/main.mjs`,
          "claude",
          ...args,
        ],
        cwd: home,
        clearEnv: true,
        // With only claude on PATH, the alert of --open reaches no desktop.
        env: {
          HOME: home,
          PATH: home,
          CLAUDE_GUARD_CONFIG: `${home}/config.toml`,
          DENO_NO_UPDATE_CHECK: "1",
        },
      }).output();
      for (const name of namesIn(coverage).filter((name) => name.endsWith(".json"))) {
        const { url, functions } = JSON.parse(Deno.readTextFileSync(`${coverage}/${name}`));
        if (!everyday && basename(url) === "main.mjs") continue;
        for (const { ranges: [{ count, endOffset }] } of functions) {
          if (count > 0) used.get(basename(url))?.add(endOffset);
        }
      }
      discard(coverage);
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
async function joinChunks(from: string, to: string, { upFront }: Cut): Promise<void> {
  const first = upFront.map((name) => namesIn(from).find((file) => file.startsWith(`${name}-`)));
  const imports = [...first, "main.js"].map((file) => `import "./${file}";`);
  Deno.writeTextFileSync(`${from}/entry.js`, imports.join(""));
  const chunks = await rollup({
    input: { main: `${from}/entry.js` },
    external: /^node:/,
    preserveEntrySignatures: false,
    plugins: [{
      name: "cut",
      // Rollup would drop the import of a module that only declares things.
      transform: (_, id) =>
        first.includes(basename(id)) ? { moduleSideEffects: "no-treeshake" } : null,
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

/** Writes each cut, as main.mjs and its chunks, into a folder of its name within `folder`. */
export async function bundle(folder: string): Promise<void> {
  const pieces = `${folder}-pieces`;
  const flags = ["--quiet", "--code-splitting", "--outdir", pieces];
  await mustRun([Deno.execPath(), "bundle", ...flags, "main.ts"]);
  for (const [name, cut] of Object.entries<Cut>(CUTS)) {
    await joinChunks(pieces, `${folder}/${name}`, cut);
    for (const [file, ends] of await rehearse(`${folder}/${name}`, cut)) {
      const path = `${folder}/${name}/${file}`;
      Deno.writeTextFileSync(path, compileEagerly(Deno.readTextFileSync(path), ends));
    }
  }
}
