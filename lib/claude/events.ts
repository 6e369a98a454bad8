import { attempt } from "../base/errors.ts";

/** One object of the CLI's JSON output. No field can be relied on to have its documented type. */
export type CliEvent = Record<string, unknown>;

export function objectOf(value: unknown): CliEvent {
  return typeof value === "object" && value !== null ? value as CliEvent : {};
}

export function numberOf(value: unknown): number | null {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : null;
}

/** The whole elements at the end of a JSON array whose start has been cut off. */
function lastElements(line: string): string[] {
  const elements: string[] = [];
  let depth = 0;
  let end = 0;
  let inString = false;
  for (let i = line.length - 2; i >= 0; i--) {
    const character = line[i];
    if (character === '"') {
      let backslashes = 0;
      while (line[i - backslashes - 1] === "\\") backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (inString) continue;
    else if (character === "}" && depth++ === 0) end = i + 1;
    else if (character === "{" && --depth === 0) elements.push(line.slice(i, end));
  }
  return elements.reverse();
}

/** Lines without one of these cannot change the verdict, and are not worth parsing. */
const OF_INTEREST = ['"result"', '"rate_limit_event"', '"error"'];

/** Whether output starts like one JSON value that is spread over many lines. */
export function isPrettyPrinted(stdout: string): boolean {
  return /^\s*(\{|\[|\[\{) *\r?\n/.test(stdout.slice(0, 64));
}

/** The events in the tail of `json`, `json --verbose` or `stream-json` output, oldest first. */
export function readEvents(stdout: string): CliEvent[] {
  const parse = (text: string): unknown => attempt(() => JSON.parse(text));
  const lines = stdout.split("\n").map((line) => line.trim());
  const whole = isPrettyPrinted(stdout) ? parse(stdout) : undefined;
  const values = whole ? [whole] : lines
    .filter((line) => line.endsWith("}") || line.endsWith("]"))
    .filter((line) => OF_INTEREST.some((word) => line.includes(word)))
    .map((line) => parse(line) ?? (line.endsWith("}]") ? lastElements(line).map(parse) : []));
  return values.flat().map(objectOf);
}
