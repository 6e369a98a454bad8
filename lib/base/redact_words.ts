import { redact } from "./redact.ts";

/** A command's words without their secrets. One may be known only by the flag before it. */
export function redactWords(words: string[]): string[] {
  if (redact(words.join(" ")) === words.join(" ")) return words;
  return words.map((word, index) => {
    const flag = /^-[\w-]+$/.test(words[index - 1] ?? "") ? `command ${words[index - 1]} ` : "";
    const safe = redact(flag + word);
    return safe.startsWith(flag) ? safe.slice(flag.length) : redact(word);
  });
}
