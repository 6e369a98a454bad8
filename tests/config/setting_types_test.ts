import assert from "node:assert/strict";
import { loadSettings } from "../../lib/config/settings.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

for (const value of ['["sonnet"]', "true", "2027-01-01"]) {
  e2e(`a setting of ${value} is ignored, and named`, (box) => {
    Deno.env.set("CLAUDE_GUARD_CONFIG", box.write(box.configFile, `fallback_model = ${value}\n`));
    const { fallbackModel, problems } = loadSettings();
    assert.equal(fallbackModel, undefined);
    assertHas(problems.join(), "Ignoring fallback_model", "use a model such as sonnet");
  });
}
