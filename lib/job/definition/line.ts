import { redactWords } from "../../base/redact.ts";
import { keepStart } from "../../base/text.ts";
import type { Job } from "../state.ts";
import type { JobOptions } from "../options.ts";

const WORDS_KEPT = 60;

/** The job's command line, as far as it may be stored. */
export function lineOf({ folder, words }: JobOptions): Job["line"] {
  const kept = redactWords(words).slice(0, WORDS_KEPT).map((word) => keepStart(word, 4000));
  return { folder, words: kept, exact: words.every((word, index) => word === kept[index]) };
}

/** Whether the job's last run had this command line. */
export function isSameLine(line: Job["line"], options: JobOptions): boolean {
  return JSON.stringify(line) === JSON.stringify(lineOf(options));
}
