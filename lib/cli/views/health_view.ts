import type { CheckResult } from "../../health/checks.ts";
import { redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { fit, paint, wrap } from "./layout.ts";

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
