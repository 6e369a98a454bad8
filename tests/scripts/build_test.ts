import assert from "node:assert/strict";
import { ROOT } from "../../scripts/run.ts";
import { trialFault } from "../../scripts/trial.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("a compiled form that does not work gives way to the packed form, with why", async (box) => {
  const { code, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "scripts/build.ts", box.path("guard")],
    cwd: ROOT,
    // What is compiled on this base is only Deno again.
    env: { DENORT_BIN: Deno.execPath(), CLAUDE_GUARD_BUILD: "" },
  }).output();
  const said = new TextDecoder().decode(stderr);
  assertHas(said, "The compiled form does not work (a call ", "building the packed form instead");
  assert.equal(code, 0);
  assertHas(said, "guard (packed)");
});

for (
  const [what, code, fault] of [
    ["cannot start", "#!/no/such/shell\n", /^it cannot start/],
    ["crashes", "kill -KILL $$", /^a call was killed by SIGKILL/],
    ["succeeds at nothing", "exit 0", /^a call exited 0/],
    ["runs no job", 'exec "$CLAUDE_REAL_BIN" "$@"', /^a job exited 0/],
    [
      "refuses nothing",
      '[ "$1" = --job ] && set -- -p job; exec "$CLAUDE_REAL_BIN" "$@"',
      /^a refusal exited 0/,
    ],
  ]
) {
  e2e(`the trial finds an executable that ${what}`, async (box) => {
    assert.match(await trialFault(box.script("guard", code), box.path("trial")), fault);
  });
}
