// Writes dist/claude-quota-guard. Arguments, such as --target, go to `deno compile`.

import { discard } from "../lib/system/files.ts";
import { permissionFlags } from "../lib/system/permissions.ts";
import { pack } from "./packed.ts";
import { EXECUTABLE, ROOT } from "./run.ts";

/** Whether it compiled. False only if the base runtime could not be downloaded. */
async function compile(output: string, mayPack: boolean): Promise<boolean> {
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["compile", ...permissionFlags(), ...Deno.args, "--output", output, "main.ts"],
    cwd: ROOT,
    env: { NO_COLOR: "1" },
  }).output();
  if (success) return true;
  const said = new TextDecoder().decode(stderr);
  const error = said.slice(Math.max(0, said.indexOf("error:")));
  if (mayPack && /denort-\S+\.zip/.test(error)) return false;
  throw new Error(`deno compile failed:\n${error}`);
}

async function build(form: string, draft: string): Promise<string> {
  if (!["", "compiled", "packed"].includes(form)) {
    throw new Error(`Cannot read CLAUDE_GUARD_BUILD "${form}": use compiled or packed`);
  }
  if (form !== "packed") {
    if (await compile(draft, form === "")) return "compiled";
    console.error("Cannot download Deno's base runtime, so building the packed form instead.");
  }
  await pack(draft);
  return "packed";
}

Deno.mkdirSync(`${ROOT}/dist`, { recursive: true });
// The old file may be running, and macOS crashes a program that is overwritten in place.
const drafts = Deno.makeTempDirSync({ dir: `${ROOT}/dist`, prefix: "draft-" });
try {
  const form = await build(
    Deno.env.get("CLAUDE_GUARD_BUILD") ?? "",
    `${drafts}/claude-quota-guard`,
  );
  Deno.renameSync(`${drafts}/claude-quota-guard`, EXECUTABLE);
  console.error(`Built dist/claude-quota-guard (${form})`);
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
} finally {
  discard(drafts);
}
