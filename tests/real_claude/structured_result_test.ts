import { assertHas } from "../support/sandbox.ts";
import { useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

withClaude("--notify sends the output that --json-schema asks for", async (box, api) => {
  const schema = JSON.stringify({ type: "object", properties: { mails: { type: "number" } } });
  api.answer = useTools({ a: ["StructuredOutput", { mails: 2 }] });
  await box.job("j", `claude -p hi --json-schema '${schema}' > /dev/null`, ["--notify"]);
  assertHas(box.alerts[0], '"mails": 2');
});
