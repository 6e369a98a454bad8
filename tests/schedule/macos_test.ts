import assert from "node:assert/strict";
import { home } from "../../lib/base/files.ts";
import { macosNotes, protectedFolderFault } from "../../lib/schedule/macos.ts";
import { ROOT } from "../../scripts/run.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

Deno.test("a protected folder is a fault under launchd alone", () => {
  const problem = (path, scheduler = "launchd") =>
    protectedFolderFault({ scheduler, paths: ["-p", `${home()}/${path}`] })?.problem;
  assertHas(problem("Documents"), "~/Documents");
  assertHas(problem("desktop/a b/c.sh"), "~/Desktop");
  assertHas(problem("Downloads/x"), "~/Downloads");
  assertHas(problem("Library/Mobile Documents/com~apple~CloudDocs/x"), "iCloud Drive");
  const harmless = [
    problem("Documents2"),
    problem("src/Documents"),
    problem("Documents", "systemd"),
  ];
  assert.deepEqual(harmless, [undefined, undefined, undefined]);
  assert.deepEqual(macosNotes({ scheduler: "cron", paths: [] }, "linux"), []);
});

e2e("cron on macOS is told of the Keychain, unless it has a token", async (box) => {
  const code = `import { macosNotes } from "${ROOT}/lib/schedule/macos.ts";
    const count = (entry) => macosNotes({ paths: [], ...entry }, "darwin")
      .filter((note) => note.includes("claude setup-token")).length;
    const env = { CLAUDE_CODE_OAUTH_TOKEN: "x" };
    console.log([{ scheduler: "cron" }, { scheduler: "cron", env }, { scheduler: "launchd" }].map(count).join());`;
  const notes = async () =>
    (await box.launch([Deno.execPath(), "eval", code], { env: { DENO_NO_UPDATE_CHECK: "1" } }).done)
      .stdout;
  assert.equal(await notes(), "1,0,0\n");
  box.write(`${box.home}/.claude/settings.json`, '{"env": {"CLAUDE_CODE_OAUTH_TOKEN": "x"}}');
  assert.equal(await notes(), "0,0,0\n");
});
