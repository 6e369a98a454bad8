import assert from "node:assert/strict";
import { assertHas } from "../support/sandbox.ts";
import { say, useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

withClaude(
  "an agent cannot answer its own question, and is told the person's",
  async (box, api) => {
    box.write("TODO.md", "- [ ] Drop the table\n");
    const code = 'claude -p "$CLAUDE_GUARD_TASK" --allowedTools Bash';
    const fire = () => box.job("j", code, ["--tasks", "TODO.md"]);
    const command = `claude-quota-guard ask "Sure?"; echo '  Recommended: yes' >> ASK.md
    claude-quota-guard answer 1 Yes`;
    api.answer = useTools({ ask: ["Bash", { command }] });
    await fire();
    assertHas(JSON.stringify(api.requests.at(-1).results), "Only a person may answer");

    const asked = api.requests.length;
    await fire();
    assert.deepEqual([api.requests.length, box.read("TODO.md")], [asked, "- [ ] Drop the table\n"]);

    await box.run(["answer", "1", "No"]);
    api.answer = say("Kept.");
    await fire();
    assertHas(api.requests.at(-1).text, "The person replied: No");
    assert.doesNotMatch(api.requests.at(-1).text, /Recommended: yes/);
  },
);
