import { redact } from "./redact.ts";

/** In a word of its own, a value that is a secret runs to the end, spaces and all. */
const AFTER_HIDDEN_VALUE = /(?<=^(?:[\w-]+=)?\[redacted\])[^]+/;

/** A command's words without their secrets. One may be known only by the flag before it. */
export function redactWords(words: string[]): string[] {
  if (redact(words.join(" ")) === words.join(" ")) return words;
  return words.map((word, index) => {
    const flag = /^-[\w-]+$/.test(words[index - 1] ?? "") ? `command ${words[index - 1]} ` : "";
    const safe = redact(flag + word);
    const own = safe.startsWith(flag) ? safe.slice(flag.length) : redact(word);
    const isShellCode = /^-\w*c$/.test(words[index - 1] ?? "");
    return isShellCode ? own : own.replace(AFTER_HIDDEN_VALUE, "");
  });
}
