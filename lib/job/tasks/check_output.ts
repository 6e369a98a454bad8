// What a task's check said at its last try. No output is stored, so it is read from the logs, where
// two notes of ours enclose it.

import { attempt } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { safeTail } from "../../base/redact.ts";
import { keepEnd } from "../../base/text.ts";

const LINES_KEPT = 60;
const LENGTH_KEPT = 4000;

export const CHECK_BEGINS = "--check";
const BEGINNING = `[claude-quota-guard] ${CHECK_BEGINS}\n`;
const ENDING = /\[claude-quota-guard\] --check (passed|failed) for task ([\da-f]+)\n/g;

export function checkEnds(key: string, passed: boolean): string {
  return `--check ${passed ? "passed" : "failed"} for task ${key}`;
}

/** By the key of each task whose latest check failed: the end of that output. Oldest log first. */
export function failedChecksIn(logs: string[]): Map<string, string> {
  const outputs = new Map<string, string>();
  for (const log of logs) {
    const text = attempt(() => readText(log)) ?? "";
    for (const { 1: result, 2: key, index: end } of text.matchAll(ENDING)) {
      if (result === "passed") outputs.delete(key);
      else outputs.set(key, outputBefore(text, end));
    }
  }
  return outputs;
}

function outputBefore(log: string, end: number): string {
  // After a flood of output, the log no longer holds the first note.
  const note = log.lastIndexOf(BEGINNING, end);
  const start = note < 0 ? 0 : note + BEGINNING.length;
  return keepEnd(safeTail(log.slice(start, end), LINES_KEPT), LENGTH_KEPT);
}
