// What lines of the CLI's text say about a failure.

import { LONGEST_SECRET, safeText } from "../base/redact.ts";
import { isUnplacedRefusal } from "./refusals.ts";
import type { Kind } from "./kinds.ts";
import { CLASSIC_PATTERNS, kindOfLine, RESET_CLAUSE } from "./wordings.ts";

const LINES_READ = 20;
export const LINE_LENGTH = 1000;

export interface Finding {
  kind: Kind;
  /** The line that shows it, redacted. */
  line: string;
  /** The family that a limit is about, or null for all models. */
  model?: string | null;
  resetsAt?: number | null;
  /** This looks like a limit, on evidence that only a probe can confirm. */
  doubtful?: boolean;
  /** The API refused in words that we do not know, so its kind is a guess from the status. */
  unplaced?: boolean;
  /** It printed this, then hung, and was ended by a signal. */
  interrupted?: boolean;
}

/** The last lines that are not blank. They are redacted before they are cut. */
export function lastLines(text: string): string[] {
  const length = LINES_READ * LINE_LENGTH;
  return safeText(text.slice(-length - LONGEST_SECRET)).slice(-length).split("\n")
    .map((line) => line.trim().slice(0, LINE_LENGTH)).filter((line) => line !== "")
    .slice(-LINES_READ);
}

/** The last line that we know. The CLI's message comes after anything that the model wrote. */
export function knownWording(lines: string[]): Finding | undefined {
  const index = lines.findLastIndex((line) => kindOfLine(line) !== undefined);
  if (index < 0) return undefined;
  const kind = kindOfLine(lines[index])!;
  // A limit in the midst of other text may be a quotation. Two lines of advice may follow a real one.
  const standsAlone = index === lines.length - 1 || (index === 0 && lines.length <= 3);
  const line = lines[index];
  const unplaced = (kind === "bad-request" || kind === "rate-limited") && isUnplacedRefusal(line);
  return { kind, line, doubtful: kind === "quota" && !standsAlone, unplaced };
}

export function classicMatch(lines: string[]): Finding | undefined {
  const line = lines.findLast((line) => CLASSIC_PATTERNS.test(line) || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { kind: "quota", line, doubtful: true };
}
