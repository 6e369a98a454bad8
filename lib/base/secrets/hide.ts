// Replacing parts of a text, so that a line of JSON is still JSON afterwards.

import { attempt } from "../errors.ts";
import type { Span } from "./meaning.ts";

const HIDDEN = "[redacted]";
/** A string, with the colon that makes it a field's name, or a number. */
const JSON_VALUE = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*/g;

function merged(spans: Span[]): Span[] {
  const apart: Span[] = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = apart.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else apart.push([start, end]);
  }
  return apart;
}

/** Hands out what falls into each of a series of rising ranges, counted from the range's start. */
function dealer(spans: Span[]): (from: number, to: number) => Span[] {
  let first = 0;
  return (from, to) => {
    while (first < spans.length && spans[first][1] <= from) first++;
    const inside: Span[] = [];
    for (let i = first; i < spans.length && spans[i][0] < to; i++) {
      inside.push([spans[i][0] - from, spans[i][1] - from]);
    }
    return inside;
  };
}

function replaced(text: string, spans: Span[]): string {
  let [safe, at] = ["", 0];
  for (const [start, end] of spans) {
    safe += text.slice(at, Math.max(0, start)) + HIDDEN;
    at = end;
  }
  return safe + text.slice(at);
}

function isJson(text: string): boolean {
  return /^\s*[[{"]/.test(text) && attempt(() => JSON.parse(text)) !== undefined;
}

function hideInJson(line: string, spans: Span[]): string {
  const within = dealer(spans);
  return line.replace(JSON_VALUE, (value: string, string = "", colon = "", at: number) => {
    if (!string) return within(at, at + value.length).length > 0 ? `"${HIDDEN}"` : value;
    // A secret that only runs across a field's name leaves it alone.
    const inside = within(at + 1, at + string.length - 1).filter(([start]) => !colon || start >= 0);
    if (inside.length === 0) return value;
    const safe = `"${replaced(string.slice(1, -1), inside)}"`;
    return `${isJson(safe) ? safe : `"${HIDDEN}"`}${colon}`;
  });
}

/** `text` with a mark in place of each span. The spans may overlap, and come in any order. */
export function hide(text: string, spans: Span[]): string {
  if (spans.length === 0) return text;
  const within = dealer(merged(spans));
  const lines: string[] = [];
  let at = 0;
  for (const line of text.split("\n")) {
    const inside = within(at, at + line.length);
    at += line.length + 1;
    if (inside.length === 0) lines.push(line);
    else if (isJson(line)) lines.push(hideInJson(line, inside));
    else {
      const safe = replaced(line, inside);
      // A secret of many lines leaves one mark.
      const goesOn = inside[0][0] < 0 && lines.at(-1)!.endsWith(HIDDEN);
      if (goesOn) lines[lines.length - 1] += safe.slice(HIDDEN.length);
      else lines.push(safe);
    }
  }
  return lines.join("\n");
}
