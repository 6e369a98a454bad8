import { flush, raise } from "../../alert/outbox.ts";
import { print } from "../../base/output.ts";
import { redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { type CheckResult, healthAlert, runChecks, worstOf } from "../../health/checks.ts";
import { gatherFacts } from "../../health/facts.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { fit, paint, wrap } from "../views/layout.ts";

export const definition = {
  name: "health",
  summary: "What is wrong, and how to fix it",
  options: [{
    name: "json",
    kind: "flag",
    help: "Print {level, checks: [{check, level, message, fix}]}",
  }, {
    name: "notify",
    kind: "flag",
    help: "Also send the problems, if there are any, as an alert",
  }],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard health

Checks the guard, the circuits, the jobs and their scheduler entries. Prints one
OK, WARN or RED line for each, with the fix. Exits 1 only for RED.`;

/** Runs and prints the checks, and gives the exit status. */
export async function checkHealth(
  settings: Settings,
  { json = false, notify = false } = {},
): Promise<number> {
  const results = runChecks(await gatherFacts(settings));
  const level = worstOf(results);
  print(
    json
      ? JSON.stringify({ level, checks: results.map(presentable) })
      : healthLines(results).join("\n"),
  );
  if (notify && level !== "OK") {
    raise(settings, healthAlert(results.filter(({ level }) => level !== "OK")));
    await flush(settings);
  }
  return level === "RED" ? 1 : 0;
}

export function plan({ options }: Input<typeof definition>, settings: Settings): Plan {
  const [json, notify] = ["json" in options, "notify" in options];
  const { writes, network } = stateScope(settings);
  return {
    scope: { writes, network: network && notify },
    run: () => checkHealth(settings, { json, notify }),
  };
}

const LEVEL_COLOURS = { OK: "green", WARN: "yellow", RED: "red" } as const;

/** A result as it may be shown: its text may come from a plist or a command line. */
export function presentable({ check, level, message, fix }: CheckResult): CheckResult {
  return { check, level, message: redact(oneLine(message)), fix: fix && redact(oneLine(fix)) };
}

const INDENT = " ".repeat(21);

/** A terminal would break a long line mid-word. Anywhere else it stays whole, for grep. */
function indented(text: string): string[] {
  return Deno.stdout.isTerminal() ? wrap(text, INDENT) : [INDENT + text];
}

/** Each result, with its fix under it. */
export function healthLines(results: CheckResult[]): string[] {
  return results.map(presentable).flatMap(({ check, level, message, fix }) => {
    const [first, ...rest] = indented(message);
    const head = `${paint(fit(level, 4), LEVEL_COLOURS[level])}  ${fit(check, 13)}  `;
    return [head + first.trimStart(), ...rest, ...fix ? indented(`fix: ${fix}`) : []];
  });
}
