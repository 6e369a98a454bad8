// Half a secret has no shape to know it by, so text is always redacted first and cut afterwards.

import { hide } from "./secrets/hide.ts";
import { asWritten, type Reading, readingsOf, type Span } from "./secrets/meaning.ts";
import { LONGEST_SECRET, privateKeys, unfinishedKey } from "./secrets/private_keys.ts";
import { shapedSecrets } from "./secrets/shapes.ts";
import { keepStart, oneLine, printable } from "./text.ts";

export { LONGEST_SECRET };

export const SECRET_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_AWS_API_KEY",
  "ANTHROPIC_FOUNDRY_API_KEY",
  "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
  "ANTHROPIC_IDENTITY_TOKEN",
  "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "AWS_BEARER_TOKEN_BEDROCK",
];

const known = new Set<string>();

/** Hides this exact value from now on. For a URL, the part after the host is hidden alone too. */
export function keepSecret(value: string): void {
  const path = value.includes("://") ? `/${value.split("/").slice(3).join("/")}` : "";
  for (const part of [value, path]) {
    if (part.length >= 8) known.add(part).add(JSON.stringify(part).slice(1, -1));
  }
}

function* knownSecrets(text: string): Generator<Span> {
  for (const secret of known) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
      yield [at, at + secret.length];
    }
  }
}

function found({ text, origin }: Reading, find: (text: string) => Iterable<Span>): Span[] {
  return Array.from(find(text), (span) => origin(span));
}

/** Text without the secrets that we hold, nor anything shaped like a token, key or webhook. */
export function redact(text: string): string {
  if (text === "") return text;
  for (const name of SECRET_VARIABLES) keepSecret(Deno.env.get(name) ?? "");
  const meant = readingsOf(text).flatMap((reading) =>
    [knownSecrets, shapedSecrets, privateKeys].flatMap((find) => found(reading, find))
  );
  return hide(text, found(asWritten(text), knownSecrets).concat(meant));
}

/** How much of a text that is still coming can be redacted now: no unfinished line or key. */
export function settledLength(text: string): number {
  const lines = text.slice(0, text.lastIndexOf("\n") + 1);
  const [reading] = readingsOf(lines);
  const key = unfinishedKey(reading.text);
  return key ? lines.lastIndexOf("\n", reading.origin(key)[0]) + 1 : lines.length;
}

/** Someone else's text, fit to store or show. */
export function safeText(text: string): string {
  return redact(printable(text));
}

/** The start of someone else's text, on one line of at most `length` UTF-16 units. */
export function safeLine(text: string, length: number): string {
  // Joining the lines can put a name beside its value.
  return keepStart(redact(oneLine(safeText(text))), length);
}

/** The last lines of someone else's text. Pass all of it, uncut. */
export function safeTail(text: string, lines: number): string {
  // A copy, since a slice would keep the whole text alive.
  return structuredClone(safeText(text).trimEnd().split("\n").slice(-lines).join("\n"));
}
