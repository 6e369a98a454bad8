// A job with --overflow, and an agent whose plan is at its limit.

import { viewOf } from "../../support/agent.ts";
import { hoursFromNow, limit, say } from "./answers.ts";
import { FAKE_KEY, FORMATS, withClaude } from "./real.ts";

export const TOOLS = ["--allowedTools", "Bash", "Read", "--permission-mode", "default"];
export const AGENT = ["claude", "-p", "Do the steps", ...TOOLS];
export const OPENED = "circuit OPEN (reason=quota-message)";
export const CLOSED = "circuit CLOSED (reason=quota-message)";
export const PAYING = "job nightly is PAYING on the overflow key";
export const SPENT = "job nightly has SPENT its --overflow";
export const upTo = (last) => Array.from({ length: last }, (_, index) => `${index + 1}\n`).join("");
export const weekly = () => limit("seven_day", hoursFromNow(72));
export const onKey = ({ credential }) => credential === FAKE_KEY;

/** A test with both settings. The key is in no file: its command puts it together. */
export function withKey(name, body) {
  withClaude(name, (box, api) => {
    const command = `printf %s%s ${FAKE_KEY.slice(0, 5)} ${FAKE_KEY.slice(5)}`;
    box.write(box.configFile, `overflow_key_command = "${command}"\noverflow_monthly_usd = 20\n`);
    return body(box, api);
  });
}

/**
 * An agent whose plan is at its limit from step `from` on, until `plan.isBack`. A cap ends claude
 * between a reply and its tool's result. Claude then asks the model to check, and this one does.
 */
export function limitedAgent(steps, from) {
  const plan = { isBack: false };
  plan.answer = (request) => {
    const results = Object.values(request.results);
    const done = results.filter((text) => !text.includes("Check whether it took effect")).length;
    const isProbe = request.tools.length === 0;
    if (!plan.isBack && (isProbe || done >= from) && !onKey(request)) return weekly()(request);
    if (isProbe || done >= steps) return say("All done.")();
    const check = results.at(-1)?.includes("Check whether")
      ? `grep -qsx ${done + 1} steps.txt || `
      : "";
    const input = { command: `${check}echo ${done + 1} >> steps.txt` };
    return { content: [{ type: "tool_use", id: `step_${results.length}`, name: "Bash", input }] };
  };
  return plan;
}

export const job = (options, command = AGENT) => ["--job", "nightly", ...options, "--", ...command];

export async function paidIn(box) {
  const { records } = await viewOf(box, "history");
  return records.reduce((sum, { paid = 0 }) => sum + paid, 0);
}

/** What the CLI counts for one of the stand-in's answers. */
export async function priceOfOne(box) {
  return JSON.parse((await box.call(FORMATS.json)).stdout).total_cost_usd;
}
