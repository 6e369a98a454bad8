import assert from "node:assert/strict";
import { permissionFlags } from "../../lib/config/executable.ts";
import { mustRun, ROOT } from "../../scripts/run.ts";
import { e2e } from "../support/sandbox.ts";

e2e("a call's scope refuses other writes, the network, other variables and FFI", async (box) => {
  const script = box.write(
    "try.ts",
    `import { stateScope } from "${ROOT}/lib/cli/command.ts";
    import { narrow } from "${ROOT}/lib/config/executable.ts";
    narrow(stateScope({ stateDir: "${box.home}/state" }));
    const tries = {
      inside: () => Deno.mkdirSync("${box.home}/state/sub", { recursive: true }),
      outside: () => Deno.writeTextFileSync("${box.home}/.profile", ""),
      dotted: () => Deno.writeTextFileSync("${box.home}/state/../.profile", ""),
      regrant: () => {
        Deno.permissions.requestSync({ name: "write" });
        Deno.writeTextFileSync("${box.home}/.profile", "");
      },
      network: () => fetch("${box.webhook.origin}"),
      variable: () => Deno.env.get("GITHUB_TOKEN"),
      ffi: () => Deno.dlopen("libc", {}),
    };
    for (const [name, action] of Object.entries(tries)) {
      console.log(name, await (async () => action())().then(() => "done", (error) => error.name));
    }`,
  );
  // The sandbox has none of our libraries.
  const whole = `${box.home}/try.mjs`;
  await mustRun([Deno.execPath(), "bundle", "--quiet", "--output", whole, script]);
  const command = [Deno.execPath(), "run", "--no-config", ...permissionFlags(), whole];
  const { stdout, stderr } = await box.launch(command, { env: { DENO_NO_UPDATE_CHECK: "1" } }).done;
  assert.equal(stderr, "");
  const refused = ["outside", "dotted", "regrant", "network", "variable", "ffi"];
  assert.equal(stdout, `inside done\n${refused.map((name) => `${name} NotCapable\n`).join("")}`);
});
