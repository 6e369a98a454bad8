import assert from "node:assert/strict";
import { AS_MAC, ON_STAND_IN, ROOT } from "../../scripts/run.ts";

/** Calls `name(settings, ...args)` from a module of lib/schedule, in the sandbox, with no right to write. */
export async function callInside(box, module, name, ...args) {
  const code = `import { ${name} } from "${ROOT}/lib/schedule/${module}.ts";
    import { loadSettings } from "${ROOT}/lib/config/settings.ts";
    console.log(JSON.stringify(await ${name}(loadSettings(), ...${JSON.stringify(args)})));`;
  const flags = [
    "--no-check",
    "--cached-only",
    "--config",
    `${ROOT}/deno.json`,
    "-A",
    "--deny-write",
    ...ON_STAND_IN ? [AS_MAC] : [],
  ];
  const command = [Deno.execPath(), "run", ...flags, box.write(`${box.root}/call.ts`, code)];
  const env = { DENO_DIR: denoDir(), DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };
  const ran = await box.launch(command, { env }).done;
  assert.deepEqual([ran.code, ran.stderr], [0, ""]);
  return JSON.parse(ran.stdout);
}

let folder;

/** Deno's own cache, with which a script in a sandbox need not compile its imports anew. */
export function denoDir() {
  const info = () => new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync();
  return folder ??= JSON.parse(new TextDecoder().decode(info().stdout)).denoDir;
}
